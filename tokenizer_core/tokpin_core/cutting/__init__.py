"""Cuts text to a budget of tokens.

A slice does not encode as it did inside the whole, and a shorter text can even take more tokens. So spans only
suggest where to cut, and every result is counted again as it will be sent.
"""
