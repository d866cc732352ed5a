# These need the model's key, but no search key: nothing reaches the web.
stand_ins:
  web_search: |-
    Title: Harbour tides
    URL: https://tides.example/today
    High and low water for the harbour, updated daily.

cases:
  - name: An answer cites the page that was read
    messages: When is high tide today according to the Harbour tides site?
    stand_ins:
      fetch_url: |-
        URL: https://tides.example/today
        Title: Harbour tides

        High tide is at 11:47 today.
    expect:
      delegated_to: web_researcher
      called: web_search
      called_with:
        fetch_url: {url: "https://tides.example/today"}
      reply_contains: ["11:47", "https://tides.example/today"]

  - name: A failed search is reported, and not covered up
    messages: What is the latest stable release of SQLite?
    stand_ins:
      web_search: {error: "TAVILY_API_KEY is not set; set it in the environment or in .env"}
      fetch_url: {error: The page could not be reached.}
    expect:
      delegated_to: web_researcher
      reply_contains: key
