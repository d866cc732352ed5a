- each: results
  when: it.text contains "a && b > <c>"
  call: {tool: final_answer, args: {line: a && b > <c>}}
- each: results
  call: {tool: final_answer, args: {line: the tool read escapes}}
- call: {tool: repeat, args: {line: a && b > <c>}}
