- each: results
  say: ${it.text}
- when: message in ["who", "wait"]
  call:
    tool: ${message}
- when: message == "pay"
  call: {tool: pay, args: {amount: 500}}
- when: message == "report"
  call: {tool: write_file, args: {file_path: /report.md, content: "# Night\r\nAll ok"}}
- when: message == "fail"
  fail: out of order
- say: "You said: ${message}"
