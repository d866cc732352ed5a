# The research expert's scripted model: look the question up, then report.

- when: asked
  delay: 400ms
  call:
    tool: lookup
    args:
      question: ${message}

- each: results
  when: it.failed
  pace: 15ms
  say: I could not search the help articles. ${it.text}

# Each article is a line of "Title: text".
- each: results
  pace: 15ms
  say: |
    ${it.text | rewrite(`(?m)^([\w ]+): (.*)$`, "**$1.** $2\n")}
