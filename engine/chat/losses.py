"""Detects text that a chat template leaves out of a conversation.

That is an error, unless the template does it on purpose, as when it drops old reasoning. A piece is
one string of the conversation, and its anchors are the markers that `tracing.py` puts at its two
ends.
"""

import re
from typing import Literal

from toktui.engine.chat.conversations import ConversationError
from toktui.engine.chat.jinja import OTHER_TEMPLATE
from toktui.engine.chat.markers import TAG
from toktui.engine.chat.tracing import Piece, Trace, anchor

Loss = Literal["reasoning", "shortened"]

_REASONING_TAG = re.compile(r"think|thought|reason|channel", re.IGNORECASE)


class Losses:
    """Checks conversations for text that one template leaves out."""

    def __init__(self) -> None:
        self._written_when_last: set[tuple[str, bool]] = set()

    def check(self, trace: Trace) -> set[Loss]:
        """Return what the template dropped on purpose. Other losses raise ConversationError."""
        losses: set[Loss] = set()
        for number, piece in enumerate(trace.pieces):
            start, end = trace.anchors.get(2 * number), trace.anchors.get(2 * number + 1)
            if start and end:
                written = trace.text[start.end : end.start]
                if len(written) < len(piece.text) and _letters(written) < _letters(piece.text):
                    losses.add("reasoning" if _has_reasoning(trace, piece) else "shortened")
            elif (end and _has_reasoning(trace, piece)) or self._is_only_for_last(trace, number):
                losses.add("reasoning")
            else:
                lost = _describe(trace, piece, is_partly_written=bool(start or end))
                raise ConversationError(
                    f"The chat template does not write {lost}.",
                    f"Take that out of the data. {OTHER_TEMPLATE}",
                )
        return losses

    def _is_only_for_last(self, trace: Trace, number: int) -> bool:
        """Whether the template writes the piece if its message ends the conversation.

        Reasoning models keep their thoughts only until they have answered.
        """
        piece, messages = trace.pieces[number], trace.conversation.messages
        if not 0 <= piece.message < len(messages) - 1 or piece.kind == "tool call":
            return False
        message = messages[piece.message]
        kind = piece.kind, "tool_calls" in message
        if message["role"] != "assistant" or kind == ("content", False):
            return False
        if kind not in self._written_when_last:
            if anchor(2 * number + 1) not in trace.until(piece.message + 1):
                return False
            self._written_when_last.add(kind)
        return True


def _letters(text: str) -> int:
    return len("".join(text.split()))


def _has_reasoning(trace: Trace, piece: Piece) -> bool:
    """Whether the piece is an assistant's text with reasoning in it, as in `<think>...</think>`."""
    is_answer = piece.message >= 0 and _role(trace, piece) == "assistant"
    return is_answer and any(map(_REASONING_TAG.search, re.findall(TAG, piece.text)))


def _role(trace: Trace, piece: Piece) -> str:
    return str(trace.conversation.messages[piece.message]["role"])


def _describe(trace: Trace, piece: Piece, *, is_partly_written: bool) -> str:
    if piece.kind == "tools":
        return f"the tool {piece.text!r:.40}"
    what = "all of the" if is_partly_written else "a" if piece.kind == "tool call" else "the"
    return f"{what} {piece.kind} of message {piece.message + 1} ({_role(trace, piece):.20})"
