"""Where the work runs. `base` is the protocol, `choice` picks an engine, and only `spark/` imports PySpark."""
