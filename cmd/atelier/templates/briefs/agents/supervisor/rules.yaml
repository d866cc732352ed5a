# The supervisor's scripted model. The first rule that holds gives the reply;
# a rule with "continue: true" lets the rules below it add to that reply.

- let:
    task_id: |
      `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`
    # The tasks started so far, oldest first, and how to name each to a person.
    tasks: |
      all_results
        | filter(.tool == "start_async_task" && !.failed)
        | map(({id: capture(.text, task_id), label: capture(.args.description, `^Label: (\S+)`)}))
    title: |
      tasks | filter(.label != nil) | map([.id, "**" + .label + "**"]) | fromPairs()

# Notifications come first, and each is reported whatever else the turn holds.

- each: notifications
  when: it.status == "corrected"
  pace: 15ms
  say: Someone corrected ${title[it.task_id] ?? "a task"} directly, so the researcher has new instructions.
  continue: true

- each: notifications
  let:
    latest: findLast(notifications, .task_id == it.task_id)
  when: it.status == "waiting" && it == latest
  pace: 15ms
  say: |
    The researcher needs your decision on ${title[it.task_id] ?? "a task"}:

    ${fromJSON(it.details) | map("> " + (.value.action ?? toJSON(.value))) | join("\n\n")}

    Approve or reject it in the Approvals panel.
  continue: true

- each: notifications
  let:
    outcome: |
      {
        "approved": "with your approval.",
        "rejected": "and you rejected its proposal.",
        "never asked": "but it never asked for approval, so **no one has approved this**.",
      }[it.decision] ?? "but **no one has approved this**."
  when: it.status == "success"
  pace: 15ms
  say: |
    The researcher has finished, ${outcome}

    ${it.result}
  continue: true

- each: notifications
  when: it.status == "cancelled"
  pace: 15ms
  say: The work on ${title[it.task_id] ?? "a task"} was cancelled. That undoes nothing the researcher had already done.
  continue: true

- each: notifications
  when: it.status in ["error", "timeout"]
  pace: 15ms
  say: |
    The work on ${title[it.task_id] ?? "a task"} ${it.status == "error" ? "failed" : "ran out of time"}, so there is no result. Send a correction to try again.

    ${it.details}
  continue: true

# What the task tools answered.

- each: results
  when: it.failed
  pace: 15ms
  say: |
    That did not work. `${it.tool}` answered:

    > ${it.text | trimPrefix("Error: ") | replace("\n", "\n> ")}
  continue: true

- let:
    done: filter(results, !.failed)

- each: done
  let:
    id: capture(it.text, task_id)
  when: it.tool == "start_async_task"
  pace: 15ms
  say: I gave ${title[id] ?? "the comparison"} to the researcher. Its task id is `${id}`.
  continue: true

- when: any(done, .tool == "start_async_task")
  pace: 15ms
  say: I will tell you when there is news. Meanwhile, you can ask me something else or send a correction.
  continue: true

- each: done
  when: it.tool == "update_async_task"
  pace: 15ms
  say: |
    I sent your correction on ${title[it.args.task_id] ?? "the task"} to the researcher. Its task id is still `${it.args.task_id}`. ${capture(it.text, `(?s)\. (.*)`)}
  continue: true

- each: done
  when: it.tool == "cancel_async_task"
  pace: 15ms
  say: ${it.text | rewrite(task_id, "`$0`")}
  continue: true

- each: done
  let:
    task: fromJSON(it.text)
    approval: |
      {
        "approved": "You approved its proposal.",
        "rejected": "You rejected its proposal.",
        "never asked": "It has not asked for approval.",
      }[task.decision] ?? "No one has approved it."
  when: it.tool == "check_async_task"
  pace: 15ms
  say: |
    The status of ${title[it.args.task_id] ?? "the task"} is **${task.status}**. ${approval}

    ${task.result ?? task.error ?? (task.status == "waiting" ? "It waits for you in the Approvals panel." : task.note)}
  continue: true

- each: done
  let:
    rows: |
      captures(it.text, `(?m)^- (?P<id>` + task_id + `) \S+ (?P<status>\w+):`)
        | map("| " + (title[.id] ?? "none") + " | `" + .id + "` | " + .status + " |")
  when: it.tool == "list_async_tasks"
  pace: 15ms
  say: |
    ${len(rows) == 0 ? "I found no tasks." : "| Label | Task id | Status |\n| --- | --- | --- |\n" + join(rows, "\n")}
  continue: true

# What the person asked for.

- let:
    request: 'asked ? message : ""'
    labels: |
      let tagged = uniq(captures(request, `\btask:[\w-]+`));
      len(tagged) > 0 ? tagged : uniq(captures(request, `(?i)\blabel(?:l?ed)?:?\s+(?:it |is |as )?\W?(\w(?:[\w:-]*\w)?)`))
    # A name goes to the tool as it was typed, so the tool explains a label or
    # a shortened id. With no name, the person means the latest task.
    named: |
      uniq(captures(request, `\btask:[\w-]+|\b[0-9a-f]{8}[0-9a-f-]*|\b[a-z]+(?:-[a-z]+)*-\d+\b`))
    targets: |
      len(named) > 0 ? named
        : request matches `(?i)\b(all|every|both)( \w+){0,2} tasks?\b|\b(cancel|stop|check) (them|all|both|everything)\b` ? map(tasks, .id)
        : take(reverse(map(tasks, .id)), 1)
    says_correct: |
      request matches `(?i)^\W*(please )?(correct|update|change|revise|actually|instead)`
    says_compare: |
      !says_correct && request matches `(?i)\b(compare|comparisons?|choose|label(l?ed)?|start)\b` && request matches `\$\d`
    tool: |
      says_compare ? "start"
        : says_correct ? "update"
        : request matches `(?i)\b(cancel|stop|abort)\b` ? "cancel"
        : request matches `(?i)\b(list|show|which|what)\b.*\btasks\b` ? "list"
        : request matches `(?i)\b(check|status|progress)\b` ? "check"
        : request matches `(?i)\b(table|narrative|prose|sentences?|\w+ weeks|\d+[ -]week)\b|\$\d` ? "update"
        : ""

# One task for each label. A line that names only other labels is left out.
- each: labels
  let:
    lines: |
      split(request, "\n") | filter(let tags = captures(#, `\btask:[\w-]+`); len(tags) == 0 || it in tags)
  when: tool == "start"
  call:
    tool: start_async_task
    args:
      subagent_type: researcher
      description: |
        Label: ${it}

        ${join(lines, "\n")}

- when: tool == "start"
  call:
    tool: start_async_task
    args:
      subagent_type: researcher
      description: ${request}

- when: tool == "list"
  call:
    tool: list_async_tasks
    args:
      status_filter: ${capture(lower(request), `\b(running|pending|waiting|cancelled)\b`)}

- each: targets
  when: tool == "update"
  call:
    tool: update_async_task
    args:
      task_id: ${it}
      message: ${request}

- each: targets
  when: tool in ["check", "cancel"]
  call:
    tool: ${tool}_async_task
    args:
      task_id: ${it}

- when: tool != ""
  pace: 15ms
  say: There is no task to ${tool} yet. Give me some briefs to compare first.

- when: request matches `(?i)\b(approved?|reject(ed)?|go ahead)\b|^\W*(yes|ok|okay)\W*$`
  pace: 15ms
  say: |
    Typing that here approves nothing and rejects nothing, and I have no tool that could. When the researcher asks, give your answer in the Approvals panel.

- let:
    numeral: |
      `\d(?:[\d,]*\d)?(?:\.\d+)?`
    asks: |
      capture(lower(request), `(?P<a>-?` + numeral + `)\s*(?P<op>plus|minus|times|divided by|[-+*/x×÷])\s*(?P<b>-?` + numeral + `)`)
    a: number(asks?.a)
    b: number(asks?.b)
    answer: |
      asks.op in ["plus", "+"] ? commas(a + b)
        : asks.op in ["minus", "-"] ? commas(a - b)
        : asks.op in ["times", "*", "x", "×"] ? commas(a * b)
        : b == 0 ? "undefined" : commas(a / b)
  when: a != nil && b != nil && len(captures(request, numeral)) == 2
  pace: 15ms
  say: ${asks.a} ${replace(asks.op, "*", "times")} ${asks.b} is **${answer}**.

- when: asked
  pace: 15ms
  say: |
    That message is beyond my rules. I can:

    - start a comparison of briefs written like "Cedar: $18,000, 6 weeks"
    - correct, check, list or cancel tasks
    - add, subtract, multiply or divide two numbers

    For anything else, run this project on a real model.
