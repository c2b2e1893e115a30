"""Turns conversations into ids and masks, with a tokenizer's template or nanochat's layout.

The mask is 1 for each id that a model is trained on, or "learns". nanochat's layout is its fixed
way of writing a conversation, which needs no template. A row is one conversation as JSON.
"""

import json
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from toktui.engine.base.errors import UsageError
from toktui.engine.chat import nanochat, sandbox
from toktui.engine.chat.conversations import ConversationError, parse_json, read_conversation
from toktui.engine.chat.request import Note, Refusal, Rendered, Reply, Request, Setup
from toktui.engine.chat.template_file import missing_tokens
from toktui.engine.formats.hf import settings
from toktui.engine.tokenizer import chat, chatml
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

if TYPE_CHECKING:
    from toktui.engine.chat.rendering import Renderer

Width = Literal[2, 4]

_ROWS_AT_ONCE = 128
_ID_CODES = {2: "H", 4: "I"}


class ChatIds(NamedTuple):
    """The ids of one conversation, and the mask of those that a model should learn."""

    ids: bytes
    """The ids as little-endian integers."""
    mask: bytes
    """A byte for each id: 1 if it is learned."""
    notes: Sequence[Note] = ()

    def id_list(self) -> list[int]:
        width = len(self.ids) // max(len(self.mask), 1) or 4
        return list(struct.unpack(f"<{len(self.mask)}{_ID_CODES[width]}", self.ids))


def is_nanochats(template: str | None) -> bool:
    return template in (None, chat.TEMPLATE)


def has_layout(vocabulary: Vocabulary) -> bool:
    """Whether the tokenizer has a chat template, or the special tokens for nanochat's layout."""
    return settings.layout_of(vocabulary) is not None


def as_row(conversation: object, tools: Sequence[Any] | None = None) -> str:
    """The JSON of a conversation that was given in Python."""
    if tools is not None:
        row = conversation if isinstance(conversation, Mapping) else {"messages": conversation}
        conversation = {**row, "tools": tools}
    try:
        return json.dumps(conversation, default=_plain, skipkeys=True)
    except (ValueError, RecursionError) as error:
        raise ConversationError(f"The conversation is not plain data: {error}.") from None


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return list(value)
    for method in ("model_dump", "tolist"):  # a message of OpenAI's client, or an array
        if hasattr(value, method):
            return getattr(value, method)()
    return {"type": type(value).__name__}  # harmless under a key that no template reads


class ChatEncoder:
    """Encodes conversations to ids and masks. Any number of threads may share one."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        template: str | None = None,
        encoder: _core.Encoder | None = None,
    ) -> None:
        """If `template` or `encoder` is given, it is used in place of the tokenizer's own."""
        named = {} if template else settings.named_templates(vocabulary)
        source = template or settings.layout_of(vocabulary)
        if source is None:
            raise UsageError(
                "The tokenizer has no chat template, nor nanochat's special tokens.",
                "Give encode a --chat-template, or train with --chat-template chatml.",
                "chat_template",
            )
        if source == chatml.TEMPLATE and (missing := missing_tokens(source, vocabulary.named)):
            raise UsageError(
                f"ChatML needs the token {missing[0]}, which the tokenizer lacks.",
                "Add it with train --extend TOKENIZER --chat-template chatml.",
                "chat_template",
            )
        self._vocabulary, self._encoder = vocabulary, encoder or vocabulary.encoder
        self._is_nanochat = is_nanochats(template or vocabulary.chat_template)
        self._setup = Setup(
            source,
            named.get("tool_use"),
            settings.roles_of(vocabulary) or settings.with_usual_roles(vocabulary),
            tuple(vocabulary.specials),
            tuple(token.text for token in vocabulary.stages.always_matched),
        )
        self._fatal: Refusal | None = None

    def encode(self, row: str, *, prompt: bool = False) -> ChatIds:
        """Encode one row of JSON. With `prompt`, the ids end by opening the assistant's turn."""
        request = Request([row], prompt=prompt)
        is_ours = self._setup.template == chatml.TEMPLATE  # trusted, so it needs no sandbox
        reply = [self._own_renderer.render(row, request)] if is_ours else None
        (result,) = self._encode(request, 4, reply)
        if isinstance(result, Refusal):
            raise ConversationError(result.cause, result.remedy)
        return result

    def encode_rows(
        self, rows: list[str], width: Width, column: str | None = None
    ) -> Iterator[ChatIds | Refusal]:
        """Yield each row's ids, or the reason why it is refused.

        `column` is the key of the messages, if it is an unusual one.
        """
        done = 0
        while done < len(rows):
            results = self._encode(Request(rows[done : done + _ROWS_AT_ONCE], column), width)
            done += len(results)
            yield from results

    def _encode(
        self, request: Request, width: Width, reply: Reply | None = None
    ) -> list[ChatIds | Refusal]:
        if self._is_nanochat:
            return [self._as_nanochat(row, request, width) for row in request.rows]
        if self._fatal:  # a template that loops would take seconds to refuse again
            return [self._fatal]
        reply = reply or sandbox.render(self._setup, request)
        if isinstance(last := reply[-1], Refusal) and last.is_of_template:
            self._fatal = last
        encoded = iter(self._ids([each for each in reply if isinstance(each, Rendered)], width))
        return [each if isinstance(each, Refusal) else next(encoded) for each in reply]

    def _ids(self, rendered: list[Rendered], width: Width) -> list[ChatIds | Refusal]:
        texts = [(each.text, each.learned, each.escape) for each in rendered]
        try:
            pairs = self._with_specials.encode_masked(texts, width)
        except _core.TextError as error:
            if len(rendered) == 1:
                return [_unencodable(error)]
            return [result for each in rendered for result in self._ids([each], width)]
        return [ChatIds(*pair, each.notes) for pair, each in zip(pairs, rendered, strict=True)]

    def _as_nanochat(self, row: str, request: Request, width: Width) -> ChatIds | Refusal:
        vocabulary, notes = self._vocabulary, list[Note]()

        def encode_text(text: str) -> list[int]:
            if not notes and self._any_special.search(text):
                notes.append("spelled")
            return self._encoder.encode(text)

        try:
            conversation = read_conversation(parse_json(row), request.column)
            bos = vocabulary.special_id("bos")
            ids, mask = nanochat.encode(conversation, bos, encode_text, vocabulary.special_id)
        except UsageError as error:
            return Refusal(error.cause, error.remedy)
        except _core.TextError as error:
            return _unencodable(error)
        return ChatIds(struct.pack(f"<{len(ids)}{_ID_CODES[width]}", *ids), bytes(mask), notes)

    @cached_property
    def _any_special(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, self._setup.specials)))

    @cached_property
    def _with_specials(self) -> _core.Encoder:
        return self._encoder.allow(self._setup.specials)

    @cached_property
    def _own_renderer(self) -> "Renderer":
        from toktui.engine.chat.rendering import Renderer  # Jinja is slow to import

        return Renderer(self._setup)


def _unencodable(error: _core.TextError) -> Refusal:
    return Refusal(f"The tokenizer cannot encode it: {str(error).rstrip('.')}.", "")
