"""Spanish, French, German, Portuguese and Italian: shared rules, and a table for each."""
