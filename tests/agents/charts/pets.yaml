Pet:
  type: object
  required: [petType]
  properties: {petType: {type: string}}
  discriminator: {propertyName: petType, mapping: {dog: "#/Dog"}}
  oneOf: [{$ref: "#/Cat"}, {$ref: "#/Dog"}]
Cat: {allOf: [{$ref: "#/Pet"}, {properties: {lives: {type: integer}}}]}
Dog: {allOf: [{$ref: "#/Pet"}, {properties: {bark: {type: string}}}]}
Tool:
  type: object
  required: [code]
  properties: {code: {type: integer}}
  discriminator: {propertyName: code, mapping: {"1": Saw, "2": Drill}}
Saw: {allOf: [{$ref: "#/Tool"}, {properties: {teeth: {type: integer}}}]}
Drill: {allOf: [{$ref: "#/Tool"}, {properties: {watts: {type: integer}}}]}
Lent: {anyOf: [{$ref: "#/Saw"}, {description: A drill, allOf: [{$ref: "#/Drill"}]}]}
Text: {type: object, properties: {text: {type: string}}}
Link: {type: object, properties: {url: {type: string}}}
Part: {oneOf: [{$ref: "#/Text"}, {$ref: "#/Link"}], discriminator: {propertyName: is}}
Parts: {anyOf: [{type: array, items: {$ref: "#/Text"}}, {type: array, items: {$ref: "#/Link"}}]}
