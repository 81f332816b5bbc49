"""Each figure of the report, drawn from a `Scene`."""
