# One model for both of the research template's agents, told apart by their tools.
- when: '"task" in tools && asked'
  call:
    tool: task
    args:
      subagent_type: web_researcher
      description: ${message}

- when: '"task" in tools'
  say: The report says ${results[0].text}

- when: asked
  call:
    tool: web_search
    args:
      query: ${message}

- when: results[0].tool == "web_search" && !results[0].failed
  call:
    tool: fetch_url
    args:
      url: ${capture(results[0].text, `URL. (\S+)`)}

- say: ${results[0].text}
