"""WordPiece by trying every prefix, longest first."""


def encode_word(word, ids, model):
    """`ids` maps each token's text to its ID."""
    if len(word) > model.max_word_characters:
        return [model.unknown]
    tokens, mark = [], ""
    while word:
        size = next((size for size in range(len(word), 0, -1) if mark + word[:size] in ids), 0)
        if not size:
            return [model.unknown]
        tokens.append(ids[mark + word[:size]])
        word, mark = word[size:], model.continuation
    return tokens
