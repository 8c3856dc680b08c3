elements:
  ring:
