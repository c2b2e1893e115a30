"""A conversation as a model is trained on it: its tokens, and which of them carry the loss."""

import json

from textual.app import ComposeResult
from textual.containers import Vertical

from toktui.engine.base.errors import ToktuiError
from toktui.engine.tokenizer import chat, chatml
from toktui.engine.tokenizer.inspection import TextToken
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.tui.text import failure, muted
from toktui.tui.widgets.controls import TextBox
from toktui.tui.widgets.empty import Empty
from toktui.tui.widgets.token_flow import TokenFlow

_EXAMPLE = """\
[{"role": "user", "content": "How many hours are there in a week?"},
 {"role": "assistant", "content": [
   {"type": "python", "text": "7 * 24"},
   {"type": "python_output", "text": "168"},
   {"type": "text", "text": "There are 168 hours in a week."}]}]"""
_PLAIN_EXAMPLE = """\
[{"role": "user", "content": "How many hours are there in a week?"},
 {"role": "assistant", "content": "There are 168 hours in a week."}]"""
_NO_LAYOUT = (
    "It has no special tokens to mark a conversation's turns, which a base model does not need. "
    "To add them, train with --chat-template chatml, or with nanochat's specials."
)
_OWN_LAYOUT = (
    "Its chat template is a program, and toktui never runs one. "
    "The hf and model exports keep it, for transformers' apply_chat_template."
)


class ChatView(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self.editor = TextBox(_EXAMPLE, title="Conversation, as JSON", id="conversation")
        self.flow = TokenFlow(line_ends=(b"\n", b"_end|>"), id="mask")
        self.flow.border_title = "Loss mask: the model learns to write the marked tokens"
        self._vocabulary: Vocabulary | None = None
        self._show_ids = False
        self._empty = Empty()
        self.can_render = True

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self.editor
        yield self.flow

    def show(self, vocabulary: Vocabulary, *, show_ids: bool) -> None:
        self._vocabulary, self._show_ids = vocabulary, show_ids
        template = vocabulary.chat_template
        is_chatml = template == chatml.TEMPLATE
        is_nanochat = template in (None, chat.TEMPLATE) and chat.can_chat(vocabulary)
        self.can_render = is_chatml or is_nanochat
        self.editor.display = self.flow.display = self.can_render
        self._empty.display = not self.can_render
        self._empty.say("No conversation to show", muted(_OWN_LAYOUT if template else _NO_LAYOUT))
        if self.editor.text in (_EXAMPLE, _PLAIN_EXAMPLE):  # ChatML has no turns for tools
            self.editor.text = _PLAIN_EXAMPLE if is_chatml else _EXAMPLE
        self._render_conversation()

    def on_text_area_changed(self, event: TextBox.Changed) -> None:
        event.stop()
        self._render_conversation()

    def _render_conversation(self) -> None:
        from toktui.engine.api.rust_tokenizer import RustBPETokenizer

        if not (vocabulary := self._vocabulary) or not self.can_render:
            return
        self.flow.border_subtitle = ""
        try:
            conversation = json.loads(self.editor.text)
            ids, mask = RustBPETokenizer(vocabulary).render_conversation(conversation)
        except ToktuiError as error:
            self.flow.say(failure(error))
        except (ValueError, RecursionError) as error:
            self.flow.say(failure(ToktuiError(f"That is not a conversation yet: {error}.")))
        else:
            pieces = [TextToken(token_id, vocabulary.token_bytes(token_id)) for token_id in ids]
            self.flow.border_subtitle = muted(f"{sum(mask):,} of {len(ids):,} tokens are learned")
            self.flow.show(pieces, show_ids=self._show_ids, mask=mask)
