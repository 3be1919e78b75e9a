"""BPE and WordPiece training as the textbook has them: everything is counted again at every step."""

from collections import Counter
from itertools import pairwise


def merge_steps(words, vocabulary, size, *, min_frequency=1, floor=1, continuation=b"", allowed=lambda token: True):
    """BPE, or with a `continuation` mark WordPiece. `words` is (IDs, count) pairs. Gives (vocabulary, merges)."""
    vocabulary, merges = list(vocabulary), []

    def spell(pair):
        return vocabulary[pair[0]] + vocabulary[pair[1]][len(continuation) :]

    def score(pair):
        return pairs[pair] / (tokens[pair[0]] * tokens[pair[1]]) if continuation else pairs[pair]

    while len(vocabulary) < size:
        pairs, tokens = Counter(), Counter()
        for word, count in words:
            pairs.update({pair: count * times for pair, times in Counter(pairwise(word)).items()})
            tokens.update({token: count * times for token, times in Counter(word).items()})
        usable = [pair for pair in pairs if pairs[pair] >= min_frequency and all(vocabulary[side] for side in pair)]
        usable = [pair for pair in usable if spell(pair) not in vocabulary and allowed(spell(pair))]
        if not usable:
            break
        while max(pairs[pair] for pair in usable) < floor:
            floor //= 2
        best = min((pair for pair in usable if pairs[pair] >= floor), key=lambda pair: (-score(pair), pair))
        words = [(_merged(word, best, len(vocabulary)), count) for word, count in words]
        vocabulary.append(spell(best))
        merges.append(best)
    return vocabulary, merges


def _merged(word, pair, token):
    result = []
    for symbol in word:
        if result and (result[-1], symbol) == pair:
            result[-1] = token
        else:
            result.append(symbol)
    return result
