"""How Japanese is read. japanese.py is the way in."""
