"""Fitting a conversation the plain way: try each start in turn, and count what is left."""


def fit_chat(count, messages, max_tokens):
    """The messages that fit, or None."""
    for start, first in enumerate(messages):
        if start and first["role"] != "user":
            continue
        kept = [message for index, message in enumerate(messages) if index >= start or message["role"] == "system"]
        called = {call["id"] for message in kept for call in message.get("tool_calls", ())}
        answered = {message["tool_call_id"] for message in kept if message["role"] == "tool"}
        if answered <= called and count(kept) <= max_tokens:
            return kept
    return None
