"""The `firstword` command."""
