"""tokpin and its peers behind one interface, each through its fastest call.

No contender is made to build a Python list: a timed call may return an array, or an object that holds the IDs
in native memory. Turning that into an array, to compare IDs, is not timed. No call adds BOS or EOS.
"""

import functools
import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tests import real
from tokpin_core import formats

# Fast peers recognise a pattern by its spelling in published tokenizer.json files, and are slower with any other.
_CL100K_AS_PUBLISHED = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


@dataclass
class Subject:
    """One tokenizer, in each form that some contender reads."""

    real_name: str  # its name in tests/real.py
    encoding: str | None = None  # its name in tiktoken, if it is one of OpenAI's
    _folder: tempfile.TemporaryDirectory[str] = field(default_factory=tempfile.TemporaryDirectory)

    @functools.cached_property
    def source(self) -> str:
        return str(real.source(self.real_name))

    @functools.cached_property
    def tokpin(self) -> Any:
        return real.load(self.real_name)

    @functools.cached_property
    def ranks(self) -> str:
        if not self.encoding:
            raise ValueError("not a tiktoken encoding")
        return self._save(f"{self.encoding}.tiktoken", formats.export(self.tokpin.spec, "tiktoken"))

    @functools.cached_property
    def pattern(self) -> str:
        return self.tokpin.spec.splits[0].pattern

    @functools.cached_property
    def json(self) -> str:
        published = Path(self.source)
        if published.name == "tokenizer.json":
            file = json.loads(published.read_bytes()) | {"padding": None, "truncation": None}
        else:
            file = json.loads(formats.export(self.tokpin.spec, "hf"))
            if spelling := {"cl100k_base": _CL100K_AS_PUBLISHED, "o200k_base": self.pattern}.get(self.encoding or ""):
                file["pre_tokenizer"] = _byte_level_split(spelling)
        return self._save("tokenizer.json", json.dumps(file).encode())

    def _save(self, name: str, data: bytes) -> str:
        path = Path(self._folder.name, name)
        path.write_bytes(data)
        return str(path)


def _byte_level_split(pattern: str) -> dict[str, Any]:
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}
    return {"type": "Sequence", "pretokenizers": [split, level]}


# By name: the arguments of a Subject. Any tokenizer of tests/real.py can be added here.
SUBJECTS: dict[str, tuple[str, ...]] = {
    "o200k": ("o200k", "o200k_base"),
    "cl100k": ("cl100k", "cl100k_base"),
    "gpt2": ("gpt2", "r50k_base"),
    "deepseek": ("deepseek",),
}


def subject(name: str) -> Subject:
    """A name of SUBJECTS, or else of tests/real.py."""
    return Subject(*SUBJECTS.get(name, (name,)))


class Contender(NamedTuple):
    native: Any  # the library's own object, for benchmarks of other calls
    encode: Callable[[str], Any]
    encode_many: Callable[[list[str]], Any]  # on as many cores as the process may use
    ids: Callable[[Any], Sequence[int]] = np.asarray  # of what `encode` returned


def _ids(encoding: Any) -> list[int]:
    return encoding.ids


def _tokpin(subject: Subject) -> Contender:
    ours = subject.tokpin
    ours.warm()
    if not (ours.spec.bos or ours.spec.eos):
        return Contender(ours, ours.encode_array, ours.encode_packed)
    return Contender(ours, _bare(ours.encode_array), _bare(ours.encode_packed))


def _bare(encode: Callable[..., Any]) -> Callable[[Any], Any]:
    return functools.partial(encode, add_special_tokens=False)


def _fastokens(subject: Subject) -> Contender:
    import fastokens

    if subject.encoding in ("o200k_base", "cl100k_base"):
        peer = fastokens.Tokenizer.from_tiktoken(subject.ranks, encoding=subject.encoding)
    else:
        peer = fastokens.Tokenizer.from_file(subject.json)
    return Contender(peer, peer.encode_ordinary, peer.encode_batch_flat, _ids)


def _gigatoken(subject: Subject) -> Contender:
    import gigatoken

    if subject.encoding:
        peer = gigatoken.Tokenizer.from_tiktoken(subject.ranks)
    elif subject.real_name in real.SENTENCEPIECE:
        peer = gigatoken.Tokenizer.from_sentencepiece(subject.source)
    else:
        peer = gigatoken.Tokenizer(subject.json)
    return Contender(peer.backend, peer.backend.encode, peer.backend.encode_batch)


def _tokenizers(subject: Subject) -> Contender:
    import tokenizers

    peer = tokenizers.Tokenizer.from_file(subject.json).compile()
    return Contender(peer, _bare(peer.encode), _bare(peer.encode_batch), _ids)


def _tokie(subject: Subject) -> Contender:
    import tokie

    peer = tokie.Tokenizer.from_json(subject.json)
    return Contender(peer, _bare(peer.encode), _bare(peer.encode_batch_flat), _ids)


def _tiktoken(subject: Subject) -> Contender:
    import tiktoken
    from tiktoken.load import load_tiktoken_bpe

    ranks = load_tiktoken_bpe(subject.ranks)
    peer = tiktoken.Encoding(subject.real_name, pat_str=subject.pattern, mergeable_ranks=ranks, special_tokens={})
    return Contender(peer, functools.partial(peer.encode_to_numpy, disallowed_special=()), peer.encode_ordinary_batch)


def _sentencepiece(subject: Subject) -> Contender:
    import sentencepiece

    if subject.real_name not in real.SENTENCEPIECE:
        raise ValueError("not a SentencePiece model")
    peer = sentencepiece.SentencePieceProcessor(model_file=subject.source)
    return Contender(peer, peer.encode, peer.encode)


# Each name is also that of the distribution, whose version goes into the results.
PEERS = {
    "fastokens": _fastokens,
    "gigatoken": _gigatoken,
    "tokenizers": _tokenizers,
    "tokie": _tokie,
    "tiktoken": _tiktoken,
    "sentencepiece": _sentencepiece,
}


def load(subject: Subject, peers: Sequence[str] = tuple(PEERS)) -> tuple[dict[str, Contender], dict[str, str]]:
    """tokpin and the peers that take this tokenizer, and why each of the others does not."""
    contenders, refusals = {"tokpin": _tokpin(subject)}, {}
    for name in peers:
        try:
            contenders[name] = PEERS[name](subject)
        except ImportError:
            raise
        except Exception as error:
            refusals[name] = f"cannot load it: {error}"
    return contenders, refusals
