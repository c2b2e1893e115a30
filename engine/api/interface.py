"""`BaseTokenizer`: the methods that `RustBPETokenizer` and `HuggingFaceTokenizer` share.

They follow the interface of nanochat's tokenizer. nanochat's layout is its fixed way of writing a
conversation, which is used for a tokenizer that has no other chat template.
"""

import operator
import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, SupportsIndex, overload

from toktui.engine import forward_old_names
from toktui.engine.base.context import Notice
from toktui.engine.base.display import visible
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.tokenizer import chat
from toktui.engine.tokenizer.vocabulary import Vocabulary

if TYPE_CHECKING:
    from toktui.engine.chat.encoder import ChatEncoder

Conversation = Sequence[Mapping[str, Any]] | Mapping[str, Any]
Token = str | SupportsIndex
Allowed = Collection[str] | Literal["all"]
PickledRecords = dict[str, Any]
"""What a pickled tokenizer holds: see `pickles.py`."""

# These classes have moved since the second release. Its pickles still use the old names.
forward_old_names("tokenizer.stages", "Fallback", "ModelConfig", exists=True)

_NO_SPECIALS = frozenset[str]()
_LEARNED, _GIVEN, _ID, _RESET = "\x1b[92m", "\x1b[91m", "\x1b[90m", "\x1b[0m"


class UnknownTokenError(ToktuiError, KeyError):
    """An id or a text is not a token. It is a KeyError, which nanochat's callers expect."""


class BaseTokenizer(ABC):
    chat_template: str | None = None
    _not_pickled: ClassVar[tuple[str, ...]] = ("_specials", "_all_specials", "_chat_encoders")
    """The attributes that a pickle leaves out, because unpickling rebuilds them."""

    def __init__(self, specials: Vocabulary, bos_token: str | None) -> None:
        """Take the special tokens, their roles and the chat template from `specials`."""
        self._specials, self.chat_template = specials, specials.chat_template
        self.bos_token_id = (
            self.encode_special(bos_token) if bos_token else self._specials.find_special("bos")
        )

    @abstractmethod
    def get_vocab_size(self) -> int:
        """The highest id plus one."""

    @abstractmethod
    def decode(self, ids: Iterable[SupportsIndex]) -> str:
        """The text of the ids. Special tokens are included; a partial character is U+FFFD."""

    @abstractmethod
    def decode_single_token_bytes(self, token_id: SupportsIndex) -> bytes: ...

    @abstractmethod
    def _encode_text(self, text: str, allowed: frozenset[str]) -> list[int]: ...

    @abstractmethod
    def _encode_texts(
        self, texts: Sequence[str], allowed: frozenset[str], threads: int
    ) -> list[list[int]]: ...

    @abstractmethod
    def _ordinary_id(self, text: str) -> int | None: ...

    @property
    def vocab_size(self) -> int:
        return self.get_vocab_size()

    def __len__(self) -> int:
        return self.get_vocab_size()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.get_vocab_size():,} ids>"

    def __reduce__(self) -> tuple[Any, ...]:
        from toktui.engine.api import pickles  # it imports the subclasses of this class

        return *pickles.reduce(self), self._pickled_attributes(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_loaded" in state or "_engine" in state:  # only earlier releases pickled these
            from toktui.engine.api import old_pickles, pickles

            pickles.fill(self, old_pickles.records_of(state))
        vars(self).update(self._pickled_attributes(state))

    def _pickled_attributes(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """Choose the attributes to pickle as they are, such as those that a user has set."""
        return {name: value for name, value in attributes.items() if name not in self._not_pickled}

    def get_special_tokens(self) -> set[str]:
        return set(self._specials.specials)

    def get_bos_token_id(self) -> int:
        return self._special_id("bos") if self.bos_token_id is None else self.bos_token_id

    def id_to_token(self, id: SupportsIndex) -> str:
        return self.decode_single_token_bytes(id).decode(errors="replace")

    def encode_special(self, text: str) -> int:
        """The id of the token with this text. Special tokens also have short names, as `"eos"`."""
        if not isinstance(text, str):
            raise UsageError(f"{text!r:.60} is not the text of a token.", "Give a string.")
        # "bos" and "eos" may also be ordinary tokens, but a caller of this means the special ones.
        is_special = text in ("bos", "eos") or self._specials.find_special(text) is not None
        rank = None if is_special else self._ordinary_id(text)
        return self._special_id(text) if rank is None else rank

    @overload
    def encode(
        self,
        text: str,
        prepend: Token | None = ...,
        append: Token | None = ...,
        num_threads: int = ...,
        *,
        allowed_special: Allowed = ...,
    ) -> list[int]: ...
    @overload
    def encode(
        self,
        text: list[str] | tuple[str, ...],
        prepend: Token | None = ...,
        append: Token | None = ...,
        num_threads: int = ...,
        *,
        allowed_special: Allowed = ...,
    ) -> list[list[int]]: ...
    def encode(
        self,
        text: str | list[str] | tuple[str, ...],
        prepend: Token | None = None,
        append: Token | None = None,
        num_threads: int = 8,
        *,
        allowed_special: Allowed = (),
    ) -> list[int] | list[list[int]]:
        """The ids of a text, or of each text in a list.

        `prepend` and `append` take an id or a token. Text that spells a special token stays text
        unless that token is in `allowed_special`.
        """
        # This shortcut saves calls, which take much of the time for a short text.
        if isinstance(text, str) and prepend is append is None:
            allowed = self._allowed(allowed_special) if allowed_special else _NO_SPECIALS
            return self._encode_text(text, allowed)
        texts = [text] if isinstance(text, str) else text
        if not isinstance(texts, list | tuple) or not all(isinstance(each, str) for each in texts):
            raise UsageError(f"Cannot encode {text!r:.60}.", "Give a string or a list of strings.")
        before, after = self._ids_of(prepend), self._ids_of(append)
        rows = self._encode_texts(texts, self._allowed(allowed_special), max(num_threads or 0, 0))
        for row in rows if before or after else ():
            row[:0] = before
            row += after
        return rows[0] if isinstance(text, str) else rows

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.encode(*arguments, **keywords)

    def render_conversation(
        self,
        conversation: Conversation,
        max_tokens: int | Literal["default"] | None = "default",
        tools: Sequence[Mapping[str, Any]] | None = None,
    ) -> tuple[list[int], list[int]]:
        """Encode a conversation. Return its ids, and a mask that is 1 for each id to train on.

        Only the first `max_tokens` are kept. By default that is all of them, except in nanochat's
        layout, which keeps 2,048 and warns when it cuts.
        """
        from toktui.engine.chat import encoder  # it is slow to import

        row = encoder.as_row(conversation, tools)
        if encoder.is_nanochats(self.chat_template):
            return self._as_nanochat(row, max_tokens, warns=max_tokens == "default")
        ids, mask = self._by_template(row, prompt=False)
        limit = None if max_tokens == "default" else max_tokens
        return ids[:limit], mask[:limit]

    def render_for_completion(
        self,
        conversation: Conversation,
        max_tokens: int | Literal["default"] | None = "default",
        tools: Sequence[Mapping[str, Any]] | None = None,
    ) -> list[int]:
        """Encode a conversation as a prompt for the assistant's next answer.

        If the last message is the assistant's, it is dropped first.

        A prompt of more than `max_tokens` is an error, except in nanochat's layout, where it is cut
        with a warning.
        """
        from toktui.engine.chat import conversations, encoder

        given = conversations.parse_json(encoder.as_row(conversation, tools))
        messages, tools, variables = conversations.read_conversation(given)
        if len(messages) > 1 and messages[-1]["role"] == "assistant":
            messages.pop()
        row = encoder.as_row({"messages": messages, "chat_template_kwargs": variables}, tools)
        if encoder.is_nanochats(self.chat_template):
            ids, _ = self._as_nanochat(row, max_tokens, warns=True)
            return [*ids, self._special_id(chat.PROMPT.text)]
        ids, _ = self._by_template(row, prompt=True)
        if max_tokens != "default" and max_tokens is not None and len(ids) > max_tokens:
            cause = f"The prompt has {len(ids):,} tokens, and cut to {max_tokens:,} it has no end."
            raise UsageError(cause, "Drop its first messages, or raise max_tokens.", "max_tokens")
        return ids

    def visualize_tokenization(
        self, ids: Sequence[int], mask: Sequence[int], with_token_id: bool = False
    ) -> str:
        """The tokens for a terminal: green where the mask is 1, red where it is 0."""
        items = []
        for rank, learned in zip(ids, mask, strict=True):
            text = visible(self.id_to_token(rank), multiline=True)
            items.append(f"{_LEARNED if learned else _GIVEN}{text}{_RESET}")
            if with_token_id:
                items.append(f"{_ID}({rank}){_RESET}")
        return "|".join(items)

    def _as_nanochat(
        self, row: str, max_tokens: int | Literal["default"] | None, *, warns: bool
    ) -> tuple[list[int], list[int]]:
        from toktui.engine.chat import conversations, nanochat

        conversation = conversations.read_conversation(conversations.parse_json(row))
        bos = self.get_bos_token_id()
        ids, mask = nanochat.encode(conversation, bos, self.encode, self._special_id)
        limit = nanochat.DEFAULT_MAX_TOKENS if max_tokens == "default" else max_tokens
        if warns and limit is not None and len(ids) > limit:
            warn(f"A conversation was cut to {limit:,} tokens. Pass max_tokens=None to keep all.")
        return ids[:limit], mask[:limit]

    def _by_template(self, row: str, *, prompt: bool) -> tuple[list[int], list[int]]:
        from toktui.engine.chat.request import LOSSES, NOTES

        if self.chat_template not in self._chat_encoders:  # a user may have set another template
            self._chat_encoders[self.chat_template] = self._make_chat_encoder()
        encoded = self._chat_encoders[self.chat_template].encode(row, prompt=prompt)
        for note in encoded.notes:
            if note in LOSSES:
                warn(f"A conversation {NOTES[note]}.")
        return encoded.id_list(), list(encoded.mask)

    @cached_property
    def _chat_encoders(self) -> "dict[str | None, ChatEncoder]":
        return {}

    def _make_chat_encoder(self) -> "ChatEncoder":
        from toktui.engine.chat.encoder import ChatEncoder

        return ChatEncoder(replace(self._specials, chat_template=self.chat_template))

    def _special_id(self, name: str) -> int:
        try:
            return self._specials.special_id(name)
        except ToktuiError as error:
            raise UnknownTokenError(error.cause, error.remedy) from None

    def _ids_of(self, token: Token | None) -> list[int]:
        if token is None:
            return []
        if isinstance(token, str):
            return [self.get_bos_token_id() if token == "bos" else self.encode_special(token)]
        self.decode_single_token_bytes(token)  # raises for an id that is not in use
        return [operator.index(token)]

    def _allowed(self, names: Allowed) -> frozenset[str]:
        """The special tokens that these names stand for."""
        if not names:
            return _NO_SPECIALS
        if names == "all":
            return self._all_specials
        ids = {self._special_id(name) for name in ([names] if isinstance(names, str) else names)}
        return frozenset(text for text, rank in self._specials.specials.items() if rank in ids)

    @cached_property
    def _all_specials(self) -> frozenset[str]:
        return frozenset(self._specials.specials)


def plain_ids(ids: Iterable[SupportsIndex]) -> list[int]:
    """Convert a list, an array or a tensor of ids to a list of ints."""
    if type(ids) is list:
        return ids
    return ids.tolist() if hasattr(ids, "tolist") else [operator.index(rank) for rank in ids]


def without_surrogates(text: str) -> str:
    """Replace a surrogate pair by its character and a lone one by U+FFFD, as tiktoken does."""
    if text.isascii():
        return text
    try:
        text.encode()  # several times faster than the repair
    except UnicodeEncodeError:
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text


def training_texts(texts: Iterable[str]) -> Iterator[str]:
    """Check the texts to train on, and replace lone surrogates, which would end a long training.

    A single string is refused, because it would be read as one text for each character.
    """
    if isinstance(texts, str):
        cause = "A single string would be read as one document for each character."
        raise UsageError(cause, "Give a list or an iterator of strings.")
    return map(_training_text, texts)


def _training_text(text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(f"a text to train on must be a string, not {type(text).__name__}")
    return without_surrogates(text)


def unknown_id(ids: Iterable[int], is_known: Callable[[int], bool]) -> UnknownTokenError:
    culprit = next(rank for rank in ids if not is_known(rank))
    return UnknownTokenError(f"Unknown token id: the tokenizer has no token with the id {culprit}.")


def warn(text: str) -> None:
    """Issue a Python warning that points at the caller's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("toktui."):
        frame, level = frame.f_back, level + 1
    warnings.warn(visible(text), stacklevel=level)


def warn_of(notices: Iterable[Notice]) -> None:
    for notice in notices:
        if notice.level == "warning":
            warn(notice.text)
