"""Unigram training with dictionaries of strings. Counts are in 1/65536ths and scores in 1/1024ths."""

import math
from collections import Counter

TOKEN_COST = 16 * 1024


def unigram(words, size, vocab_size, *, min_frequency=1, max_bytes=48):
    """`words` maps str to counts. Gives {piece: score}."""
    occurrences = _seeds(words, 5 * vocab_size, max(min_frequency, 2), max_bytes)
    allowed = chosen = {piece for piece, count in occurrences.items() if count >= min_frequency}
    counts = _refit(words, {piece: count << 16 for piece, count in occurrences.items()})
    while len(chosen) > size:
        scores = {piece: _score(chance) - TOKEN_COST for piece, chance in _probabilities(counts).items()}
        losses = {piece: counts[piece] * (scores[piece] - _alternative(piece, scores, vocab_size)) for piece in counts}
        ranked = sorted(allowed & counts.keys(), key=lambda piece: (-losses[piece], piece))
        chosen = set(ranked[: max(size, len(chosen) * 3 // 4)])
        counts = _refit(words, {piece: count for piece, count in counts.items() if piece in chosen or len(piece) == 1})
    return {piece: _score(chance) / 1024 for piece, chance in _probabilities(counts).items() if piece in chosen}


def _seeds(words, most, min_count, max_bytes):
    counts, followers = Counter(), {}
    for word, count in words.items():
        for start, end in _ranges(word):
            counts[word[start:end]] += count
            fits = end < len(word) and len(word[start : end + 1].encode()) <= max_bytes
            followers.setdefault(word[start:end], set()).add(word[end] if fits else None)
    ends = {piece for piece, following in followers.items() if len(following) > 1 or None in following}
    covered = {
        piece: count * len(piece.encode())
        for piece, count in counts.items()
        if len(piece) == 1 or (piece in ends and count >= min_count and len(piece.encode()) <= max_bytes)
    }
    best = set(sorted(covered, key=lambda piece: (-covered[piece], piece))[:most])
    return {piece: counts[piece] for piece in covered if piece in best or len(piece) == 1}


def _refit(words, counts):
    for _ in range(2):
        chances, counts = _probabilities(counts), dict.fromkeys(counts, 0)
        for word, count in words.items():
            edges = [(start, end) for start, end in _ranges(word) if word[start:end] in chances]
            rest, flows = [0.0] * len(word) + [1.0], [count * 65536.0] + [0.0] * len(word)
            for start, end in reversed(edges):
                rest[start] += chances[word[start:end]] * rest[end]
            for start, end in edges:
                flow = chances[word[start:end]] * rest[end] * (flows[start] / rest[start]) * (flows[start] >= 1)
                flows[end] += flow
                counts[word[start:end]] += int(flow)
    return counts


def _probabilities(counts):
    discounted = {piece: max(count - 32768, 4096) for piece, count in counts.items()}
    total = sum(discounted.values())
    return {piece: count / total for piece, count in discounted.items()}


def _alternative(piece, scores, vocab_size):
    if len(piece) == 1:
        return len(piece.encode()) * (_score(1 / vocab_size) - TOKEN_COST)
    best = [0] + [-math.inf] * len(piece)
    for start, end in _ranges(piece):
        if piece[start:end] in scores and end - start < len(piece):
            best[end] = max(best[end], best[start] + scores[piece[start:end]])
    return best[-1]


def _score(probability):
    return round(math.log(probability) * 1024)


def _ranges(word):
    return [(start, end) for start in range(len(word)) for end in range(start + 1, len(word) + 1)]
