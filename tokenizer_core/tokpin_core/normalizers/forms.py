"""Compiles a Unicode normal form, with the character rules on either side of it, into one stage."""

import numpy as np

from tokpin_core.kernels.clusters import Clusters
from tokpin_core.kernels.forms import POINT_BITS, Form, FormScratch, resolve_form
from tokpin_core.kernels.jit import Closure
from tokpin_core.kernels.memory import I32
from tokpin_core.kernels.rewrite import Rewriter, rewrite
from tokpin_core.models.compiled import Factory
from tokpin_core.normalizers import tables
from tokpin_core.normalizers.mappings import IDENTITY, Mapping, among, dense

_FIRST_THEN_JOINERS = np.array([1, 1, 0, 1], np.uint8)
"""The steps of a cluster: any character, then only those of class 1."""


def compile_form(before: Mapping, name: str, after: Mapping) -> Factory:
    classes = tables.combining_classes()
    composites = tables.composites() if name.endswith("C") else IDENTITY
    firsts, seconds = composites.points.reshape(-1, 2).T
    pairs = firsts.astype(np.int64) << POINT_BITS | seconds
    order = np.argsort(pairs)
    decomposition = tables.rule(name[:-1] + "D")
    joining = _joining(before, decomposition, np.union1d(np.flatnonzero(classes), seconds).astype(np.int32))
    form = Form(
        clusters=Clusters(classes=dense(joining, 1, np.uint8), steps=_FIRST_THEN_JOINERS, class_count=2),
        decompositions=before.then(decomposition).table(),
        combining_classes=classes,
        pairs=pairs[order],
        composites=composites.keys[order],
        finish=after.table(),
    )
    table = before.then(tables.rule(name).then(after)).table(joining)

    def bind(capacity: int) -> Closure:
        scratch = FormScratch(form=form, cells=np.empty(capacity, np.int32), spare=np.empty(capacity, np.int32))
        return rewrite.bind(Rewriter(table=table, resolvers=(resolve_form.bind(scratch),)))

    return bind


def _joining(before: Mapping, decomposition: Mapping, marks: I32) -> I32:
    """The characters that may not start a cluster, where `marks` can move or compose with what precedes them."""
    heads = decomposition.points[np.cumsum(decomposition.sizes) - decomposition.sizes]
    marked = np.concatenate((marks, decomposition.keys[among(heads, marks)]))
    # A character that is dropped joins too, because those on either side of it meet.
    changed = (before.sizes == 0) | (before.totals(among(before.points, marked)) > 0)
    return np.concatenate((marked, before.keys[changed]))
