"""A conversation of 1,000 messages and about 200,000 tokens in the engine, by OpenAI's rules and by a template.

`count_chat` on unseen text is compared with tiktoken on the same strings, and `fit_chat` with three counts.
For the same conversation through the async SDK, run `benchmarks.service -c chat`.
"""

import argparse
from collections.abc import Iterator

from benchmarks import contenders, corpora, harness
from benchmarks.harness import OURS, Cell
from tests import real
from tokpin_core.tokenizer import Tokenizer

MESSAGES, BYTES = 1000, 860_000
KEPT_PERCENTS = (10, 50, 90, 99)
Conversation = list[dict[str, str]]


def conversations(part: str, rounds: int) -> Iterator[Conversation]:
    for data in corpora.cut(corpora.read("prose", part, rounds * BYTES), BYTES):
        texts = corpora.fresh(corpora.cut(data, BYTES // MESSAGES))
        roles = ["system", *("user", "assistant") * len(texts)]
        yield [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]


def time_fit(cell: Cell, tokenizer: Tokenizer, messages: Conversation, percent: int) -> None:
    budget = tokenizer.count_chat(messages).total * percent // 100
    fitted = tokenizer.fit_chat(messages, budget)
    one_turn_more = [messages[0], *messages[-len(fitted) - 1 :]]
    if not tokenizer.count_chat(fitted).total <= budget < tokenizer.count_chat(one_turn_more).total:
        raise SystemExit("fit_chat did not keep the most that fits.")
    cell.add(OURS, 1 / harness.seconds(tokenizer.fit_chat, messages, budget))
    cell.add("three counts", 1 / sum(harness.seconds(tokenizer.count_chat, messages) for _ in range(3)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tuning", action="store_true", help="use the text that is set aside for tuning")
    arguments = parser.parse_args()
    tiktoken = contenders.PEERS["tiktoken"](contenders.subject("o200k")).encode
    counts, fits = [], []
    for name in ("o200k", "smollm2"):
        tokenizer = real.load(name)
        tokenizer.count_chat(next(conversations("warm-up", 1)))
        counts.append(Cell({"tokenizer": name}))
        cells = {percent: Cell({"tokenizer": name, "kept": f"{percent}%"}) for percent in KEPT_PERCENTS}
        for messages in conversations("tuning" if arguments.tuning else "held-out", arguments.rounds):
            counts[-1].add(OURS, 1 / harness.seconds(tokenizer.count_chat, messages))
            texts = [message["content"] for message in messages]
            counts[-1].add("tiktoken", 1 / harness.seconds(list, map(len, map(tiktoken, texts))))
            for percent, cell in cells.items():
                time_fit(cell, tokenizer, messages, percent)
        fits += cells.values()
    harness.report("chat-count", counts, unit="conversations/s")
    harness.report("chat-fit", fits, unit="calls/s")


if __name__ == "__main__":
    main()
