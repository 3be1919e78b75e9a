"""The tokpin engine: exact tokenizers, in process."""
