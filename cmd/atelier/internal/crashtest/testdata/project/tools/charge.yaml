description: Is not safe to repeat.
parameters: {type: object, properties: {key: {type: string}}, required: [key]}
http:
  method: POST
  url: ${LEDGER_URL}/tools/charge
  headers: {Authorization: "Bearer ${PROCESS_KEY}"}
idempotent: false
timeout: 10m
