- when: message == "finish"
  say: finished
- delay: 1h
  say: too late
