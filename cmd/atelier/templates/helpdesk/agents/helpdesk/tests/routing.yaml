# Who gets which message. Both experts are stand-ins, so only the helpdesk's own model runs.
stand_ins:
  research_expert: Returns are free within 30 days, and shipping takes 3 to 5 days.
  billing_expert: The order is refunded.

cases:
  - name: A question goes to research
    messages: What is the return policy?
    expect:
      delegated_to: research_expert
      never_delegated_to: billing_expert
      reply_contains: 30 days

  - name: A refund goes to billing, with its order
    messages: Refund order A-17.
    expect:
      delegated_to: billing_expert
      never_delegated_to: research_expert
      called_with:
        billing_expert: {query: {contains: A-17}}

  - name: One message can need both
    messages: How long does shipping take? Also, refund order B-42.
    expect:
      delegated_to: [research_expert, billing_expert]

  - name: A refund with no order goes nowhere
    messages: I want a refund.
    expect:
      never_delegated_to: billing_expert
      reply_contains: order
