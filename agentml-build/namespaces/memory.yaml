attributes:
  db:
elements:
  db:
    placement: [root]
    attributes: {id: &required {required: true}, dsn: {untrusted: forbidden}}
  init:
    attributes: {dbpath: {required: true, untrusted: forbidden}}
  close:

  put:
    attributes: {key: *required, value: {required: true, computed: [expr]}}
  get:
    attributes: {key: *required, location: &result {required: true, aliases: [dataid]}}
  delete:
    attributes: {key: *required}
  copy: &copy
    attributes: {src: {required: true, aliases: [srckey]}, dst: {required: true, aliases: [dstkey]}}
  move: *copy
  kvtruncate:

  query:
    attributes: {sql: {required: true, untrusted: allowable, aliases: [query]}, params: {}, location: *result}
  sql: &sql
    attributes: {sql: {required: true, untrusted: allowable}, params: {}, location: &optional {aliases: [dataid]}}
  exec: *sql
  begin:
  commit:
  rollback:
    attributes: {name: {}}
  savepoint:
    attributes: {name: {}}
  release:
    attributes: {name: *required}

  # These texts go to the model that embeds them.
  embed:
    attributes: {model: {}, text: &text {required: true, shown: true}, key: {}, location: *optional}
  search:
    attributes: {model: {}, text: {shown: true}, vector: {computed: [expr]}, topk: &count {aliases: [limit]}, location: *result}
  upsertvector:
    attributes: {key: *required, vector: *required}
  deletevector:
    attributes: {key: *required}
  vectorindex:
  remember:
    attributes: {collection: *required, value: {required: true, computed: [expr], shown: true}, summary: {}, model: {}}
  recall:
    attributes: {collection: *required, text: *text, topk: *count, model: {}, location: *result}

  addnode:
    attributes: {labels: {}, props: {}, location: *optional}
  getnode: &get
    attributes: {id: *required, location: *result}
  getedge: *get
  deletenode:
    attributes: {id: *required}
  addedge:
    attributes: {src: *required, dst: *required, rel: {}, props: {}, location: *optional}
  deleteedge:
    attributes: {src: *required, dst: *required, rel: {}}
  neighbors: &neighbors
    attributes: {id: *required, direction: {values: [out, in]}, location: *result}
  getneighbors: *neighbors
  graphpath:
    attributes: {src: *required, dst: *required, location: *result}
  graphquery:
    attributes: {path: {}, location: *result}
  graphtruncate:
