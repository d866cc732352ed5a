# The sights planner's scripted model: search, then spread the sights over the days.

- let:
    city: capture(message, `\bin (\p{Lu}[\p{L}-]*(?:\s\p{Lu}[\p{L}-]*)*)`)
    days: int(max(1, number(capture(message, `(\d+) days?`)) ?? 1))

- when: asked && city == nil
  say: That job is beyond my rules. I need a city, as in "Plan the sights in Paris for 2 days".

- when: asked
  delay: 1500ms
  call:
    tool: search_travel
    args:
      city: ${city}
      kind: sight

- let:
    found: last(results).text
    sights: |
      captures(found, `(?m)^(?P<name>.+): (?P<hours>[\d.]+) hours\.`)
    busy: min(days, len(sights))
    seen: min(3 * busy, len(sights))
    # Day n ends at sight ceil(n * seen / busy).
    outings: map(1..busy, sights[int(ceil((# - 1) * seen / busy)):int(ceil(# * seen / busy))])
    lines: |
      map(outings, "- **Day " + string(#index + 1) + ":** " + join(map(#, .name), ", ") + " (" + commas(sum(map(#, number(.hours)))) + " hours)")

- when: len(sights) == 0
  pace: 15ms
  say: I found no sights. ${found}

- pace: 15ms
  say: ${join(lines, "\n")}
  continue: true

- when: seen < len(sights)
  say: |
    No time is left for ${join(map(sights[seen:], .name), ", ")}.

- when: busy < days
  say: The time after day ${busy} is free.
