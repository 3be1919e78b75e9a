"""The tokpin SDK."""
