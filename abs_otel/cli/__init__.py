"""The `abs-otel` command: one module for each subcommand."""
