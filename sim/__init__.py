"""Rules → sample paths → estimates."""
