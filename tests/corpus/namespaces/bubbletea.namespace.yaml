attributes:
  submit-event: {event: bubbletea.submit}
  quit-event: {event: bubbletea.quit}
  change-event: {event: bubbletea.change}
  cursor-event: {event: bubbletea.cursor}
elements:
  program:
    attributes: {id: {}}
    children: [list, textinput, textarea, table, progress, paginator, viewport, spinner, filepicker, timer, stopwatch]
  list: {placement: [], attributes: {title: {}, multi: {}}, children: [item]}
  item: {placement: [], attributes: {label: {}, value: {}}, text: true}
  textinput: {placement: [], attributes: {prompt: {}, placeholder: {}, value: {}, focused: {}}}
  textarea:
    placement: []
    attributes: {placeholder: {}, focused: {}, width: {}, height: {}, show-line-numbers: {}}
    text: true
  table: {placement: [], attributes: {focused: {}, height: {}}, children: [columns, rows]}
  columns: {placement: [], children: [column]}
  column: {placement: [], attributes: {title: {}, width: {}}}
  rows: {placement: [], children: [row]}
  row: {placement: [], children: [cell]}
  cell: {placement: [], text: true}
  progress: {placement: [], attributes: {percent: {}, width: {}}}
  paginator: {placement: [], attributes: {type: {}, per-page: {}, total-pages: {}}}
  viewport: {placement: [], attributes: {width: {}, height: {}}, text: true}
  spinner: {placement: [], attributes: {spinner: {}}}
  filepicker:
    placement: []
    attributes: {current-directory: {}, allowed-types: {}, height: {}, show-hidden: {}, show-permissions: {}, show-size: {}}
  timer: {placement: [], attributes: {timeout: {}, interval: {}}}
  stopwatch: {placement: [], attributes: {interval: {}}}
