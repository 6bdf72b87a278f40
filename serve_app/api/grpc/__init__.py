"""The gRPC port and its service."""
