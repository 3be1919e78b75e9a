"""One document that arrives in parts, cut anywhere."""

from tokpin_core.errors import InvalidArgumentError
from tokpin_core.kernels.memory import U32
from tokpin_core.runtime.engine import Engine, join_ids
from tokpin_core.runtime.flow import Flow
from tokpin_core.utf8 import Joiner, Text, slices


class Encoder:
    """Gives IDs as soon as no later text can change them. Without the option KEEP_IDS it only counts them."""

    def __init__(self, engine: Engine, options: int) -> None:
        self._engine, self._flow, self._joiner = engine, Flow(options), Joiner()
        self._open = True
        self.total = 0
        """The number of final IDs so far."""

    def feed(self, part: Text) -> U32:
        return self._push(part, last=False)

    def finish(self) -> U32:
        return self._push(b"", last=True)

    @property
    def at_least(self) -> int:
        """A number that the final total cannot be under, even inside a long run."""
        longest, carry = self._engine.program.model.longest_token, self._flow.carry
        tables = self._engine.program.split_tables
        all_kept = tables.first_dropped == tables.first_uncut
        return self.total + (len(carry.held[-1]) // longest if longest and carry and all_kept else 0)

    @property
    def held_bytes(self) -> int:
        """Text that is kept until it can be cut."""
        return self._flow.held_bytes

    def _push(self, part: Text, last: bool) -> U32:
        if not self._open:
            raise InvalidArgumentError("this stream has finished or failed; start a new one")
        self._open = False  # an error leaves it closed, so that no short total can follow
        blocks: list[U32] = []
        for piece in [part] if last else slices(part):
            ids, size = self._engine.push(self._flow, self._joiner.convert(piece, last), last)
            blocks += ids
            self.total += size
        self._open = not last
        return join_ids(blocks)
