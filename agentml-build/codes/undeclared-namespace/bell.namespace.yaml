elements:
  ring:
    attributes:
      times: {required: true}
