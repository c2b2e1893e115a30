"""A conversation as a model is trained on it: its tokens, and which of them carry the loss."""

import json
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

from textual import work
from textual.app import ComposeResult
from textual.containers import Vertical

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.tokenizer.chat import NANOCHAT_SPECIALS
from toktui.engine.tokenizer.inspection import TextToken
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.tui.jobs import Jobs
from toktui.tui.text import failure, line, muted
from toktui.tui.widgets.controls import TextBox
from toktui.tui.widgets.empty import Empty
from toktui.tui.widgets.token_flow import TokenFlow
from toktui.tui.widgets.working import Working

if TYPE_CHECKING:
    from toktui.engine.chat.encoder import ChatEncoder, ChatIds

_EXAMPLE = """\
[{"role": "user", "content": "How many hours are there in a week?"},
 {"role": "assistant", "content": [
   {"type": "python", "text": "7 * 24"},
   {"type": "python_output", "text": "168"},
   {"type": "text", "text": "There are 168 hours in a week."}]}]"""
_PLAIN_EXAMPLE = """\
[{"role": "user", "content": "How many hours are there in a week?"},
 {"role": "assistant", "content": "There are 168 hours in a week."}]"""
_NANOCHAT_ENDS = [text.encode() for text in NANOCHAT_SPECIALS if text.endswith("_end|>")]
_NO_LAYOUT = (
    "It has no special tokens to mark a conversation's turns, which a base model does not need. "
    "To add them, train with “Chat template” set to chatml, or with nanochat's specials. "
    "To see a chat model's template, press b and add that model."
)


class ChatView(Vertical, Working):
    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs, self._one_at_a_time = jobs, threading.Lock()
        self._encoder: ChatEncoder | None = None
        self.editor = TextBox(_EXAMPLE, title="Conversation, as JSON", id="conversation")
        self.flow = TokenFlow(line_ends=(b"\n", *_NANOCHAT_ENDS), id="mask")
        self._choices: dict[str, Vocabulary] = {}
        self._shown = ""
        self._vocabulary: Vocabulary | None = None
        self._show_ids = False
        self._empty = Empty()
        self.can_render = True

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self.editor
        yield self.flow

    @property
    def has_others(self) -> bool:
        return len(self._choices) > 1

    def show(self, tokenizers: Mapping[str, Vocabulary], *, show_ids: bool) -> None:
        """Offer the tokenizers that can encode a conversation, and show one of them.

        The one in view stays, unless it is gone or the list has a new first tokenizer.
        """
        from toktui.engine.chat.encoder import has_layout  # it is slow to import

        choices = {name: each for name, each in tokenizers.items() if has_layout(each)}
        first = next(iter(choices), None)
        stays = first == next(iter(self._choices), None) and self._shown in choices
        self._choices, self._show_ids, self.can_render = choices, show_ids, bool(choices)
        self.editor.display = self.flow.display = self.can_render
        self._empty.display = not self.can_render
        self._empty.say("No conversation to show", muted(_NO_LAYOUT))
        if first is not None:
            self._turn_to(self._shown if stays else first)

    def show_next(self) -> None:
        names = list(self._choices)
        self._turn_to(names[(names.index(self._shown) + 1) % len(names)])

    def _turn_to(self, name: str) -> None:
        from toktui.engine.chat import encoder

        if (vocabulary := self._choices[name]) is not self._vocabulary:
            self._encoder = None
        self._shown, self._vocabulary = name, vocabulary
        self.flow.border_title = line(f"Loss mask of {name}: a model learns the marked tokens")
        if self.editor.text in (_EXAMPLE, _PLAIN_EXAMPLE):  # only nanochat has parts for Python
            is_nanochat = encoder.is_nanochats(vocabulary.chat_template)
            self.editor.text = _EXAMPLE if is_nanochat else _PLAIN_EXAMPLE
        self._render_conversation()

    def on_text_area_changed(self, event: TextBox.Changed) -> None:
        event.stop()
        self._render_conversation()

    @work(exclusive=True, group="conversation")
    async def _render_conversation(self) -> None:
        """Encode the conversation and draw its tokens.

        The encoding runs on another thread, since a bad template may take seconds to be refused.
        """
        from toktui.engine.chat.encoder import ChatEncoder
        from toktui.engine.chat.request import NOTES

        if not (vocabulary := self._vocabulary) or not self.can_render:
            return None
        row = self.editor.text
        try:
            json.loads(row)
            encoder = self._encoder = self._encoder or ChatEncoder(vocabulary)
        except ToktuiError as error:
            return self._fail(error)
        except (ValueError, RecursionError) as error:
            return self._fail(ToktuiError(f"That is not a conversation yet: {error}."))

        def encode(_: Context) -> "ChatIds":
            with self._one_at_a_time:  # or each key would start a process
                return encoder.encode(row)

        encoded = await self._jobs.fetch(encode)
        if isinstance(encoded, Exception):
            return self._fail(encoded)
        pieces = [TextToken(each, vocabulary.token_bytes(each)) for each in encoded.id_list()]
        facts = [f"{sum(encoded.mask):,} of {len(pieces):,} tokens are learned"]
        facts += (f"it {NOTES[note]}" for note in encoded.notes)
        self.flow.border_subtitle = muted("; ".join(facts))
        return self.flow.show(pieces, show_ids=self._show_ids, mask=encoded.mask)

    def _fail(self, error: Exception) -> None:
        self.flow.border_subtitle = ""
        self.flow.say(failure(error))
