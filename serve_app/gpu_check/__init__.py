"""`firstword-gpu-check`: checks and times a GPU model on a machine with only torch and NumPy."""
