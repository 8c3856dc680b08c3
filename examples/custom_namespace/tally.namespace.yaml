elements:
  add:
    attributes:
      label: {required: true}
      limit:
      location:
      full-event: {event: tally.full}
    result: {type: integer}
