"""Texts and their IDs, kept beside an artifact so that a later engine can show that it still behaves the same."""

from typing import TYPE_CHECKING

import msgspec

from tokpin_core.artifact import digest_of

if TYPE_CHECKING:
    from tokpin_core.tokenizer import Tokenizer

_TEXTS = (
    "",
    " The quick fox's den isn't HERE; I'LL look at 1234567.89 more.\n",
    "def f(x):\r\n\treturn  x/2   \n\n\n  # hmmmmm....\n/usr/bin",
    "Größe ÉCOLE cafe\u0301 İıſ ΟΔΟΣ привет ﬁ½² ｆｕｌｌ\u00a0\u200d\x00\x1c",
    "猫在睡觉。カタカナとｶﾞ 한국어 \u1112\u1161\u11ab हिन्दी ไทย مرحبا 🦦👩🏽‍🔬 \u1c89\ua7ce\U00010d50",
    "antidisestablishmentarianism" * 4,
)


class _Probe(msgspec.Struct):
    text: str
    parse_special: bool
    ids: list[int]
    decoded: str


class _File(msgspec.Struct):
    checksum: str
    """Of the bytes of `probes`: it tells a damaged file from an engine that has changed."""
    probes: msgspec.Raw


def record(tokenizer: "Tokenizer") -> bytes:
    added = tokenizer.spec.added_tokens
    special = "".join(f"a {token.content} b{token.content}" for token in added[:3] + added[-3:])
    probes = [_run(tokenizer, text, False) for text in (*_TEXTS, special)] + [_run(tokenizer, special, True)]
    body = msgspec.json.encode(probes)
    return msgspec.json.encode(_File(digest_of(body), msgspec.Raw(body)))


def is_whole(data: bytes) -> bool:
    try:
        file = msgspec.json.decode(data, type=_File)
    except ValueError:
        return False
    return file.checksum == digest_of(bytes(file.probes))


def all_pass(tokenizer: "Tokenizer", data: bytes) -> bool:
    probes = msgspec.json.decode(msgspec.json.decode(data, type=_File).probes, type=list[_Probe])
    return all(_run(tokenizer, probe.text, probe.parse_special) == probe for probe in probes)


def _run(tokenizer: "Tokenizer", text: str, parse_special: bool) -> _Probe:
    ids = tokenizer.encode(text, parse_special=parse_special)
    return _Probe(text, parse_special, ids, tokenizer.decode(ids))
