- each: results
  say: The shop said ${it.text}

# A message that is a JSON object gives the refund's arguments.
- when: message startsWith "{"
  call:
    tool: refund
    args:
      order_id: ${fromJSON(message).order}
      amount: ${fromJSON(message).amount}

- say: Anything else?
