"""The Firstword server. Internal: programs use the `firstword` package, gRPC and the CLI."""
