"""Trains with one peer, as a whole process: training_peers.py PEER ALGORITHM CORPUS VOCAB_SIZE OUTPUT.

BPE is on bytes with GPT-2's pattern, WordPiece has BERT's splitter, and Unigram keeps text as it is.
"""

import os
import sys


def gigabpe(_: str, corpus: str, size: int, output: str) -> None:
    import gigabpe

    gigabpe.train_tokenizer([corpus], size, output, pretokenizer="bytelevel")


def gigatoken(_: str, corpus: str, size: int, __: str) -> None:
    import gigatoken

    with open(corpus, "rb") as file:
        gigatoken.train_bpe(file.read(), size, [])


def rustbpe(_: str, corpus: str, size: int, __: str) -> None:
    import rustbpe

    pattern = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
    with open(corpus, encoding="utf-8", newline="") as file:
        blocks = iter(lambda: "".join(file.readlines(1 << 12)), "")
        rustbpe.Tokenizer().train_from_iterator(blocks, size, pattern=pattern)


def tokenizers(algorithm: str, corpus: str, size: int, output: str) -> None:
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    if algorithm == "bpe":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, show_progress=False)
    else:
        tokenizer = Tokenizer(models.WordPiece())
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(vocab_size=size, special_tokens=["[UNK]"], show_progress=False)
    tokenizer.train([corpus], trainer)
    tokenizer.save(output)


def sentencepiece(_: str, corpus: str, size: int, output: str) -> None:
    from sentencepiece import SentencePieceTrainer

    with open(output, "wb") as file:
        SentencePieceTrainer.train(
            input=corpus,
            model_writer=file,
            vocab_size=size,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            add_dummy_prefix=False,
            allow_whitespace_only_pieces=True,
            num_threads=os.cpu_count(),
            minloglevel=2,
        )


if __name__ == "__main__":
    peer, algorithm, corpus, size, output = sys.argv[1:]
    globals()[peer](algorithm, corpus, int(size), output)
