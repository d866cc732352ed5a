- when: asked
  call: {tool: send_email, args: {to: a@example.com}}
- say: "done: ${results[0].text}"
