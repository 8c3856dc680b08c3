elements:
  get:
    private: true
    attributes:
      name: {required: true, untrusted: allowable}
      location: {required: true}
      default:
  set:
    attributes:
      name: {required: true, untrusted: allowable}
      value: {required: true, computed: [expr]}
