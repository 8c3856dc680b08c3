attributes:
  serverid: {required: true}
elements:
  connect:
    attributes:
      transport: {values: [stdio, http]}
      command: {untrusted: forbidden}
      args: {untrusted: forbidden}
      url: {untrusted: forbidden}
      location:
  call:
    attributes:
      name: {required: true}
      params:
      type: {values: [tool]}
      location: {required: true}
  get:
    attributes:
      type: {required: true, values: [resource, prompt]}
      uri:
      name:
      arguments:
      location: {required: true}
  list:
    attributes:
      type: {required: true, values: [tools, resources, prompts]}
      location: {required: true}
  disconnect:
