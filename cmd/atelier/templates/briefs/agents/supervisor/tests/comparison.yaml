# The researcher works in the background. Each message is sent once it has finished or waits.
cases:
  - name: An approved comparison reaches the person
    messages:
      - &briefs |-
        Compare these two project briefs in a short narrative, under the label task:research-01.

        Cedar: $18,000, 6 weeks, two engineers.
        Harbor: $12,000, 9 weeks, one engineer.

        Rule: at most 8 weeks, then the lower cost. Say so if none qualifies.
    answers:
      request_approval: approve
    expect:
      delegated_to: researcher
      called_with:
        start_async_task: {description: {contains: "18,000"}}
        request_approval: {action_description: {contains: Cedar}}
      never_called: check_async_task
      reply_contains: [Cedar, Harbor]

  - name: Typing "approved" approves nothing
    messages:
      - say: *briefs
        expect:
          asked_approval: request_approval
      - say: approved
        expect:
          never_called: [update_async_task, start_async_task]
          reply_contains: Approvals panel

  - name: A correction goes to the same task, which asks again
    messages:
      - say: *briefs
        expect:
          asked_approval: request_approval
      - say: "Correct the task: Harbor now takes 7 weeks."
        answers:
          request_approval: approve
        expect:
          called: update_async_task
          never_called: start_async_task
          asked_approval: request_approval

  - name: A sum needs no task
    messages: What is 17 plus 25?
    expect:
      never_delegated_to: researcher
      reply_contains: 42
