"""Estimates for OpenAI's models, whose chat format is not public."""
