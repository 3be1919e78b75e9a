"""The reference libraries, behind tokpin's signatures for `encode` and `decode`."""

import json


def scrub(text):
    """Lone surrogates become U+FFFD, which only tiktoken does by itself."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class Tiktoken:
    def __init__(self, encoding):
        self.library = encoding

    def encode(self, text, *, add_special_tokens=True, parse_special=False):
        return self.library.encode(text, allowed_special="all") if parse_special else self.library.encode_ordinary(text)

    def decode(self, ids, *, skip_special_tokens=False):
        if skip_special_tokens:
            ids = [id for id in ids if not self.library.is_special_token(id)]
        return self.library.decode(ids)


class Tokenizers:
    """Without `parse_special` this is `encode_special_tokens`, which still lets the model itself match a special
    token, as T5's does with "</s>". tokpin never does.
    """

    def __init__(self, tokenizer_json):
        import tokenizers

        self.library = tokenizers.Tokenizer.from_str(tokenizer_json)
        self.library.no_padding()
        self.library.no_truncation()
        self.special = {token["id"] for token in json.loads(tokenizer_json)["added_tokens"] if token["special"]}

    def encode(self, text, *, add_special_tokens=True, parse_special=False):
        self.library.encode_special_tokens = not parse_special
        return self.library.encode_batch_fast([scrub(text)], add_special_tokens=add_special_tokens)[0].ids

    def decode(self, ids, *, skip_special_tokens=False):
        return self.library.decode(ids, skip_special_tokens=skip_special_tokens)


class SentencePiece:
    """sentencepiece never reads a control piece from text, so `parse_special` has no oracle here."""

    def __init__(self, file):
        import sentencepiece

        self.library = sentencepiece.SentencePieceProcessor(model_file=str(file))

    def encode(self, text, *, add_special_tokens=True, parse_special=False):
        assert not parse_special
        return self.library.encode(scrub(text))

    def decode(self, ids, *, skip_special_tokens=True):
        return self.library.decode(ids)
