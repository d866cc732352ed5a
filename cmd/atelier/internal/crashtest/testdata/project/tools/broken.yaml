description: Always fails.
parameters: {type: object, properties: {key: {type: string}}, required: [key]}
http:
  method: POST
  url: ${LEDGER_URL}/tools/broken
  headers: {Authorization: "Bearer ${PROCESS_KEY}"}
idempotent: false
timeout: 10m
