"""Turns a `Spec` into engines, building each table once and only when a call needs it."""

import contextlib
import functools
from collections.abc import Callable, Sequence

from tokpin_core.errors import LimitExceededError, UnsupportedError
from tokpin_core.kernels.memory import I64
from tokpin_core.kernels.spans import Surfaces
from tokpin_core.kernels.split import SplitTables
from tokpin_core.models import bpe, unigram, wordpiece
from tokpin_core.models.compiled import CompiledModel, Factory
from tokpin_core.normalizers.stages import compile_prompt_stages, compile_stages
from tokpin_core.pattern.tables import split_tables
from tokpin_core.runtime.engine import Engine
from tokpin_core.runtime.plain_spaces import with_plain_spaces
from tokpin_core.runtime.spans import surfaces_of
from tokpin_core.runtime.workspace import Program
from tokpin_core.spec import Bpe, Spec, Unigram, WordPiece

_BUILDERS = {Bpe: bpe.build, WordPiece: wordpiece.build, Unigram: unigram.build}


class Compiler:
    def __init__(self, spec: Spec) -> None:
        self._spec = with_plain_spaces(spec)

    @functools.cached_property
    def plain(self) -> Engine:
        """The engine for which no text is a control token."""
        return self._engine(False, *self._plain_model)

    @functools.cached_property
    def parsing(self) -> Engine:
        """The engine for `parse_special=True`."""
        same = self.vocabulary(parse_special=False) is self._spec.vocabulary
        return self._engine(True, *(self._plain_model if same else self._model(parse_special=True)))

    @functools.cached_property
    def prompt_stages(self) -> Callable[[I64, bytes], list[Factory]]:
        return compile_prompt_stages(self._spec)

    @functools.cached_property
    def surfaces(self) -> Surfaces:
        return surfaces_of(self._spec)

    @functools.cached_property
    def sampler(self) -> Callable[[float, int], Factory]:
        if not isinstance(self._spec.model, Unigram):
            raise UnsupportedError("only a Unigram tokenizer can sample")
        return unigram.sampler(self._spec, self.vocabulary(parse_special=False))

    def vocabulary(self, parse_special: bool) -> Sequence[bytes]:
        """What the model may match."""
        vocabulary = self._spec.vocabulary
        controls = [token.id for token in self._spec.added_tokens if token.control and token.id < len(vocabulary)]
        if parse_special or not any(vocabulary[control] for control in controls):
            return vocabulary
        blanked = list(vocabulary)
        for control in controls:
            blanked[control] = b""
        return blanked

    @functools.cached_property
    def _plain_model(self) -> tuple[CompiledModel, SplitTables]:
        return self._model(parse_special=False)

    def _model(self, parse_special: bool) -> tuple[CompiledModel, SplitTables]:
        model = _BUILDERS[type(self._spec.model)](self._spec, self.vocabulary(parse_special))
        if model.splits:
            # The model's own cuts only add speed, so it does without them where they pass a limit.
            with contextlib.suppress(LimitExceededError):
                return model, split_tables(self._spec.splits + model.splits, model.joints)
        return model, split_tables(self._spec.splits, model.joints)

    def _engine(self, parse_special: bool, model: CompiledModel, tables: SplitTables) -> Engine:
        return Engine(Program(self._spec, compile_stages(self._spec, parse_special=parse_special), tables, model))
