description: Is safe to repeat.
parameters: {type: object, properties: {key: {type: string}}, required: [key]}
http:
  method: POST
  url: ${LEDGER_URL}/tools/look
  headers: {Authorization: "Bearer ${PROCESS_KEY}"}
idempotent: true
timeout: 10m
