"""The formats from before tokenizer.json: vocab.json with merges.txt, and BERT's vocab.txt.

Each is rewritten as the tokenizer.json that means the same, so there is one reader of models.
"""

import re
from collections.abc import Mapping

from tokpin_core.errors import InvalidArgumentError, InvalidSourceError
from tokpin_core.formats import hf_import, reading, vocabulary
from tokpin_core.formats.companions import Config
from tokpin_core.formats.reading import Json, field
from tokpin_core.pattern import NAMED, to_oniguruma
from tokpin_core.spec import Spec

_BERT_TOKENS = {"unk": "[UNK]", "sep": "[SEP]", "pad": "[PAD]", "cls": "[CLS]", "mask": "[MASK]"}
_BERT_CLASSES = "Bert|DistilBert|Electra|MobileBert|SqueezeBert|ConvBert|LayoutLM|Lxmert|MPNet"
_ROBERTA_TOKENS = {"<s>", "<pad>", "</s>", "<unk>", "<mask>"}
_ROBERTA_CLASSES = "Roberta|Bart|Longformer|LED"


def recognizes_wordpiece(data: bytes) -> bool:
    return re.search(rb"(?m)^(?:\xef\xbb\xbf)?\[UNK\][ \t\r]*$", data) is not None


def read_wordpiece(data: bytes, config: Config) -> Spec:
    settings = config.settings
    if not _is_class(config, _BERT_CLASSES):
        raise reading.unsupported(f"a vocab.txt for {settings['tokenizer_class']!r:.80} (import its tokenizer.json)")
    ids = {line.rstrip(): id for id, line in enumerate(reading.lines_of(data))}
    named = {role: config.token(f"{role}_token") or default for role, default in _BERT_TOKENS.items()}
    if missing := [named[role] for role in ("cls", "sep") if named[role] not in ids]:
        raise reading.malformed(f"it has no line {missing[0]!r:.80}, so it may be cut off")
    # Where nothing says otherwise, a vocabulary with capitals in its words was made without lower-casing.
    cased = any(token.isalpha() and token.isascii() and not token.islower() for token in ids)
    return hf_import.read(
        {
            "added_tokens": [{"content": token, "special": True} for token in named.values() if token in ids],
            "normalizer": {
                "type": "BertNormalizer",
                "clean_text": True,
                "handle_chinese_chars": field(settings, "tokenize_chinese_chars", bool, True),
                "strip_accents": field(settings, "strip_accents", bool, None),
                "lowercase": field(settings, "do_lower_case", bool, not cased),
            },
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "model": {
                "vocab": ids,
                "unk_token": named["unk"],
                "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100,
            },
            "post_processor": _between(named["cls"], named["sep"], ids),
            "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        }
    )


def read_bpe(ids: Json, config: Config, pattern: str | None, special_tokens: Mapping[str, int]) -> Spec:
    if config.merges is None:
        raise InvalidSourceError("A vocab.json needs its merges.txt in the same folder.")
    if "Ġ" not in ids or any(token.endswith("</w>") for token in ids):
        raise reading.unsupported("a vocab.json that is not byte-level (import its tokenizer.json)")
    if pattern is None and not _is_class(config, f"GPT2|CodeGen|{_ROBERTA_CLASSES}"):
        raise InvalidArgumentError(
            f"This vocab.json is for {config.settings['tokenizer_class']!r:.80}, whose split pattern it does not hold. "
            "Import its tokenizer.json, or give the pattern."
        )
    merges = [line.strip() for line in config.merges if line.strip() and not line.startswith("#version")]
    listed = {entry["content"]: entry for entry in config.added.values() if entry["content"] in ids}
    named = ids.keys() & config.tokens().values()
    unmade = _unmade(ids, merges, {*listed, *named, *special_tokens})
    is_roberta = _is_class(config, _ROBERTA_CLASSES, default=False) and ids.keys() >= _ROBERTA_TOKENS
    # With no configuration, the bracketed entries that no merge makes can only be special tokens.
    special = named or (_ROBERTA_TOKENS if is_roberta else unmade)
    added = {token: {"content": token, "special": True} for token in special} | listed
    spec = hf_import.read(
        {
            "added_tokens": [entry for content, entry in added.items() if content not in special_tokens],
            "pre_tokenizer": _byte_level(pattern, field(config.settings, "add_prefix_space", bool, False)),
            "model": {"vocab": ids, "merges": merges},
            "post_processor": _between("<s>", "</s>", ids) if is_roberta else None,
        }
    )
    for content, id in special_tokens.items():
        if ids.get(content, id) != id or (content not in ids and id in ids.values()):
            raise InvalidArgumentError(f"The special token {content!r:.80} cannot have the ID {id} in this vocabulary.")
    return vocabulary.with_added(spec, vocabulary.special(special_tokens))


def _unmade(ids: Json, merges: list[str], declared: set[str]) -> set[str]:
    """The bracketed entries that no merge makes. Any other such entry shows that merges are missing."""
    unmade = {token for token in ids if len(token) > 1} - {merge.replace(" ", "") for merge in merges} - declared
    bracketed = {token for token in unmade if re.fullmatch(r"<.+>|\[.+\]", token)}
    if lost := [token for token in unmade - bracketed if not token.startswith("madeupword")]:  # fairseq's padding
        raise InvalidSourceError(
            f"No merge makes {min(lost)!r:.80} ({len(lost):,} such tokens in all), so merges.txt is cut off or belongs "
            "to another vocabulary. Download both again, or import the tokenizer.json."
        )
    return bracketed


def _is_class(config: Config, names: str, *, default: bool = True) -> bool:
    name = field(config.settings, "tokenizer_class", str, None)
    return default if name is None else re.fullmatch(f"(?:{names})Tokenizer(?:Fast)?", name) is not None


def _between(first: str, last: str, ids: Json) -> Json:
    return {"type": "BertProcessing", "cls": [first, ids[first]], "sep": [last, ids[last]]}


def _byte_level(pattern: str | None, add_prefix_space: bool) -> Json:
    byte_level = {"type": "ByteLevel", "add_prefix_space": add_prefix_space, "use_regex": pattern in (None, "gpt2")}
    if pattern is None or pattern == "gpt2":
        return byte_level
    if add_prefix_space:
        raise reading.unsupported("add_prefix_space together with another pattern than GPT-2's")
    split = {"type": "Split", "pattern": {"Regex": to_oniguruma(NAMED.get(pattern, pattern))}}
    return {"type": "Sequence", "pretokenizers": [split, byte_level]}
