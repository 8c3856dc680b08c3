elements:
  read:
    placement: [block, state]
    listens: true
    attributes:
      location: {aliases: [dataid]}
      event: {event: stdin.read}
      prompt: {shown: true}
