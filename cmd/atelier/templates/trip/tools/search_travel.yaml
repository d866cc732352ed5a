description: Lists a city's hotels with their prices in rupees a night, or its sights with the hours that each takes.
parameters:
  type: object
  properties:
    city: {type: string, description: "The city's name alone, such as Paris"}
    kind: {type: string, enum: [hotel, sight]}
  required: [city, kind]
run: [sh, search_travel.sh]
idempotent: true
