"""GPT-2's printable alphabet, in which vocab.json and tokenizer.json spell bytes: a space is "Ġ"."""

import codecs

_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]
_ALPHABET = "".join(chr(byte if byte in _PRINTABLE else 256 + _OTHERS.index(byte)) for byte in range(256))
_BYTES = {ord(character): byte for byte, character in enumerate(_ALPHABET)}


def to_bytes(spelling: str) -> bytes:
    """Empty if a character is outside the alphabet, since no text can match such an entry."""
    try:
        return codecs.charmap_encode(spelling, "strict", _BYTES)[0]
    except UnicodeEncodeError:
        return b""


def to_spelling(token: bytes) -> str:
    return token.decode("latin-1").translate(_ALPHABET)
