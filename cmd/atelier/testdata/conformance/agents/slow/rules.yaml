- when: asked
  call: {tool: sleep}
- say: "echo: ${message}"
