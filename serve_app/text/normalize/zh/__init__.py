"""How Chinese is read. chinese.py is the way in."""
