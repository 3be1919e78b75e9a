"""Added tokens, matched the plain way."""

import regex


def cut_added_tokens(text, tokens, may_match=lambda token, start: True):
    """The text as a list of segments (strings) and added tokens (IDs)."""
    matches, position = [], 0
    while position < len(text):
        found = [token for token in tokens if text.startswith(token.content, position)]
        token = max(found, key=lambda token: len(token.content), default=None)
        start, position = position, position + (len(token.content) if token else 1)
        neighbours = text[:start][-1:] + text[position:][:1]
        if token and may_match(token, start) and not (token.single_word and regex.search(r"\w", neighbours)):
            matches.append((start, position, token))

    pieces, done, previous = [], 0, None
    for start, end, token in [*matches, (len(text), None, None)]:
        segment = text[done:start]
        if previous and previous.rstrip:
            segment = regex.sub(r"^\p{White_Space}+", "", segment)
        if token and token.lstrip:
            segment = regex.sub(r"\p{White_Space}+\Z", "", segment)
        pieces += [segment] * bool(segment) + ([token.id] if token else [])
        done, previous = end, token
    return pieces
