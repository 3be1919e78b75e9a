"""Chooses merges for BPE, by a pair's count, and for WordPiece, by count / (frequency of left * of right).

The heap holds the pairs whose count has reached the *floor*, each with a score that is never below its true one.
Scores that fall are corrected only at the top. A WordPiece score also rises, when a merge makes one of its tokens
rarer, so each token heads a chain of the pairs that it is in. When the heap is empty the floor is halved.
"""

from tokpin_core.kernels.intrinsics import copy
from tokpin_core.kernels.jit import entry, inline, kernel
from tokpin_core.kernels.memory import I32, I64, U8, Struct
from tokpin_core.kernels.pair_heap import PairHeap, raise_score, remove_best, replace_best
from tokpin_core.kernels.pair_index import WORD_END, PairIndex, left_token, merge_pair, right_token
from tokpin_core.kernels.word_counts import WordCounts, add_if_new

PAUSED, EXHAUSTED, PAIRS_FULL, PLACES_FULL = range(4)


class Tokens(Struct):
    """The vocabulary so far. Token t is spelled by word `words[t]` of `spellings`."""

    spellings: WordCounts
    """Also holds the spellings that no merge may make."""
    words: I32
    widths: I32
    """Bytes of text, marks aside. A token that must not merge is wider than `max_width`."""
    merges: I64
    """The key of the pair that made each token."""
    scratch: U8
    max_width: int
    continuation: int
    """The size of the mark that the right token of a pair loses."""
    count: int


class Learner(Struct):
    index: PairIndex
    heap: PairHeap
    tokens: Tokens
    chains: I32
    """By token, its first link. Link `2 * pair` is in the left token's chain, and `2 * pair + 1` in the right's."""
    links: I32
    """By link, the next one, or zero. Empty for BPE."""
    floor: int
    place_limit: int


@inline
def _score(learner: Learner, pair: int) -> float:
    index = learner.index
    if not len(learner.links):
        return float(index.counts[pair])
    left, right = index.frequencies[left_token(index, pair)], index.frequencies[right_token(index, pair)]
    return index.counts[pair] / (float(left) * float(right))


@kernel
def _admit(learner: Learner, first: int) -> None:
    index = learner.index
    for pair in range(first, index.pair_count):
        if index.counts[pair] >= learner.floor:
            raise_score(learner.heap, pair, _score(learner, pair), index.keys[pair])
            if len(learner.links):
                for side, token in enumerate((left_token(index, pair), right_token(index, pair))):
                    learner.links[2 * pair + side] = learner.chains[token]
                    learner.chains[token] = 2 * pair + side


@kernel
def _rescore(learner: Learner, token: int) -> None:
    """Raises the scores in the token's chain, and drops from it the pairs that are under the floor."""
    link = learner.chains[token]
    learner.chains[token] = 0
    while link:
        pair, following = link >> 1, learner.links[link]
        if learner.index.counts[pair] >= learner.floor:
            raise_score(learner.heap, pair, _score(learner, pair), learner.index.keys[pair])
            learner.links[link] = learner.chains[token]
            learner.chains[token] = link
        link = following


@kernel
def _best_pair(learner: Learner) -> int:
    heap, index = learner.heap, learner.index
    while heap.size or learner.floor > index.min_count:
        if not heap.size:
            learner.floor = max(learner.floor // 2, index.min_count)
            for token in range(len(learner.chains)):
                learner.chains[token] = 0
            _admit(learner, WORD_END + 1)
            continue
        pair = heap.pairs[0]
        if index.counts[pair] < learner.floor:
            remove_best(heap)
        elif _score(learner, pair) < heap.scores[0]:
            replace_best(heap, pair, _score(learner, pair), index.keys[pair])
        else:
            return pair
    return WORD_END


@kernel
def _add_token(tokens: Tokens, left: int, right: int) -> bool:
    """Adds the token that the two spell, unless it is too long or its spelling is taken."""
    width = tokens.widths[left] + tokens.widths[right]
    if width > tokens.max_width:
        return False
    text, bounds = tokens.spellings.text, tokens.spellings.bounds
    head = text[bounds[tokens.words[left]] : bounds[tokens.words[left] + 1]]
    tail = text[bounds[tokens.words[right]] + tokens.continuation : bounds[tokens.words[right] + 1]]
    copy(tokens.scratch, 0, head, 0, len(head))
    copy(tokens.scratch, len(head), tail, 0, len(tail))
    if not add_if_new(tokens.spellings, tokens.scratch, len(head) + len(tail)):
        return False
    token = tokens.count
    tokens.words[token], tokens.widths[token] = tokens.spellings.size - 1, width
    tokens.merges[token] = left << 32 | right
    tokens.count += 1
    return True


@entry
def learn_merges(learner: Learner, until: int) -> int:
    """Merges until there are `until` tokens, or says what stopped it."""
    index, tokens = learner.index, learner.tokens
    while tokens.count < until:
        pair = _best_pair(learner)
        if pair == WORD_END:
            return EXHAUSTED
        if index.place_count > learner.place_limit:
            return PLACES_FULL
        if index.pair_count + 2 * (tokens.count + 1) > len(index.keys):
            return PAIRS_FULL
        left, right, first = left_token(index, pair), right_token(index, pair), index.pair_count
        if not _add_token(tokens, left, right):
            index.counts[pair] = 0
            continue
        merge_pair(index, pair, tokens.count - 1)
        if len(learner.links):
            _rescore(learner, left)
            _rescore(learner, right)
        _admit(learner, first)
    return PAUSED
