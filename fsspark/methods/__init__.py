"""The selection methods: each joins the core to Spark, and is one line in `registry.METHODS`."""
