# The searches are stand-ins, so these cases hold whatever the catalogue lists.
stand_ins:
  search_travel:
    - with: {kind: hotel}
      result: |-
        Auberge du Canal: 5,200 rupees a night. Small rooms by the Canal Saint-Martin.
        Palais Bellerive: 16,000 rupees a night. On the Seine, with a spa.
    - with: {kind: sight}
      result: |-
        Louvre: 4 hours. Book a time slot.
        Notre-Dame: 2 hours. The queue is shortest early.

cases:
  - name: A whole trip goes to both subagents, and is saved
    messages: Paris, 3 nights, a hotel under 8,000 a night, sights for 2 days.
    expect:
      delegated_to: [hotel-scout, sights-planner]
      never_delegated_to: general-purpose
      called_with:
        search_travel:
          - {city: Paris, kind: hotel}
          - {city: Paris, kind: sight}
        write_file: {file_path: /trips/paris.md}
      reply_contains: [Auberge du Canal, Louvre]

  - name: A hotel alone goes to the scout
    messages: Find a hotel in Paris for 2 nights, under 10,000 a night.
    expect:
      delegated_to: hotel-scout
      never_delegated_to: sights-planner
      reply_contains: Auberge du Canal
