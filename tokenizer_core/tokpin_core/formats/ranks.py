"""tiktoken's rank files: a line for each token, with its bytes in base64 and its ID."""

import binascii
import hashlib
import re
from collections.abc import Mapping, Sequence

from tokpin_core import catalog
from tokpin_core.errors import InvalidArgumentError, UnsupportedError
from tokpin_core.formats import reading, vocabulary
from tokpin_core.pattern import NAMED
from tokpin_core.pattern.cutter import Mark
from tokpin_core.pattern.machine import compile_splits
from tokpin_core.spec import Bpe, Decoder, Spec, Split


def recognizes(start: bytes) -> bool:
    return re.match(rb"(?:[A-Za-z0-9+/=]{4})+[ \t]+[0-9]+\s", start) is not None


def read(data: bytes, pattern: str | None, special_tokens: Mapping[str, int] | None) -> Spec:
    lines = reading.lines_of(data)
    tokens, ids = _parse(lines)
    known = catalog.entry_for_file(hashlib.sha256("\n".join([*lines, ""]).encode()).hexdigest())
    if known is not None:
        pattern = pattern or known.pattern
        special_tokens = special_tokens or known.all_special_tokens()
    if not pattern:
        raise InvalidArgumentError(
            "A rank file holds no split pattern or special tokens, and this one is not in the catalog. If it should "
            f"be, it is cut off or changed: download it again. If not, give its pattern ({', '.join(NAMED)} or a "
            "regular expression) and its special tokens."
        )
    return ranked_spec(tokens, ids, NAMED.get(pattern, pattern), special_tokens or {})


def ranked_spec(tokens: Sequence[bytes], ids: Sequence[int], pattern: str, special_tokens: Mapping[str, int]) -> Spec:
    """A tokenizer that runs as tiktoken does: text that the pattern does not match is left out."""
    split = Split(pattern) if _covers(pattern) else Split(pattern, "removed", invert=True)
    spec = Spec(vocabulary.by_id(tokens, ids), Bpe(whole_words=True), splits=(split,))
    if missing := _missing_bytes(tokens):
        raise reading.malformed(f"the byte 0x{missing[0]:02X} has no token, so the file may be cut off")
    for content, id in special_tokens.items():
        if 0 <= id < len(spec.vocabulary) and spec.vocabulary[id]:
            raise InvalidArgumentError(f"The special token {content!r:.80} has the ID {id}, which is taken. Change it.")
    return vocabulary.with_added(spec, vocabulary.special(special_tokens))


def write(spec: Spec) -> bytes:
    """The ranks alone: tiktoken takes the pattern and the special tokens as arguments."""
    if obstacle := _obstacle(spec):
        raise UnsupportedError(f"A rank file cannot hold {obstacle}. Export as hf or tokpin instead.")
    lines = (b"%s %d\n" % (binascii.b2a_base64(token, newline=False), id) for token, id in _ranks(spec).items())
    return b"".join(lines)


def merges_of(ranks: Mapping[bytes, int]) -> list[tuple[int, int]]:
    """For each token that merging by rank can reach, the pair that it is made from, in order of rank."""
    merges = []
    for token in sorted(ranks, key=ranks.__getitem__):
        if len(parts := _merge_until_pair(token, ranks)) == 2:
            merges.append((ranks[parts[0]], ranks[parts[1]]))
    return merges


def _merge_until_pair(token: bytes, ranks: Mapping[bytes, int]) -> list[bytes]:
    parts = [token[index : index + 1] for index in range(len(token))]
    while len(parts) > 2:
        pairs = [(ranks[pair], at) for at in range(len(parts) - 1) if (pair := parts[at] + parts[at + 1]) in ranks]
        if not pairs:
            break
        _, at = min(pairs)
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return parts if all(part in ranks for part in parts) else []


def _covers(pattern: str) -> bool:
    """Whether the matches take in every character of every text: then keeping them and cutting at them are the same."""
    return Mark.DROP not in compile_splits((Split(pattern, "removed", invert=True),)).marks


def _keeps_matches(split: Split) -> bool:
    return (split.behavior == "removed" and split.invert) or (split.behavior == "isolated" and _covers(split.pattern))


def _parse(lines: list[str]) -> tuple[list[bytes], list[int]]:
    tokens, ids = [], []
    for number, line in enumerate(lines, 1):
        if not (fields := line.split()):
            continue
        try:
            token, id = fields
            tokens.append(binascii.a2b_base64(token, strict_mode=True))
            ids.append(int(id))
        except ValueError:
            if number == len(lines):
                raise reading.cut_off(f"inside line {number:,}") from None
            raise reading.malformed(f"line {number:,} is not a token in base64 and a rank") from None
    if len(ids) > 1 and ids[-1] in ids[:-1]:
        raise reading.cut_off(f"with a rank that is already used, on line {len(lines):,}")
    return tokens, ids


def _missing_bytes(tokens: Sequence[bytes]) -> list[int]:
    return sorted(set(range(256)) - {token[0] for token in tokens if len(token) == 1})


def _ranks(spec: Spec) -> dict[bytes, int]:
    added = {token.id for token in spec.added_tokens}
    return {token: id for id, token in enumerate(spec.vocabulary) if token and id not in added}


def _obstacle(spec: Spec) -> str | None:
    model = spec.model
    if not isinstance(model, Bpe) or model.alphabet != "bytes" or model.end_of_word or model.scores:
        return "a model other than plain byte-level BPE"
    ranks = _ranks(spec)
    obstacles = {
        "a normalizer or a prefix space": spec.normalizers or spec.rewrites or spec.word_prefix,
        "anything but one split pattern": len(spec.splits) != 1,
        "a split that keeps the text between its matches": not all(map(_keeps_matches, spec.splits)),
        "BOS or EOS tokens": spec.bos or spec.eos,
        "a decoder": spec.decoder != Decoder(),
        "a vocabulary that lacks a byte": _missing_bytes(list(ranks)),
        "added tokens that are not special, or that take in the spaces around them": any(
            not token.control or token.lstrip or token.rstrip or token.single_word for token in spec.added_tokens
        ),
    }
    if found := next((obstacle for obstacle, present in obstacles.items() if present), None):
        return found
    if model.merges is None and model.whole_words:
        return None
    implied = merges_of(ranks)
    if not model.whole_words and len(implied) < len(ranks) - 256:
        return "tokens that merging cannot reach, which tiktoken would match as whole words"
    if model.merges is not None and not _same_merging(list(model.merges), implied, spec.vocabulary, ranks):
        return "merges that differ from the order of the IDs"
    return None


def _same_merging(
    merges: list[tuple[int, int]], implied: list[tuple[int, int]], tokens: Sequence[bytes], ranks: Mapping[bytes, int]
) -> bool:
    """Other spellings of a token may be listed too: merging never meets them, if the list is in order of rank."""
    made = [ranks.get(tokens[left] + tokens[right], -1) for left, right in merges]
    return made == sorted(made) and min(made, default=0) >= 0 and set(implied) <= set(merges)
