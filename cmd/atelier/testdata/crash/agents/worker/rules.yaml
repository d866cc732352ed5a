# Each job is a list of tools, called one after another.
- let:
    plan: |
      {slow: ["count", "hold", "count"], gated: ["count", "publish"], pay: ["count", "charge"]}[message]
    done: len(all_results)

- when: done < len(plan)
  call:
    tool: ${plan[done]}
    args:
      step: ${message}-${done + 1}

- say: Finished ${message} with ${last(all_results).text}.
