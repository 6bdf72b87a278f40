"""Front doors: thin translations onto an utterance."""
