# What each tool gives under `agentml run` and `agentml dev`, which do not run your Rust.
refund:
  result: The refund has been paid.
