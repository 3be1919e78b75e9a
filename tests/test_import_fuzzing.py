"""Seeded damage to files of each format: the result is a working tokenizer or an `EngineError`, nothing else.

TOKPIN_TEST_FUZZ_ROUNDS runs more.
"""

import base64
import contextlib
import json
import os
import random

import pytest

from tests import shapes, texts
from tokpin_core import artifact, formats
from tokpin_core.errors import EngineError
from tokpin_core.tokenizer import Tokenizer

pytestmark = pytest.mark.kernels

ROUNDS = int(os.environ.get("TOKPIN_TEST_FUZZ_ROUNDS", 60))
VALUES = (
    *(None, True, False, 0, 1, -1, 255, 300, 70_000, 1 << 31, 10**400, 0.5, -1e308, [], {}, [[]], [0, 0], ["", 0]),
    *("", " ", "a", "▁", "é", "\0", "\ud800", "<unk>", "(", "{{", "AA==", "Sequence", "Bpe", "bytes", "characters"),
)
RANKS = [base64.b64encode(token).decode() for token in (*(bytes([byte]) for byte in range(256)), b"th", b"the")]
CONFIG = {
    "add_bos_token": True,
    "bos_token": {"content": "<s>"},
    "added_tokens_decoder": {"2000": {"content": "<s>", "special": True}, "2001": {"content": "<|user|>"}},
    "chat_template": [{"name": "default", "template": "{{ bos_token }}<|user|>"}],
    "tokenizer_class": "GPT2Tokenizer",
}
TEKKEN = {
    "config": {"pattern": r"\s|\S+", "default_vocab_size": 260, "default_num_special_tokens": 2, "version": "v13"},
    "vocab": [{"rank": rank, "token_bytes": token} for rank, token in enumerate(RANKS)],
    "special_tokens": [{"rank": 0, "token_str": "<s>"}],
}


def damage_value(value, rng):
    """A copy with one value changed, dropped or repeated, somewhere down a random path."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.08:
        return rng.choice(VALUES)
    copy = value.copy()
    key = rng.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if (roll := rng.random()) < 0.1:
        del copy[key]
    elif roll < 0.2 and isinstance(copy, list):
        copy.append(copy[key])
    else:
        copy[key] = damage_value(copy[key], rng)
    return copy


def damage_bytes(data, rng):
    at = rng.randrange(len(data))
    return data[:at] + rng.choice((b"", b"\n", b" ", b"-", b"9", rng.randbytes(1))) + data[at + rng.choice((0, 1, 9)) :]


def damage_json(document, rng):
    if rng.random() < 0.15:
        return damage_bytes(json.dumps(document).encode(), rng)
    return json.dumps(damage_value(document, rng)).encode()


def survives(data, **options):
    """Whether the file was taken."""
    with contextlib.suppress(EngineError):
        spec = formats.read_bytes(data, **options)
        assert artifact.parse(artifact.dump(spec)) == spec
        tokenizer = Tokenizer(spec)
        for parse_special in (False, True):
            ids = tokenizer.encode(texts.MIXED + "<s> <unk>", parse_special=parse_special)
            assert max(ids, default=0) < len(spec.vocabulary)
            tokenizer.decode(ids)
        for format in formats.EXPORTERS:
            with contextlib.suppress(EngineError):
                formats.export(spec, format)
        return True
    return False


def fuzz(seed, damaged, **options):
    taken = [survives(damaged(random.Random(f"{seed} {round}")), **options) for round in range(ROUNDS)]
    assert not all(taken)


@pytest.mark.parametrize("name", shapes.NAMES)
def test_tokenizer_json(name):
    document = shapes.document(name)
    assert survives(json.dumps(document).encode())
    fuzz(name, lambda rng: damage_json(document, rng))


@pytest.mark.parametrize("name", shapes.NAMES)
def test_artifact(name):
    document = json.loads(artifact.dump(formats.read_bytes(shapes.tokenizer_json(name).encode())))
    fuzz(name, lambda rng: damage_json(document, rng))


def test_tekken():
    assert survives(json.dumps(TEKKEN).encode())
    fuzz("tekken", lambda rng: damage_json(TEKKEN, rng))


def test_rank_file():
    data = "".join(f"{token} {rank}\n" for rank, token in enumerate(RANKS)).encode()
    assert survives(data, pattern="gpt2")
    fuzz("ranks", lambda rng: damage_bytes(data, rng), pattern="gpt2")


def test_vocab_txt():
    data = b"[UNK]\n[CLS]\n[SEP]\nthe\n##s\n"
    assert survives(data)
    fuzz("vocab.txt", lambda rng: damage_bytes(data, rng))


def test_vocab_json_and_the_files_beside_it():
    model = shapes.document("qwen")["model"]
    documents = {"vocab.json": model["vocab"], "tokenizer_config.json": CONFIG}
    whole = {name: json.dumps(document).encode() for name, document in documents.items()}
    whole["merges.txt"] = "\n".join(map(" ".join, model["merges"])).encode()
    assert survives(whole["vocab.json"], beside=whole)
    for round in range(2 * ROUNDS):
        rng = random.Random(round)
        name = rng.choice(list(whole))
        files = whole | {
            name: damage_json(documents[name], rng) if name in documents else damage_bytes(whole[name], rng)
        }
        survives(files["vocab.json"], beside=files)
