"""A router's view of the stages: links, their pool, reservations and breakers."""
