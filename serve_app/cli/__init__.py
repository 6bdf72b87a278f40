"""The `firstword` command, one file a subcommand."""
