"""Rules → chain → exact answers."""
