"""A chat template in Jinja's sandbox, with the settings and helpers that transformers gives it.

The sandbox keeps a template from files and Python's objects. It does not limit time or memory:
`worker` does that.
"""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any, ClassVar, NoReturn

from jinja2 import TemplateError, TemplateSyntaxError, nodes
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from toktui.engine.base.errors import UsageError
from toktui.engine.chat.conversations import Conversation, ConversationError

Span = tuple[int, int]

# The `generation` tag writes these two characters, called edges, around its body. They are lone
# surrogates, which no conversation holds.
_OPEN, _CLOSE = "\ud800", "\ud801"
_EDGE = re.compile(f"([{_OPEN}{_CLOSE}])")
_SURROGATE = re.compile("[\ud800-\udfff]")
_DICT_ATTRIBUTES = frozenset(dir(dict))
_CAPTURING = (nodes.Macro, nodes.AssignBlock, nodes.FilterBlock, nodes.CallBlock)

OTHER_TEMPLATE = "Give encode another template with --chat-template."


class UnusableTemplateError(UsageError):
    """The template itself is at fault, so there is no point in trying another conversation."""


class _GenerationTag(Extension):
    tags: ClassVar[set[str]] = {"generation"}  # type: ignore[misc]

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        opening, closing = (nodes.Output([nodes.Const(edge)]) for edge in (_OPEN, _CLOSE))
        return nodes.Scope([opening, *body, closing]).set_lineno(line)


class _Sandbox(ImmutableSandboxedEnvironment):
    """Jinja's immutable sandbox, with two shortcuts that halve the time of a typical template."""

    def __init__(self) -> None:
        extensions: list[type[Extension]] = [_GenerationTag, loopcontrols]
        super().__init__(trim_blocks=True, lstrip_blocks=True, extensions=extensions)
        self._verdicts: dict[tuple[type, str], bool] = {}

    def getattr(self, obj: Any, attribute: str) -> Any:
        if type(obj) is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        return super().getattr(obj, attribute)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        key = type(obj), attr  # Jinja's verdict depends on nothing else
        if (verdict := self._verdicts.get(key)) is None:
            verdict = self._verdicts[key] = super().is_safe_attribute(obj, attr, value)
        return verdict


def _raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """The filter `tojson`. Unlike Jinja's own, it leaves HTML and non-ASCII text unescaped."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _dict(*arguments: Any, **items: Any) -> dict[Any, Any]:
    """`dict()` for templates. The class itself would let them change messages by `dict.update`."""
    return dict(*arguments, **items)


def _namespace(*arguments: Any, **items: Any) -> Namespace:
    items = dict(*arguments, **items)
    for name in items:
        _refuse_private(str(name))
    return Namespace(items)


def _refuse_private(name: str) -> None:
    """Refuse an attribute that begins with `_`. One such as `__html__` would be run as a hook."""
    if name.startswith("_"):
        raise SecurityError(f"a namespace cannot hold {name!r}")


class Template:
    def __init__(self, source: str, variables: Mapping[str, str]) -> None:
        """Compile the template. `variables` are the tokenizer's values, such as `bos_token`."""
        self.now = datetime.now()
        """The time that `strftime_now` formats. Renderings that are compared need the same."""
        sandbox = _Sandbox()
        sandbox.filters["tojson"] = _to_json
        sandbox.globals.update(
            variables,
            raise_exception=_raise_exception,
            strftime_now=lambda layout: self.now.strftime(layout),
            dict=_dict,
            namespace=_namespace,
        )
        sandbox.globals["dict"].fromkeys = dict.fromkeys  # type: ignore[attr-defined]
        try:
            tree = sandbox.parse(source)
            for target in tree.find_all(nodes.NSRef):
                _refuse_private(target.attr)
            self.is_tagged = bool(_edges_in(tree))
            """Whether the template has the `generation` tag, which marks the text to train on."""
            is_captured = any(map(_edges_in, tree.find_all(_CAPTURING)))
            self._compiled = sandbox.from_string(tree)
            self._without_edges = None
            if is_captured:  # a filter might see the edges, and so write other text
                for edge in _edges_in(tree := sandbox.parse(source)):
                    edge.value = ""
                self._without_edges = sandbox.from_string(tree)
        except MemoryError:
            raise
        except Exception as error:  # deep nesting fails in Python's own compiler
            line = f" in line {error.lineno}" if isinstance(error, TemplateSyntaxError) else ""
            cause = f"The chat template is not valid Jinja{line}: {_reason(error)}."
            raise UnusableTemplateError(cause, "Mend it, or use another.") from None
        self._globals = dict(sandbox.globals)

    def text(self, conversation: Conversation, *, prompt: bool = False) -> str:
        """Render a conversation. With `prompt`, the text ends by opening the assistant's turn."""
        return self.render(conversation, prompt=prompt)[0]

    def render(self, conversation: Conversation, *, prompt: bool = False) -> tuple[str, list[Span]]:
        """The text, and the spans of it that the `generation` tag marks."""
        text = self._run(self._compiled, conversation, prompt)
        spans: list[Span] = []
        if self.is_tagged:
            text, spans = _take_edges(text)
        if self._without_edges and text != self._run(self._without_edges, conversation, prompt):
            cause = "The chat template filters its own {% generation %} blocks."
            raise ConversationError(f"{cause} So their places are not certain.", OTHER_TEMPLATE)
        return text, spans

    def _run(self, compiled: Any, conversation: Conversation, prompt: bool) -> str:
        variables = {
            **self._globals,
            "documents": None,
            **conversation.variables,
            "messages": conversation.messages,
            "tools": conversation.tools,
            "add_generation_prompt": prompt,
        }
        try:  # `render` would copy the variables twice, and build a traceback that nobody sees
            return "".join(compiled.root_render_func(compiled.new_context(variables, shared=True)))
        except MemoryError:
            raise
        except SecurityError as error:
            cause = f"The chat template reaches outside its sandbox: {_reason(error)}."
            raise UnusableTemplateError(cause, "Use another template.") from None
        except Exception as error:
            verb = "refuses" if type(error) is TemplateError else "fails on"
            cause = f"The chat template {verb} the conversation: {_reason(error)}."
            raise ConversationError(cause) from None


def _edges_in(tree: nodes.Node) -> list[nodes.Const]:
    return [node for node in tree.find_all(nodes.Const) if node.value in (_OPEN, _CLOSE)]


def _take_edges(marked: str) -> tuple[str, list[Span]]:
    pieces = _EDGE.split(marked)
    spans, depth, start, position = [], 0, 0, 0
    for piece, edge in zip(pieces[::2], pieces[1::2], strict=False):
        position += len(piece)
        if edge == _OPEN and not depth:
            start = position
        depth += 1 if edge == _OPEN else -1
        if not depth and start < position:
            spans.append((start, position))
    if depth:
        cause = "The chat template leaves a {% generation %} block before its end."
        raise ConversationError(cause, OTHER_TEMPLATE)
    return "".join(pieces[::2]), spans


def _reason(error: Exception) -> str:
    text = _SURROGATE.sub("", " ".join(str(error)[:1000].split()))[:300]
    return text.rstrip(".") or type(error).__name__
