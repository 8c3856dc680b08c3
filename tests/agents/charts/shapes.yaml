Node:
  type: object
  description: A tree
  required: [label]
  properties:
    label: {type: string}
    next: {$ref: "#/Node"}
    children:
      type: array
      items: {$ref: "#/Node"}
    price: {$ref: "money.json#/$defs/Money"}
Answer:
  enum: [yes, no]
