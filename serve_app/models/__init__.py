"""Model families, and the interface that the stages run them through."""
