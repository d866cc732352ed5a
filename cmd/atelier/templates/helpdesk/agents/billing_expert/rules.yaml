# The billing expert's scripted model: call refund for each order, then report
# what came of each call.

# An amount belongs to the order that follows it, or that it follows.
- let:
    amount: |
      `\$(\d(?:[\d,]*\d)?(?:\.\d+)?)`
    orders: |
      upper(message)
        | rewrite(amount + ` (?:OF|ON|FOR|FROM) (?:ORDER )?([A-Z]-\d+)`, "$2 $$$1")
        | rewrite(`\b[A-Z]-\d+\b`, "\n$0")
        | captures(`(?m)^[A-Z]-\d+\b.*`)
        | map(({id: capture(#, `^[A-Z]-\d+`), amount: number(capture(#, amount))}))
        | uniq()

- each: orders
  when: asked
  delay: 400ms
  call:
    tool: refund
    args:
      order_id: ${it.id}
      amount: ${it.amount}

- when: asked
  pace: 15ms
  say: That request is beyond my rules. I need an order id, as in "Refund order A-17".

- each: results
  let:
    paid: capture(it.text, `(?m)^Refunded (?P<amount>\S+) on order (?P<id>\S+) \((?P<item>.*)\)`)
    edited: it.text startsWith "A person changed the arguments"
    reason: capture(it.text, `Their reason:\s(.*)`)
    outcome: |
      let unpaid = "Order **" + it.args.order_id + "** was not refunded";
      if paid != nil && !it.failed {
        "Order **" + paid.id + "** (" + paid.item + ") is refunded: **" + paid.amount + "** goes back to the original payment method."
      } else if it.text startsWith "Error: a person rejected" {
        unpaid + ", because the reviewer rejected it." + (reason == nil ? "" : " Their reason: " + reason)
      } else if it.failed {
        "The refund of order **" + it.args.order_id + "** gave an error:\n\n> " + replace(trimPrefix(it.text, "Error: "), "\n", "\n> ")
      } else {
        unpaid + " by me. The reviewer answered instead:\n\n> " + replace(it.text, "\n", "\n> ")
      }
  pace: 15ms
  say: |
    ${edited && !it.failed ? "The reviewer changed the refund before approving it. " : ""}${outcome}
