"""Unigram over one whole lattice, with no cuts and no cache."""

import itertools

import numpy as np


def encode_word(word, ids, model):
    """`ids` maps each token's text to its ID."""
    number = np.float32 if model.arithmetic == "sentencepiece" else float
    best = {0: (number(0), [])}  # by position: the best score, and its pieces
    for start in range(len(word)):
        offset = best[start][0]
        if number is np.float32 and abs(offset) > 100_000:
            best = {position: (score - offset, pieces) for position, (score, pieces) in best.items()}
        score, pieces = best.pop(start)
        for end in range(start + 1, len(word) + 1):
            piece = word[start:end]
            if piece in ids or end == start + 1:
                total = score + (number(model.scores[ids[piece]]) if piece in ids else number(min(model.scores)) - 10)
                if end not in best or total > best[end][0]:
                    best[end] = total, [*pieces, piece]
    tokens = []
    for known, run in itertools.groupby(best[len(word)][1], ids.__contains__):
        if known:
            tokens += [ids[piece] for piece in run]
        elif model.byte_fallback:
            tokens += [model.byte_fallback[byte] for byte in "".join(run).encode()]
        else:
            tokens.append(model.unknown)
    return tokens


def splits(word, ids):
    """Every way to spell the word."""
    if not word:
        yield ()
    for size in range(1, len(word) + 1):
        if word[:size] in ids:
            yield from ((ids[word[:size]], *rest) for rest in splits(word[size:], ids))
