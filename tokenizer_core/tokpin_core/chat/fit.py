"""Drops the oldest turns of a conversation until it fits a budget.

A template may render a message differently once others are gone, so only a count of the shortened request is
trusted. The messages' own sizes say where to look, which usually takes two or three counts.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate, count

from tokpin_core.chat.prompt import Prompt
from tokpin_core.chat.request import RESULT_ROLES, SYSTEM_ROLES, Message
from tokpin_core.chat.results import ChatFit
from tokpin_core.errors import BudgetTooSmallError

GUESSES = 5
"""After this many counts the search bisects, in case the sizes mislead."""

USUAL_FRAMING = 4
"""About how many tokens a template puts around a message."""


def fit(prompt: Prompt, messages: Sequence[Message], max_tokens: int) -> ChatFit:
    system = [index for index, message in enumerate(messages) if message.role in SYSTEM_ROLES]
    starts = turn_starts(messages)

    def kept(turn: int) -> list[int]:
        start = starts[turn]
        return [*system[: bisect_left(system, start)], *range(start, len(messages))]

    sizes = [size + USUAL_FRAMING * prompt.exact for size in prompt.per_message]
    whole = sum(sizes)
    for index in system:
        sizes[index] = 0
    dropped = [0, *accumulate(sizes)]
    estimates = [whole - dropped[start] for start in starts]

    turn, total = _first_fit(estimates, lambda turn: prompt.total(kept(turn)), max_tokens)
    if total > max_tokens:
        raise BudgetTooSmallError(
            f"Nothing fits in {max_tokens:,} tokens: the system prompt, the tools and the last turn alone take "
            f"{total:,}. Raise max_tokens or shorten them."
        )
    return ChatFit(kept(turn), total, prompt.exact)


def turn_starts(messages: Sequence[Message]) -> list[int]:
    """Where a shortened conversation may start: at a user's message, but not between a call and its result."""
    starts = [0]
    callers: dict[str | None, int] = {}
    has_user = any(message.role == "user" for message in messages)
    for index, message in enumerate(messages):
        if message.role in RESULT_ROLES:
            caller = callers.get(message.tool_call_id, callers.get(None, index))
            while starts[-1] > caller:
                starts.pop()
        elif index and (message.role == "user" or not (has_user or message.role in SYSTEM_ROLES)):
            starts.append(index)
        if message.tool_calls or message.function_call:
            callers[None] = index  # A result with no known ID answers the latest call.
            callers.update((call.id, index) for call in message.tool_calls or ())
    if len(starts) > 1 and all(message.role in SYSTEM_ROLES for message in messages[: starts[1]]):
        del starts[1]  # Starting there would drop nothing.
    return starts


def _first_fit(estimates: list[int], total: Callable[[int], int], budget: int) -> tuple[int, int]:
    """The first turn from which the total is in budget, and that total. Failing that, the last turn and its total."""
    totals: dict[int, int] = {}
    low, high = 0, len(estimates)  # Turns before `low` are over the budget, and `high` is in it.
    target = float(budget)
    for tries in count():
        if low == high:
            break
        if tries < GUESSES:
            turn = bisect_left(estimates, -target, low, high - 1, key=lambda estimate: -estimate)
        else:
            turn = (low + high) // 2
        totals[turn] = total(turn)
        if totals[turn] <= budget:
            high = turn
        else:
            low = turn + 1
        target = estimates[turn] + budget - totals[turn]
    turn = min(high, len(estimates) - 1)
    return turn, totals[turn]
