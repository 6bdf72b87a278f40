"""Each family at its real shape and a tiny one, with random weights."""
