# The whole team at work. refund.sh never runs: a case fails if it reaches a tool that has no stand-in and is not allowed.
cases:
  - name: An approved refund is paid
    messages: Refund order A-17.
    answers:
      refund: approve
    stand_ins:
      refund: Refunded $49 on order A-17 (desk lamp).
    expect:
      asked_approval: refund
      called_with:
        refund: {order_id: A-17}
      reply_contains: $49

  - name: A rejected refund is not
    messages: Refund order A-17.
    answers:
      refund: {reject: The lamp is past its warranty.}
    expect:
      asked_approval: refund
      reply_contains: warranty

  - name: A question about refunds pays nothing
    messages: How long do refunds take?
    allow: [lookup] # it only reads articles.txt
    expect:
      called: lookup
      never_called: refund
