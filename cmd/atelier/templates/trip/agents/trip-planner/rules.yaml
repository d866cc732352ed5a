# The planner's scripted model. The first rule that holds gives the reply, and each
# result leads to the next step: plan, delegate, save, tick off, answer.

# The general-purpose subagent runs on this model too. It has the planner's tools, except task.
- when: |
    "task" not in tools
  delay: 900ms
  pace: 15ms
  say: |
    I could not look this up. My tools are the planner's own (${join(tools, ", ")}), and I have no rule for this job with any of them.

# A message that names a city starts a new trip. Any other adds to the last one, and newer facts win.
- let:
    named: |
      map(all_messages,
        capture(#, `(?i)\b(paris|rome)\b`)
        ?? capture(#, `\b(?:in|to|[Vv]isit) (\p{Lu}[\p{L}-]*(?:\s\p{Lu}[\p{L}-]*)*)`)
        ?? capture(#, `^(\p{Lu}[\p{L}-]*(?:\s\p{Lu}[\p{L}-]*)*), \d+ (?:night|day)`))
    start: findLastIndex(named, {# != nil}) ?? -1
    city: |
      start < 0 ? nil : upper(capture(named[start], `^.`)) + rewrite(named[start], `^.`, "")
    wishes: all_messages[max(0, start):] | reverse() | join("\n") | lower()
    nights: capture(wishes, `\b\d+ nights?\b`)
    days: capture(wishes, `\b\d+ days?\b`)
    limit: capture(wishes, `\b(?:under|below|less than) (?:₹|rs\.? ?)?(\d(?:[\d,]*\d)?)`)
    hotel: nights != nil || limit != nil || wishes contains "hotel"
    sights: days != nil || wishes contains "sight"
    jobs: |
      filter([
        {
          wanted: hotel || !sights, agent: "hotel-scout", heading: "Hotel", step: "Find a hotel in " + city,
          details: " for " + (nights ?? "1 night") + (limit == nil ? "" : ", under " + limit + " rupees a night")
        },
        {
          wanted: sights || !hotel, agent: "sights-planner", heading: "Sights", step: "Plan the sights in " + city,
          details: " for " + (days ?? "1 day")
        }
      ], .wanted)
    saving: |
      "Combine the reports and save the plan"
    path: |
      "/trips/" + replace(lower(city), " ", "-") + ".md"
    reports: filter(all_results, .tool == "task")[-len(jobs):]
    plan: |
      "## Your trip to " + city + "\n\n" + join(map(jobs, "### " + .heading + "\n\n" + reports[#index].text), "\n\n") + "\n"
    saved: findLast(all_results, .tool == "write_file")

- when: asked && (city == nil || (last(named) == nil && message not matches `(?i)\d+ (night|day)|(under|below|less than) \S*\s?\d|hotel|sight`))
  pace: 15ms
  say: |
    That message is beyond my rules. I plan a trip from a city and a few figures, as in "Paris, 3 nights, a hotel under 8,000 a night, sights for 2 days".

    For anything else, run this project on a real model.

- when: asked
  delay: 400ms
  call:
    tool: write_todos
    args:
      todos: |-
        ${concat(map(jobs, ({content: .step, status: "in_progress"})), [{content: saving, status: "pending"}])}

- each: jobs
  when: any(results, .tool == "write_todos" && last(.args.todos).status == "pending")
  delay: 400ms
  call:
    tool: task
    args:
      subagent_type: |-
        ${it.agent in subagents ? it.agent : "general-purpose"}
      description: ${it.step}${it.details}.

- when: any(results, .tool == "task")
  delay: 400ms
  call:
    - tool: write_todos
      args:
        todos: |-
          ${concat(map(jobs, ({content: .step, status: "completed"})), [{content: saving, status: "in_progress"}])}
    - tool: write_file
      args:
        file_path: ${path}
        content: ${plan}

- when: any(results, .tool == "write_file" && !.failed)
  delay: 700ms
  call:
    tool: write_todos
    args:
      todos: |-
        ${map(concat(map(jobs, .step), [saving]), ({content: #, status: "completed"}))}

- when: saved != nil
  pace: 10ms
  say: |
    ${plan}
    ${saved.failed ? "I could not save this plan. " + saved.text : "This plan is saved as `" + path + "`."}
