"""Ways to look into a tokenizer, for the command line and the playground. Nothing here decides an ID."""
