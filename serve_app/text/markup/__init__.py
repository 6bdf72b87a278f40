"""The rules that take markup out of text, a file for each kind."""
