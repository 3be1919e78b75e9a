"""Follows a template's own strings through all that Jinja can do to them."""

import functools
import operator
import re
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.filters import make_attrgetter
from jinja2.runtime import Context
from jinja2.visitor import NodeTransformer
from markupsafe import Markup, escape

from tokpin_core.chat.templates.environment import Environment
from tokpin_core.chat.templates.traced import BLANK, Traced, as_traced, concat, own, shadow_of, traced

# What builds new text in ways that `Traced` does not follow. These run a second time, on the shadows.
SHADOWED_FILTERS = (
    *("capitalize", "center", "e", "escape", "forceescape", "format", "indent", "lower", "pprint", "safe"),
    *("striptags", "title", "tojson", "truncate", "upper", "urlencode", "urlize", "wordwrap", "xmlattr"),
)
SHADOWED_METHODS = frozenset(
    {"capitalize", "casefold", "center", "expandtabs", "ljust", "lower", "rjust", "swapcase", "title", "translate"}
    | {"upper", "zfill"}
)
STRINGS = frozenset({str, Traced})
WRITTEN = re.compile(f"[^{BLANK}]+")


class LostControl(Exception):
    """The template reworked a control token together with a user's text, and they can no longer be told apart."""


class TracingEnvironment(Environment):
    """Renders the same text as `Environment`, as a `Traced` string. It holds the literals of one template."""

    intercepted_binops = frozenset({"%"})

    def __init__(self, controls: re.Pattern[str]) -> None:
        super().__init__()
        self.controls = controls
        self.optimized = False  # Folding constants would turn traced strings back into plain ones.
        self.concat = concat  # type: ignore[method-assign]
        self.filters.update({name: self._shadowed(self.filters[name]) for name in SHADOWED_FILTERS})
        self.filters.update(
            join=self._join, replace=self._replace, string=self._text, _concat=self._concat, _sum=self._sum
        )
        self.binop_table["%"] = self._modulo
        # Asking for the context keeps Jinja from printing constants ahead of time.
        self.finalize = jinja2.pass_context(lambda _, value: value if type(value) in STRINGS else self._text(value))

    def load(self, source: str) -> jinja2.Template:
        tree = _Tracer(self).visit(self.parse(source))
        return self.from_string(tree.set_environment(self))

    def call(__self, __context: Context, __obj: Any, *args: Any, **kwargs: Any) -> Any:
        owner, name = getattr(__obj, "__self__", None), getattr(__obj, "__name__", "")
        if type(owner) is dict and name == "get":  # The commonest call by far.
            return __obj(*args)
        if type(owner) in STRINGS:
            if name in SHADOWED_METHODS:
                __obj = functools.partial(__self._shadowed(getattr(str, name)), owner)
            elif name in ("join", "replace"):  # The arguments may be traced where the owner is not.
                __obj = getattr(as_traced(str(owner)), name)
        return super().call(__context, __obj, *args, **kwargs)

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        sandboxed = super().wrap_str_format
        if sandboxed(value) is None:
            return None

        def format(text: str, /, *args: Any, **kwargs: Any) -> Any:
            plain = str.__str__(text) if type(text) is Traced else text  # The sandbox remakes its argument's type.
            return sandboxed(getattr(plain, value.__name__))(*args, **kwargs)  # type: ignore[misc]

        run = self._shadowed(format)
        return lambda *args, **kwargs: run(value.__self__, *args, **kwargs)

    def _shadowed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function`, traced by running it again with users' text blanked out and seeing what stays in place."""

        @functools.wraps(function)
        def run(*args: Any, **kwargs: Any) -> Any:
            result = function(*args, **kwargs)
            if not isinstance(result, str) or not _traces((args, kwargs)):
                return result
            blanked = _blank(args), {name: _blank(value) for name, value in kwargs.items()}
            try:
                shadow = str(function(*blanked[0], **blanked[1]))
            except (TypeError, ValueError, LookupError):  # The blanked text mattered, as the key of a field may.
                shadow = " ".join(_traces((args, kwargs)))
            else:
                if type(result) in STRINGS and _lines_up(shadow, result):
                    return traced(result, shadow)
            if self.controls.search(shadow):
                raise LostControl
            return result

        return run

    def _text(self, value: Any) -> Any:
        if type(value) is int:  # A template may number its control tokens, and a number spells none alone.
            return own(str(value))
        return value if isinstance(value, str) else self._shadowed(str)(value)

    def _concat(self, values: Iterable[Any]) -> str:
        return concat([value if type(value) in STRINGS else str(self._text(value)) for value in values])

    def _join(self, value: Iterable[Any], d: Any = "", attribute: str | int | None = None) -> str:
        values = value if attribute is None else map(make_attrgetter(self, attribute), value)
        return as_traced(self._text(d)).join(str(self._text(each)) for each in values)

    def _replace(self, s: Any, old: Any, new: Any, count: int | None = None) -> str:
        return as_traced(str(self._text(s))).replace(str(old), str(self._text(new)), -1 if count is None else count)

    def _sum(self, terms: tuple[Any, ...]) -> Any:
        if STRINGS.issuperset(map(type, terms)):
            return concat(terms)
        return functools.reduce(self._add, terms)

    def _add(self, left: Any, right: Any) -> Any:
        if not (isinstance(left, str) and isinstance(right, str)):
            return left + right
        if type(left) in STRINGS and type(right) in STRINGS:
            return concat((left, right))
        text = concat(map(_escaped, (left, right)))  # A string marked `safe` escapes what is added to it.
        return _TracedMarkup.of(text) if self.controls.search(shadow_of(text)) else Markup(text)

    def _modulo(self, left: Any, right: Any) -> Any:
        return self._shadowed(operator.mod)(left, right) if isinstance(left, str) else left % right


class _TracedMarkup(Markup):
    """A sum that is marked safe and holds a control token. It may be printed or added to."""

    _text: str

    def __new__(cls, *_: Any) -> "_TracedMarkup":
        raise LostControl  # Markup's methods come here with a result that has no trace.

    @classmethod
    def of(cls, text: str) -> Markup:
        markup = str.__new__(cls, text)
        markup._text = text
        return markup

    def __str__(self) -> str:
        return self._text


class _Tracer(NodeTransformer):
    """Turns each string in a template into a traced one that is kept on the environment."""

    def __init__(self, environment: TracingEnvironment) -> None:
        self.environment = environment
        self.literals = 0

    def visit_Const(self, node: nodes.Const) -> nodes.Expr:
        return self._literal(node.value, node) if isinstance(node.value, str) else node

    def visit_TemplateData(self, node: nodes.TemplateData) -> nodes.Expr:
        return self._literal(node.data, node)

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        # A key is never output, and a plain one is found faster.
        key = node.arg if isinstance(node.arg, nodes.Const) else self.visit(node.arg)
        return nodes.Getitem(self.visit(node.node), key, node.ctx, lineno=node.lineno)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        return self._apply("_concat", node.nodes)

    def visit_Add(self, node: nodes.Add) -> nodes.Node:
        """`a + b + c` becomes one call, which copies the text once."""
        terms = [node.right]
        while isinstance(node.left, nodes.Add):
            node = node.left
            terms.append(node.right)
        return self._apply("_sum", [node.left, *reversed(terms)])

    def visit_ScopedEvalContextModifier(self, node: nodes.Node) -> NoReturn:
        raise LostControl  # Under `{% autoescape %}`, the template's own text would be escaped like a value.

    def _apply(self, name: str, parts: list[nodes.Expr]) -> nodes.Node:
        values = nodes.Tuple([self.visit(part) for part in parts], "load", lineno=parts[0].lineno)
        return nodes.Filter(values, name, [], [], None, None, lineno=values.lineno)

    def _literal(self, text: str, node: nodes.Node) -> nodes.Expr:
        self.literals += 1
        name = f"literal_{self.literals}"
        setattr(self.environment, name, own(text))
        return nodes.EnvironmentAttribute(name, lineno=node.lineno)


def _escaped(text: str) -> str:
    if isinstance(text, Markup):
        return str(text)
    for character in "&<>'\"":
        text = text.replace(character, str(escape(character)))
    return text


def _traces(value: Any) -> list[str]:
    """The shadows of the traced strings in a value."""
    if isinstance(value, dict):
        value = (*value, *value.values())
    if isinstance(value, list | tuple):
        return [shadow for item in value if type(item) is not str for shadow in _traces(item)]
    return [shadow_of(str(value))] if isinstance(value, Traced | _TracedMarkup) else []


def _blank(value: Any) -> Any:
    if isinstance(value, str):
        return shadow_of(str(value))
    if isinstance(value, dict):
        return {_blank(key): _blank(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_blank, value))
    if isinstance(value, int | float | None | jinja2.Undefined | jinja2.Environment | nodes.EvalContext):
        return value
    return BLANK * len(str(value))  # A namespace or a view may show users' text when it is printed.


def _lines_up(shadow: str, text: str) -> bool:
    return len(shadow) == len(text) and all(text.startswith(run[0], run.start()) for run in WRITTEN.finditer(shadow))
