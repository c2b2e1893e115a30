"""Finds the spans to train on (the learned spans), for a template without a `generation` tag.

An assistant's turn is learned from the end of its generation prompt through the token that ends the
turn. The start is found by rendering the earlier messages with a generation prompt, and the end by
rendering the conversation with this turn as its last.

These renderings may begin differently from that of the whole conversation, since templates drop old
reasoning or move the system message. So only the text beside an anchor is compared. Anchors are the
numbered strings that `tracing.py` puts at both ends of each message's text. A marker is a token or
tag such as `<|im_end|>`.
"""

import re
from collections.abc import Collection
from functools import cached_property
from itertools import groupby, takewhile
from typing import NamedTuple

from toktui.engine.chat.conversations import Conversation, ConversationError
from toktui.engine.chat.dialect import Dialect
from toktui.engine.chat.jinja import Span, Template, UnusableTemplateError
from toktui.engine.chat.markers import TAG, any_of
from toktui.engine.chat.tracing import Anchor, Trace, anchor

_ADD_THE_TAG = (
    "Put {% generation %} and {% endgeneration %} around what the assistant writes, in a copy of "
    "the template, and give that as --chat-template."
)
_OPENS_REASONING = re.compile(r"think|thought|reason|channel", re.IGNORECASE)
_ENDS_A_TURN = re.compile(r"end|eo[stm]|stop|return|</|turn\|>", re.IGNORECASE)
_MOST_REMEMBERED = 4096


def uncertain(reason: str) -> ConversationError:
    return ConversationError(f"The mask cannot be derived with certainty: {reason}.", _ADD_THE_TAG)


class _Habits(NamedTuple):
    """What a template writes around the assistant's turn in a simple conversation of text."""

    opener: str
    """What the generation prompt adds."""
    trailer: str
    """What follows the token that ends the last turn, such as a line end."""
    is_ended_by_next: bool
    """Whether no token closes a turn, so that a model stops by opening the next one, as in GLM."""


class Turns:
    """Finds where the assistant's turns start and end in the text that one template writes."""

    def __init__(
        self, template: Template, dialect: Dialect, tokens: Collection[str], eos: str | None
    ) -> None:
        """`tokens` are the tokenizer's added tokens."""
        self._template, self._dialect, self._eos = template, dialect, eos
        markers = any_of(token for token in tokens if token.strip() and not token.isalnum())
        self._marker = re.compile(f"{markers}|{TAG}")
        self._unit = re.compile(rf"{markers}|{TAG}|\w+|.", re.DOTALL)
        # Caches of where a turn starts or ends in the text between two messages, which often
        # recurs.
        self._starts: dict[tuple[str, str, str], int] = {}
        self._ends: dict[tuple[str, bool, str], int] = {}

    def check(self) -> None:
        """Raise if the template's turns cannot be found even in a simple conversation of text."""
        _ = self._habits

    def spans(self, trace: Trace) -> tuple[list[Span], bool]:
        """The learned spans of the text without anchors, and whether a marker ends each."""
        messages, found = trace.conversation.messages, list(trace.anchors.values())
        groups = [(index, list(own)) for index, own in groupby(found, trace.message_of)]
        answers = [i for i, message in enumerate(messages) if message["role"] == "assistant"]
        if [i for i, _ in groups if i >= 0 and messages[i]["role"] == "assistant"] != answers:
            raise uncertain("the template does not write each assistant's message in one piece")
        if len(self._starts) + len(self._ends) > _MOST_REMEMBERED:
            self._starts, self._ends = {}, {}
        spans: list[Span] = []
        is_ended, done = True, 0
        for place, (index, own) in enumerate(groups):
            if index < 0 or messages[index]["role"] != "assistant":
                continue
            before = groups[place - 1][1][-1] if place else None
            limit = groups[place + 1][1][0].start if place + 1 < len(groups) else len(trace.text)
            start = self._start(trace, index, before, own[0])
            end = self._end(trace, index, own[-1], limit)
            if start < done:
                raise uncertain(f"the turn of message {index + 1} overlaps the one before")
            spans.append((trace.without_anchors(start), trace.without_anchors(done := end)))
            closing = self._unit.findall(trace.text, own[-1].end, end)
            is_ended &= bool(closing and self._marker.fullmatch(closing[-1]))
        return spans, is_ended

    def _start(self, trace: Trace, index: int, before: Anchor | None, first: Anchor) -> int:
        if before is None:  # few templates can render no messages at all
            opener = self._habits.opener
            if not opener or (at := trace.text.rfind(opener, 0, first.start)) < 0:
                raise uncertain("nothing prompts the assistant's first message")
            return at + len(opener)
        gap = trace.text[before.end : first.start]
        key = gap, trace.conversation.messages[index - 1]["role"], _settings(trace)
        if key not in self._starts:
            prompt = _after(trace.until(index, prompt=True), before.number)
            shared = self._shared(prompt or "", gap)
            if prompt is None or not self._is_only_reasoning(prompt[len(shared) :]):
                raise uncertain(f"message {index + 1} does not follow the prompt for it")
            self._starts[key] = self._given_length(prompt, shared, gap)
        return before.end + self._starts[key]

    def _given_length(self, prompt: str, shared: str, gap: str) -> int:
        """How many characters at the start of `gap` belong to the prompt, and are not learned.

        `gap` is what the template writes before a turn's first text.
        """
        header, opener = self._without_reasoning(shared), self._habits.opener
        if shared != prompt:  # the prompt opens the reasoning in a way that this turn does not
            return len(header)
        if header != shared and shared[-1].isspace():  # the line ends after `<think>` are one token
            return len(gap) - len(gap[len(shared) :].lstrip("\n"))
        is_opened_again = opener.strip() and gap.startswith(opener, len(shared))
        return len(shared) + (len(opener) if is_opened_again else 0)

    def _without_reasoning(self, prompt: str) -> str:
        """Remove the reasoning markers at the end of a prompt, such as `<think></think>`."""
        units = self._unit.findall(prompt)
        last = list(takewhile(self._is_only_reasoning, reversed(units)))
        return prompt.removesuffix("".join(reversed(last)).lstrip())

    def _end(self, trace: Trace, index: int, last: Anchor, limit: int) -> int:
        gap = trace.text[last.end : limit]
        key = gap, limit == len(trace.text), _settings(trace)
        if key not in self._ends:
            closing = _after(trace.until(index + 1), last.number)
            length = None if closing is None else self._closing_length(closing, gap)
            if length is None:
                raise uncertain(f"message {index + 1} ends otherwise when others follow it")
            self._ends[key] = length
        return last.end + self._ends[key]

    def _closing_length(self, when_last: str, gap: str) -> int | None:
        """How much of `gap`, which follows a turn's last text, still belongs to the turn."""
        if gap == when_last and self._eos and gap.rstrip().endswith(self._eos):
            return len(gap.rstrip())  # Phi's last turn has eos too, at which generation stops
        closing = when_last.removesuffix(self._habits.trailer).rstrip()
        shared = self._shared(closing, gap)
        following = self._marker.match(gap, len(gap) - len(gap[len(shared) :].lstrip()))
        if shared == closing:
            return following.end() if following and self._habits.is_ended_by_next else len(shared)
        # gpt-oss ends the last turn with <|return|>, and the others with <|end|>.
        is_replaced = self._marker.fullmatch(closing[len(shared) :].strip()) and following
        return (
            following.end() if following and is_replaced and self._ends_turn(following[0]) else None
        )

    @cached_property
    def _habits(self) -> _Habits:
        messages = [{"role": role, "content": "x"} for role in ("user", "assistant") * 2]
        exchange = self._dialect.adapt(Conversation(messages, None, {}))[0]
        try:
            trace = Trace(self._template, exchange, prompt=False)
            texts = trace.until(1), trace.until(1, prompt=True), trace.until(2)
        except ConversationError:  # it may take only a single exchange, or need a system message
            try:
                system = {"role": "system", "content": ""}
                exchange = exchange._replace(messages=[system, *exchange.messages])
                trace = Trace(self._template, exchange, prompt=False)
                texts = trace.until(2), trace.until(2, prompt=True), trace.until(3)
            except ConversationError as error:
                raise UnusableTemplateError(error.cause, "It must take a plain exchange.") from None
        unprompted, prompted, when_last = map(_after, texts, (1, 1, 3))
        if unprompted is None or prompted is None or when_last is None or len(trace.anchors) < 8:
            cause = "The chat template does not write the messages of a plain exchange."
            raise UnusableTemplateError(cause, "Use another template.")
        before, after = (
            trace.text[trace.anchors[n].end : trace.anchors[n + 1].start] for n in (1, 3)
        )
        header = before[len(self._shared(prompted, before)) :]
        if prompted == unprompted and not self._is_only_reasoning(header):
            doubt = uncertain("the template has no generation prompt to show where a turn begins")
            raise UnusableTemplateError(doubt.cause, doubt.remedy)
        opened = self._without_reasoning(self._shared(prompted, before))
        opener = opened[len(self._shared(unprompted, prompted)) :]
        markers = list(self._marker.finditer(self._shared(when_last, after)))
        enders = [each for each in markers if each[0] == self._eos][:1]
        enders = enders or [each for each in markers if self._ends_turn(each[0])] or markers[:1]
        trailer = when_last[enders[-1].end() :] if enders else ""
        return _Habits(opener, trailer, is_ended_by_next=not when_last.strip())

    def _ends_turn(self, marker: str) -> bool:
        return marker == self._eos or _ENDS_A_TURN.search(marker) is not None

    def _shared(self, first: str, second: str) -> str:
        """The text that both begin with. It never ends inside a marker or a word."""
        pairs = zip(self._unit.findall(first), self._unit.findall(second), strict=False)
        return "".join(unit for unit, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

    def _is_only_reasoning(self, text: str) -> bool:
        return all(
            unit.isspace() or _OPENS_REASONING.search(unit) for unit in self._unit.findall(text)
        )


def _settings(trace: Trace) -> str:
    """A key for the tools and variables, such as `enable_thinking`, that may change a prompt."""
    return f"{bool(trace.conversation.tools)} {trace.conversation.variables}"


def _after(text: str, number: int) -> str | None:
    """What follows an anchor, if the text has it."""
    _, found, rest = text.partition(anchor(number))
    return rest if found else None
