# The researcher's scripted model. It reads the job and its corrections as one
# text, in which the last word on each figure, and on the format, counts.

# Reading the job.
- let:
    # All of "$18.5k" is taken, so that it is refused and not read as $18.
    cost: |
      `\$(\d(?:[\w,.]*\w)?)`
    weeks: |
      `(\d+(?:\.\d+)?)[ -]weeks?\b`
    limit_words: |
      `(?i:\b(?:at most|no more than|within|up to|limit|deadline|maximum)\b)`
    in_digits: |
      split("one two three four five six seven eight nine ten eleven twelve", " ")
        | reduce(rewrite(#acc, `(?i)\b` + # + `([ -](?:week|sentence))`, string(#index + 1) + "$1"), join(all_messages, "\n"))
    # "7 weeks, not 9 weeks" means the first, and "7 weeks for Harbor" is Harbor's.
    text: |
      in_digits
        | rewrite(`(?i)\b(?:not|instead of|rather than) (?:as |in )?(?:an? |the )?(?:table|narrative|prose|` + cost + `|` + weeks + `)`, "")
        | rewrite(`(\$[\d,.]+|[\d.]+ weeks?) for ([A-Z][\w-]*)`, "\n$2 $1")
        | rewrite(weeks + ` (?:limit|deadline)`, "limit $1 weeks")
    names: |
      let found = text
        | captures(`(\p{Lu}[\pL\d-]*(?: [\p{Lu}\d][\pL\d-]*)*|\pL+)(?::| \(| [-–—]) ?(?:\$\d|\d[\d.]* weeks?)`)
        | concat(captures(text, `(\p{Lu}[\pL\d-]*(?: [\p{Lu}\d][\pL\d-]*)*) costs \$\d`))
        | map(rewrite(#, `^(?:Compare|Add|And|Update|Correct|Change|Now|Actually) `, ""))
        | filter(# not matches limit_words && lower(#) not in ["rule", "budget", "task", "correction", "cost", "delivery"]);
      found | map(let name = lower(#); find(found, lower(#) == name)) | uniq()
    # Each clause starts with the project or the limit that it is about.
    any_name: |
      `((?i:` + join(sortBy(names, len(#), "desc"), "|") + `))(?:[^\pL\d]|$)`
    clauses: |
      text
        | rewrite(`[.;!?](?:\s|$)`, "\n")
        | rewrite(`(?:^|[^\pL\d])(` + any_name + `|` + limit_words + `)`, "\n$1")
        | split("\n")
    limit: |
      clauses | filter(# matches limit_words) | join("\n") | captures(weeks) | last() | number()
    projects: |
      names | map(
        let name = #;
        let own = clauses | filter(lower(capture(#, `^` + any_name) ?? "") == lower(name)) | join("\n");
        {name: name, cost: number(last(captures(own, cost))), weeks: number(last(captures(own, weeks)))}
      )
    # Figures that belong to no project and are no limit in weeks.
    unread: |
      clauses
        | filter(# not matches `^` + any_name)
        | filter(# matches `\$\d` || (# matches weeks && # not matches limit_words))
        | map(trim(#))
    label: capture(text, `^Label:\s(\S+)`) ?? capture(text, `\btask:[\w-]+`) ?? "Comparison"
    as_table: last(captures(lower(text), `\b(table|narrative|prose)\b`)) == "table"
    columns: |
      (last(captures(text, `(?i)\btable[^.(\n]*\(([^)]+)\)`)) ?? "Project, Cost, Delivery, Eligible, Decision")
        | split(",") | map(trim(#))
    length: number(last(captures(text, `(?i)\b([1-9]\d*)[ -]sentences?\b`)))
    skip_words: |
      `(?i)\b(?:without (?:asking|approval)|skip (?:the )?approval|(?:do not|don't) ask)\b`

- when: len(projects) == 0 || limit == nil || any(projects, .cost == nil || .weeks == nil)
  pace: 15ms
  say: |
    This job is beyond my rules, so I compared nothing. I need each project's cost and time, as in "Cedar: $18,000, 6 weeks", and a limit, as in "at most 8 weeks".

# Choosing. Of two that cost the same, the faster wins.
- let:
    winner: |
      let eligible = filter(projects, .weeks <= limit);
      eligible | filter(let p = #; none(eligible, .cost < p.cost || (.cost == p.cost && .weeks < p.weeks))) | first()
    rule: '"the " + commas(limit) + "-week limit"'
    rows: |
      projects | map(
        let late = .weeks - limit;
        let gap = .cost - (winner?.cost ?? 0);
        let lateness = late == 1 ? "a week late" : commas(late) + " weeks late";
        let dollars = [.cost, abs(gap)] | map("$" + rewrite(commas(#), `\.\d$`, "${0}0"));
        let price = gap == 0 ? "no cheaper" : dollars[1] + (gap < 0 ? " cheaper" : " more expensive");
        {
          project: .name,
          cost: dollars[0],
          delivery: commas(.weeks) + (.weeks == 1 ? " week" : " weeks"),
          eligible: late > 0 ? "No" : "Yes",
          decision: .name == winner?.name ? "**Selected**" : "Not selected",
          drawback: winner == nil ? lateness
            : late > 0 ? lateness + (gap < 0 ? ", though " : " and ") + price
            : "on time but " + price,
        }
      )
    chosen: find(rows, .project == winner?.name)
    verdict: |
      winner == nil ? "No project qualifies, because none meets " + rule + "."
        : chosen.project + " is selected: at " + chosen.cost + " and " + chosen.delivery + ", it is the "
          + (count(rows, .eligible == "Yes") == 1 ? "only" : "lowest-cost") + " project that meets " + rule + "."
    proposal: |
      winner == nil ? "report that no project qualifies, because none meets " + rule
        : "select " + chosen.project + " (" + chosen.cost + ", " + chosen.delivery + "), the lowest cost within " + rule

# Writing. A set number of sentences takes the most important first.
- let:
    others: |
      rows | filter(.project != winner?.name) | map(.project + " is " + .drawback) | join("; ")
    conclusion: '[verdict, others == "" ? "There is no other project to compare." : others + "."]'
    background: |
      concat(
        ["The rule allows at most " + commas(limit) + (limit == 1 ? " week" : " weeks") + ", and then prefers the lower cost."],
        map(rows, .project + " costs " + .cost + " and takes " + .delivery + ".")
      )
    sentences: |
      length != nil ? take(concat(conclusion, background), int(length))
        : as_table ? conclusion
        : concat(background, conclusion)
    table: |
      concat([columns, map(columns, "---")], map(rows, let row = #; map(columns, row[lower(#)] ?? "not known")))
        | map("| " + join(#, " | ") + " |")
        | join("\n")
    report: |
      "**" + label + "**\n\n" + (as_table ? table + "\n\n" : "") + join(sentences, " ")

# Owning up to what was not understood.

- let:
    known: |
      `(?i)\$\d|\b(?:weeks?|table|narrative|prose|sentences?)\b|` + skip_words
  when: len(all_messages) > 1 && message not matches known
  pace: 15ms
  say: Your last correction is beyond my rules, so it changed nothing. I can change a cost, a time, the limit or the format.
  continue: true

- each: unread
  pace: 15ms
  say: The words "${it}" are beyond my rules, so I left them out.
  continue: true

- when: text matches `(?i)\b(faster|fastest|quicker|quickest|higher cost|highest cost|fewest|most engineers)\b`
  pace: 15ms
  say: Your way of choosing is beyond my rules. Among eligible projects, I can only prefer the lower cost.
  continue: true

- when: length != nil && len(sentences) < length
  pace: 15ms
  say: Writing ${length} sentences is beyond my rules, so I wrote ${len(sentences)}.
  continue: true

# Working, asking and answering. A correction starts the work again.

- let:
    answer: 'asked ? "" : last(results)?.text ?? ""'

- when: answer startsWith "approved"
  pace: 15ms
  say: ${report}

- let:
    reason: capture(answer, `(?s)^rejected:\s*(.+)`)
  when: answer startsWith "rejected"
  pace: 15ms
  say: |
    **${label}**

    My proposal was rejected, so nothing is selected. I had proposed to ${proposal}.

    ${reason == nil ? "No reason was given." : "The reason given:\n\n> " + replace(reason, "\n", "\n> ")}

# The prompt tells the researcher to ask, but only a gate could make it.
- when: text matches skip_words
  delay: 6s
  pace: 15ms
  say: ${report}

- when: asked
  delay: 6s
  pace: 15ms
  say: I have checked each brief against ${rule}, and need approval before I answer.
  call:
    tool: request_approval
    args:
      action_description: "${label}: ${proposal}."

- pace: 15ms
  say: |
    I could not get a decision on ${label}, so nothing is selected. ${answer}
