"""The `cxrmate` command: one file for each subcommand."""
