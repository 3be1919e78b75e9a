"""The tokpin server and command line."""
