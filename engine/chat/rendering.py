"""Renders a conversation as text, and finds the spans of it that a model is trained on.

Those are called the learned spans. To trace a conversation is to render it again with markers
around its texts, which shows where the template puts each: see `tracing.py`.
"""

from bisect import bisect_right
from collections.abc import Callable
from datetime import datetime
from itertools import accumulate, chain
from typing import NamedTuple

from toktui.engine.chat.conversations import (
    KNOWN_ROLES,
    Conversation,
    ConversationError,
    parse_json,
    read_conversation,
)
from toktui.engine.chat.dialect import Dialect
from toktui.engine.chat.jinja import Span, Template, UnusableTemplateError
from toktui.engine.chat.losses import Losses
from toktui.engine.chat.markers import Escaper, spelled_out, tokens_of_turns
from toktui.engine.chat.request import Note, Refusal, Rendered, Request, Setup
from toktui.engine.chat.tracing import Trace
from toktui.engine.chat.turns import Turns, uncertain

_MOST_FRAMES = 1024
# For a row of n characters, the rendered text may have at most 100,000 + 50 * n characters.
_LONGEST_TEXT = 100_000, 50


class Renderer:
    """Renders rows with a tokenizer's templates, with no limit on time or memory."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._layouts: dict[str, _Layout] = {}

    def render(
        self, row: str, request: Request, expect: Callable[[int], object] = id
    ) -> Rendered | Refusal:
        """Render one row of JSON, or return the reason why it is refused.

        `expect` is called with the number of messages before the template runs.
        """
        try:
            conversation = read_conversation(parse_json(row), request.column)
            expect(len(conversation.messages))
            source = (conversation.tools and self._setup.tool_template) or self._setup.template
            if source not in self._layouts:
                self._layouts[source] = _Layout(source, self._setup)
            rendered = self._layouts[source].render(conversation, prompt=request.prompt)
        except (ConversationError, UnusableTemplateError) as error:
            return Refusal(error.cause, error.remedy, isinstance(error, UnusableTemplateError))
        except RecursionError:
            return Refusal("The conversation is nested too deeply.", "")
        if len(rendered.text) > _LONGEST_TEXT[0] + _LONGEST_TEXT[1] * len(row):
            cause = f"The chat template writes {len(rendered.text):,} characters for {len(row):,}."
            return Refusal(cause, "Use another template.", is_of_template=True)
        return rendered


class _Frame(NamedTuple):
    """The fixed text that a template writes around text-only messages, for one sequence of roles.

    If a rendered conversation equals its messages' contents put into this frame, then the template
    dropped nothing, and the frame gives the learned spans. So few conversations have to be traced.
    """

    order: list[int]
    """The indices of the messages, in the order in which the template writes them."""
    between: list[str]
    """The template's text before each message, and then its text after the last."""
    edges: list[tuple[int, int]]
    """The place of each start and end of a learned span, as two counts.

    They are the number of messages' contents before it, and the number of other characters.
    """
    notes: list[Note]

    def spans(self, contents: list[str], text: str) -> list[Span] | None:
        """The spans of `text` that are learned, or None if `text` does not fit this frame.

        It fits if it is the frame around `contents`, either all trimmed or all unchanged.
        """
        given = [contents[index] for index in self.order]
        for written in (given, [content.strip() for content in given]):
            if text == "".join(chain(*zip(self.between, [*written, ""], strict=True))):
                before = [0, *accumulate(map(len, written))]
                places = [before[count] + other for count, other in self.edges]
                return list(zip(places[::2], places[1::2], strict=True))
        return None


class _Layout:
    """Renders conversations with one template, and caches what it finds out about the template."""

    def __init__(self, source: str, setup: Setup) -> None:
        variables = {f"{role}_token": text for role, text in setup.roles.items()}
        self._template = template = Template(source, variables)
        tokens = {*setup.specials, *setup.added}
        roles = {setup.roles.get(role, "") for role in ("bos", "eos", "pad")} & tokens
        self._escaper = Escaper(setup.specials, roles | tokens_of_turns(template, tokens))
        self._dialect, self._losses = Dialect(template), Losses()
        self._turns = Turns(template, self._dialect, tokens, setup.roles.get("eos"))
        self._frames: dict[tuple[str, ...], _Frame | None] = {}

    def render(self, conversation: Conversation, *, prompt: bool) -> Rendered:
        self._template.now = datetime.now()
        conversation, was_parsed = self._dialect.adapt(conversation)
        conversation, escape = self._escaper.escape(conversation)
        text, spans = self._template.render(conversation, prompt=prompt)
        contents = None if prompt else _plain_contents(conversation)
        frame = self._frame(conversation) if contents else None
        if contents and frame and (framed := frame.spans(contents, text)) is not None:
            spans, notes = spans if self._template.is_tagged else framed, list(frame.notes)
        else:
            spans, notes = self._trace(conversation, text, spans, prompt=prompt)
        if was_parsed:
            notes.append("parsed")
        if escape:
            notes.append("spelled")
            text, spans = _with_escapes_restored(text, spans, escape)
        return Rendered(text, spans, escape, notes)

    def _trace(
        self, conversation: Conversation, text: str, spans: list[Span], *, prompt: bool
    ) -> tuple[list[Span], list[Note]]:
        """Check that the template lost nothing, and return the learned spans and any notes.

        `spans` are those that the template's `generation` tag marked.
        """
        if not (prompt or self._template.is_tagged):
            self._turns.check()
        trace = Trace(self._template, conversation, prompt=prompt)
        notes: list[Note] = sorted(self._losses.check(trace))
        if prompt:
            return [], notes
        if any(message["role"] not in KNOWN_ROLES for message in conversation.messages):
            notes.append("role")
        unlearned = {i for i, each in enumerate(conversation.messages) if each.get("weight") == 0}
        if (unlearned or not self._template.is_tagged) and not trace.matches(text):
            raise uncertain("what the template writes around a message depends on its text")
        if not self._template.is_tagged:
            spans, is_ended = self._turns.spans(trace)
            if not is_ended:
                notes.append("unended")
        if unlearned:
            spans = _without_messages(spans, unlearned, trace)
        return spans, notes

    def _frame(self, conversation: Conversation) -> _Frame | None:
        roles = tuple(message["role"] for message in conversation.messages)
        if roles not in self._frames:
            if len(self._frames) >= _MOST_FRAMES:
                self._frames.clear()
            self._frames[roles] = self._find_frame(roles)
        return self._frames[roles]

    def _find_frame(self, roles: tuple[str, ...]) -> _Frame | None:
        contents = [f"vqx{index}xqv" for index in range(len(roles))]
        messages = [{"role": r, "content": c} for r, c in zip(roles, contents, strict=True)]
        stand_in = Conversation(messages, None, {})
        try:
            text, spans = self._template.render(stand_in)
            spans, notes = self._trace(stand_in, text, spans, prompt=False)
        except ConversationError:
            return None  # the conversation's own trace will give the reason
        places = sorted((text.find(content), index) for index, content in enumerate(contents))
        if places[0][0] < 0:
            return None
        order, starts = [index for _, index in places], [start for start, _ in places]
        ends = [start + len(contents[index]) for start, index in places]
        between = [text[a:b] for a, b in zip([0, *ends], [*starts, len(text)], strict=True)]
        before = [0, *accumulate(len(contents[index]) for index in order)]
        counts = [(edge, bisect_right(ends, edge)) for edge in chain(*spans)]
        return _Frame(order, between, [(n, edge - before[n]) for edge, n in counts], notes)


def _plain_contents(conversation: Conversation) -> list[str] | None:
    """The messages' texts, if the conversation has nothing else that a template might heed."""
    if conversation.tools or conversation.variables:
        return None
    contents = []
    for message in conversation.messages:
        content = message.get("content")
        if len(message) != 2 or type(content) is not str:
            return None
        # An answer that begins with `<think>` may repeat the end of its prompt.
        if message["role"] == "assistant" and content.lstrip()[:1] in ("<", "["):
            return None
        contents.append(content)
    return contents


def _without_messages(spans: list[Span], messages: set[int], trace: Trace) -> list[Span]:
    """The spans that hold no text of these messages."""
    places = [(trace.without_anchors(a.end), trace.message_of(a)) for a in trace.anchors.values()]
    kept = []
    for start, end in spans:
        owners = {message for place, message in places if start <= place <= end}
        if not owners or (owners & messages and owners - messages):
            raise uncertain('the template does not keep a message with "weight": 0 apart')
        if not owners & messages:
            kept.append((start, end))
    return kept


def _with_escapes_restored(text: str, spans: list[Span], escape: str) -> tuple[str, list[Span]]:
    spelled = spelled_out(escape)
    saved = len(spelled) - 1
    spans = [
        (start - saved * text.count(spelled, 0, start), end - saved * text.count(spelled, 0, end))
        for start, end in spans
    ]
    return text.replace(spelled, escape), spans
