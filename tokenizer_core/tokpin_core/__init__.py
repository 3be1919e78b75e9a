"""The tokpin engine: exact tokenizers, in process."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokpin_core.store import Store
    from tokpin_core.tokenizer import Tokenizer

__all__ = ["load"]


def load(
    source_or_reference: str | os.PathLike[str], *, store: "Store | str | os.PathLike[str] | None" = None
) -> "Tokenizer":
    """A new tokenizer, with an empty word cache: from the store if it is there, or else straight from its source.

    Nothing is written to the store.
    """
    from tokpin_core import sources  # here, so that importing any part of the package stays quick

    return sources.load(source_or_reference, store=store)
