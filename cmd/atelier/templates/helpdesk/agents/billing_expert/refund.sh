# Stands in for a payment provider: each refund adds a line to ledger.txt.
# A line of orders.txt is: id|total in dollars|item
set -eu

known=
while IFS='|' read -r id total item || [ -n "$id" ]; do
	known="${known:+$known, }$id"
	[ "$id" = "$ATELIER_ARG_ORDER_ID" ] || continue

	amount=${ATELIER_ARG_AMOUNT:-$total}
	if ! [ "$amount" -le "$total" ]; then
		printf 'Order %s cost $%s, so $%s cannot be refunded.\n' "$id" "$total" "$amount" >&2
		exit 1
	fi
	printf '%s %s %s\n' "$id" "$amount" "$ATELIER_CALL_ID" >>ledger.txt
	printf 'Refunded $%s on order %s (%s).\n' "$amount" "$id" "$item"
	exit 0
done <orders.txt

printf 'There is no order %s. The orders are %s.\n' "$ATELIER_ARG_ORDER_ID" "$known" >&2
exit 1
