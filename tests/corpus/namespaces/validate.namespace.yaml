elements:
  content:
    attributes:
      content: {required: true}
      location: {required: true}
      strict: {values: ["true", "false"]}
      recursive: {values: ["true", "false"]}
