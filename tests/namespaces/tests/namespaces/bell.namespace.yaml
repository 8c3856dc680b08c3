failure: communication
events: [bell.echo]
elements:
  tower: {placement: [root], attributes: {height: {}}}
  ring:
    children: [note]
    attributes: {location: {}}
    result: {type: integer}
  note: {placement: [], text: true, attributes: {pitch: {required: true}}}
