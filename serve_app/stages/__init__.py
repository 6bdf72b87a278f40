"""The server that runs either stage of any model family."""
