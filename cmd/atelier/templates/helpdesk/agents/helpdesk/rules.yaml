# The helpdesk's scripted model. The first rule that holds gives the reply;
# a rule with "continue: true" lets the rules below it add to that reply.

# With "output: full_history" a result is a digest, and its last part is the report.
- each: results
  let:
    report: last(split(it.text, "[" + it.tool + "] "))
  when: not asked
  pace: 15ms
  say: |
    ${it.failed ? "The " + replace(it.tool, "_", " ") + " could not help. " : ""}${report}

# Each clause of the message is a refund, a question, or neither.
- let:
    clauses: |
      message
        | rewrite(`([.?!;])\s+`, "$1\n")
        | rewrite(`(?i),? (?:and|then) (?:also |please )?(refund|what|how|when|tell|look)\b`, "\n$1")
        | split("\n")
        | map(rewrite(trim(#), `(?i)^(?:also|and|then),? `, ""))
    refunds: |
      filter(clauses, # matches `(?i)\brefund\b.*\b[a-z]-\d+\b` && # not matches `(?i)\b(not|don't|never) refund\b`)
    questions: |
      filter(clauses, # not in refunds && # matches `(?i)\?$|^(what|how|when|where|tell|look up|explain)\b`)

- when: len(questions) > 0
  call:
    tool: research_expert
    args:
      query: ${join(questions, " ")}
  continue: true

- when: len(refunds) > 0
  call:
    tool: billing_expert
    args:
      query: ${join(refunds, "\n")}

- when: len(questions) == 0 && message matches `(?i)\brefund\b` && message not matches `\d`
  pace: 15ms
  say: Which order is it? Write its id, as in "Refund order A-17".

- when: len(questions) == 0
  pace: 15ms
  say: |
    That message is beyond my rules. I can:

    - look up a question, such as "What is the return policy?"
    - refund an order, as in "Refund order A-17"

    For anything else, run this project on a real model.
