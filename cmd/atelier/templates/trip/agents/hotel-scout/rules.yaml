# The hotel scout's scripted model: search, then compare each price with the limit.

- let:
    city: capture(message, `\bin (\p{Lu}[\p{L}-]*(?:\s\p{Lu}[\p{L}-]*)*)`)
    nights: number(capture(message, `(\d+) nights?`)) ?? 1
    limit: number(capture(message, `under (\d(?:[\d,]*\d)?)`))

- when: asked && city == nil
  say: That job is beyond my rules. I need a city, as in "Find a hotel in Paris for 3 nights, under 8,000 a night".

- when: asked
  delay: 900ms
  call:
    tool: search_travel
    args:
      city: ${city}
      kind: hotel

- let:
    found: last(results).text
    hotels: |
      captures(found, `(?m)^(?P<name>.+): (?P<price>[\d,]+) rupees a night\. (?P<note>.*)$`) | sortBy(number(.price))
    fitting: filter(hotels, limit == nil || number(.price) < limit)
    others: map(fitting[1:], .name + " at " + .price)

- when: len(hotels) == 0
  pace: 15ms
  say: I found no hotel. ${found}

- when: len(fitting) == 0
  pace: 15ms
  say: |
    Nothing fits: no hotel in ${city} is under ${commas(limit)} rupees a night. The cheapest is ${hotels[0].name}, at ${hotels[0].price}.

- pace: 15ms
  say: |
    **${fitting[0].name}** costs ${fitting[0].price} rupees a night, so **${commas(number(fitting[0].price) * nights)}** for the stay. ${fitting[0].note}${len(others) == 0 ? "" : " Other choices: " + join(others, ", ") + "."}
