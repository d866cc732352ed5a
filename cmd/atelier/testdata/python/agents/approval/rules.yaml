- when: asked
  call:
    tool: request_approval
    args:
      action_description: ${message}
- when: results[0].text startsWith "approved"
  say: approved
- say: rejected
