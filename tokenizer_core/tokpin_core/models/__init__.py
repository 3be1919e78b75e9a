"""Each family's "one word to IDs" step: builds its tables from a `Spec`, for a kernel to run."""
