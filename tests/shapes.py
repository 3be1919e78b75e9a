"""Small tokenizers built with tokenizers, in the shapes of models whose files cannot be downloaded freely."""

import functools
import json
import math

import tokenizers
from tokenizers import AddedToken, Regex, decoders, models, normalizers, pre_tokenizers, processors, trainers

from tests import texts

QWEN_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BYTE_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]
_CORPUS = [*texts.SAMPLES.values(), "hmmm hmmmmm the thing in the    other\n\n\n    ring"] * 2


def _learn(pre_tokenizer, size=1200, **options):
    """A BPE vocabulary, as a list, and its merges."""
    tokenizer = tokenizers.Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.train_from_iterator(_CORPUS, trainers.BpeTrainer(vocab_size=size, show_progress=False, **options))
    model = json.loads(tokenizer.to_str())["model"]
    return list(model["vocab"]), [tuple(merge) for merge in model["merges"]]


def _learn_bytes(**options):
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return _learn(splitter, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options)


def _numbered(tokens):
    return {token: id for id, token in enumerate(dict.fromkeys(tokens))}


def _assemble(model, special=(), added=(), template=None, **parts):
    tokenizer = tokenizers.Tokenizer(model)
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    tokenizer.add_special_tokens(list(special))
    tokenizer.add_tokens(list(added))
    if template:
        ends = [(name, tokenizer.token_to_id(name)) for name in template.split() if name != "$A"]
        tokenizer.post_processor = processors.TemplateProcessing(single=template, special_tokens=ends)
    return tokenizer


def _spm_decoder(*last):
    return decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), *last])


def _spm_bpe(first_tokens):
    tokens, merges = _learn(pre_tokenizers.Metaspace(split=False))
    vocabulary = _numbered([*first_tokens, *tokens])
    return models.BPE(vocabulary, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True)


def _qwen():
    tokens, merges = _learn_bytes()
    split = pre_tokenizers.Split(Regex(QWEN_PATTERN), "isolated")
    return _assemble(
        models.BPE(_numbered(tokens), merges),
        special=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        added=[AddedToken("<tool_call>", normalized=False), AddedToken("zork", single_word=True)],
        normalizer=normalizers.NFC(),
        pre_tokenizer=pre_tokenizers.Sequence(
            [split, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
        ),
        decoder=decoders.ByteLevel(),
    )


def _gemma():
    pieces = ["\t" if piece == "<0x09>" else piece for piece in BYTE_PIECES]
    return _assemble(
        _spm_bpe(["<pad>", "<eos>", "<bos>", "<unk>", "<start_of_turn>", "<table>", *pieces]),
        special=["<pad>", "<eos>", "<bos>", "<unk>", "<start_of_turn>"],
        added=[AddedToken(content, normalized=False) for content in ("\n", "\n\n", "▁▁", "<table>")],
        template="<bos> $A",
        normalizer=normalizers.Replace(" ", "▁"),
        pre_tokenizer=pre_tokenizers.Split(" ", "merged_with_previous"),
        decoder=_spm_decoder(),
    )


def _llama2(**parts):
    return _assemble(
        _spm_bpe(["<unk>", "<s>", "</s>", *BYTE_PIECES]),
        special=["<unk>", "<s>", "</s>"],
        added=[AddedToken("<|bot|>", normalized=True)],
        template="<s> $A",
        decoder=_spm_decoder(decoders.Strip(" ", 1, 0)),
        **parts,
    )


def _prefix_space():
    tokens, merges = _learn_bytes()
    return _assemble(
        models.BPE(_numbered(tokens), merges, ignore_merges=True),
        special=[AddedToken("<mask>", lstrip=True, rstrip=True, special=True), "<s>"],
        pre_tokenizer=pre_tokenizers.ByteLevel(add_prefix_space=True),
        decoder=decoders.ByteLevel(),
    )


def _clip():
    tokens, merges = _learn_bytes(end_of_word_suffix="</w>")
    ends = [character + "</w>" for character in sorted(pre_tokenizers.ByteLevel.alphabet())]
    split = pre_tokenizers.Split(Regex(r"'s|'t|'re|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"), "removed", invert=True)
    return _assemble(
        models.BPE(_numbered(tokens + ends), merges, end_of_word_suffix="</w>"),
        special=["<|startoftext|>", "<|endoftext|>"],
        template="<|startoftext|> $A <|endoftext|>",
        normalizer=normalizers.Sequence(
            [normalizers.NFC(), normalizers.Replace(Regex(r"\s+"), " "), normalizers.Lowercase()]
        ),
        pre_tokenizer=pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(add_prefix_space=False)]),
        decoder=decoders.ByteLevel(),
    )


def _sennrich():
    tokens, merges = _learn(pre_tokenizers.Whitespace(), end_of_word_suffix="</w>")
    return _assemble(
        models.BPE(_numbered(["<unk>", *tokens]), merges, unk_token="<unk>", end_of_word_suffix="</w>"),
        special=["<unk>"],
        normalizer=normalizers.NFKC(),
        pre_tokenizer=pre_tokenizers.Whitespace(),
        decoder=decoders.BPEDecoder(),
    )


def _unigram(first_tokens, byte_fallback=False):
    tokens, _ = _learn(pre_tokenizers.Metaspace())
    pieces = [(token, -math.log(50 + id)) for id, token in enumerate(tokens)]
    return models.Unigram([(token, 0.0) for token in first_tokens] + pieces, 0, byte_fallback)


def _albert():
    steps = [normalizers.Replace("``", '"'), normalizers.NFKD(), normalizers.StripAccents(), normalizers.Lowercase()]
    return _assemble(
        _unigram(["<unk>", "[CLS]", "[SEP]"]),
        special=["<unk>", "[CLS]", "[SEP]"],
        template="[CLS] $A [SEP]",
        normalizer=normalizers.Sequence([*steps, normalizers.Strip(), normalizers.Replace(Regex(" {2,}"), " ")]),
        pre_tokenizer=pre_tokenizers.Metaspace(),
        decoder=decoders.Metaspace(),
    )


def _unigram_fallback():
    return _assemble(
        _unigram(["<unk>", *BYTE_PIECES], byte_fallback=True),
        special=["<unk>", "<s>"],
        normalizer=normalizers.Nmt(),
        pre_tokenizer=pre_tokenizers.Sequence([pre_tokenizers.Digits(True), pre_tokenizers.Metaspace()]),
        decoder=_spm_decoder(),
    )


_BUILDERS = {
    "qwen": _qwen,
    "gemma": _gemma,
    "llama2": lambda: _llama2(
        normalizer=normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    ),
    "llama2_metaspace": lambda: _llama2(pre_tokenizer=pre_tokenizers.Metaspace(prepend_scheme="first", split=False)),
    "prefix_space": _prefix_space,
    "clip": _clip,
    "sennrich": _sennrich,
    "albert": _albert,
    "unigram_fallback": _unigram_fallback,
}
NAMES = tuple(_BUILDERS)


@functools.cache
def tokenizer_json(name):
    return _BUILDERS[name]().to_str()


def document(name):
    """A new copy of the file's JSON, for a test to change."""
    return json.loads(tokenizer_json(name))
