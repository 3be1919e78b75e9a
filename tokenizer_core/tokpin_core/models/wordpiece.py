"""WordPiece, as in BERT."""

from collections.abc import Sequence

from tokpin_core.kernels.trie import descend
from tokpin_core.kernels.wordpiece import Pieces, solve
from tokpin_core.limits import MAX_RUN_BYTES
from tokpin_core.models.compiled import CompiledModel
from tokpin_core.models.trie import build_trie
from tokpin_core.spec import Spec, WordPiece


def build(spec: Spec, vocabulary: Sequence[bytes]) -> CompiledModel:
    model = spec.model
    assert isinstance(model, WordPiece)
    nodes = build_trie(vocabulary)
    pieces = Pieces(
        nodes=nodes,
        continuation=descend(nodes, model.continuation.encode()),
        unknown=model.unknown,
        max_characters=min(model.max_word_characters, MAX_RUN_BYTES),
    )
    return CompiledModel(solver=lambda capacity: solve.bind(pieces))
