"""LM stages that run on a backbone."""
