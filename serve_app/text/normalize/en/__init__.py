"""How English is read. english.py is the way in."""
