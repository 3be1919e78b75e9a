"""What each RPC does, knowing nothing of how it arrived.

Most are a function from a tokenizer and a request to `Steps` that end in an `Answer`, so the service can run them on
the event loop or, a slice at a time, on a thread.
"""
