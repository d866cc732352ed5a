description: Refunds an order. Without an amount, it refunds all of it.
parameters:
  type: object
  properties:
    order_id: {type: string}
    amount: {type: number}
  required: [order_id]
http:
  method: POST
  url: ${SHOP_URL}/orders/{order_id}/refund
  headers:
    Authorization: Bearer ${SHOP_TOKEN}
timeout: 60s
