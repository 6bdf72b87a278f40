"""One utterance, from its text to its packets. Start at utterance.py."""
