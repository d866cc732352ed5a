- each: notifications
  say: Heard of ${it.status}. ${it.result}
  continue: true

- each: messages
  call:
    tool: start_async_task
    args:
      subagent_type: hasty
      description: ${it}

- each: results
  say: ${it.text}
