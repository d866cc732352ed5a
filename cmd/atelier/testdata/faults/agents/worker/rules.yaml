# A message such as "charge:a note:b" calls charge with the step a, and then note with b.
- let:
    plan: split(message, " ")
    done: len(all_results)

- when: done < len(plan)
  call:
    tool: ${split(plan[done], ":")[0]}
    args:
      step: ${split(plan[done], ":")[1]}

- say: Finished with ${last(all_results).text}.
