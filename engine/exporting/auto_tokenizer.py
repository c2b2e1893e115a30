"""Checks that transformers' `AutoTokenizer` loads an exported folder and gives the right ids.

The format's own check has already shown that the files hold the tokenizer. But for some models,
transformers uses a tokenizer class that builds its own normaliser and pre-tokenizer, and so gives
other ids than the files describe. That is no fault of the export if the same happens to the
original, which is the folder that the tokenizer was read from, or that it was extended or pruned
from. So the original is loaded too, for comparison.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toktui.engine.base.context import Context
from toktui.engine.exporting import transformers_process
from toktui.engine.formats import hf
from toktui.engine.formats.base import MismatchError, Verification
from toktui.engine.formats.checks import first_difference, installed_version
from toktui.engine.formats.hf import classes, processors, settings
from toktui.engine.formats.parsing import read_json
from toktui.engine.tokenizer import chat, chatml
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

TEMPLATE_SECONDS = 10

_CONVERSATION = (
    {"role": "user", "content": "What is 12 + 2024?"},
    {"role": "assistant", "content": "It's 2036."},
    {"role": "user", "content": "Thanks!\nAnd twice that?"},
)


@dataclass(frozen=True)
class _Seen:
    """What transformers made of one folder, as reported by `transformers_child`."""

    tokenizer: dict[str, Any]
    conversation: dict[str, Any]


def verify(
    folder: Path,
    vocabulary: Vocabulary,
    texts: Sequence[str],
    original: Path | None,
    context: Context,
) -> Verification:
    """Try an export in transformers, and raise `MismatchError` if it differs from the tokenizer.

    `original` is the folder of the tokenizer, or of the one that it was extended or pruned from.
    Without transformers, the export still counts as verified by the format's own check.
    """
    untried = "so AutoTokenizer and any chat template were not tried."
    if not installed_version("transformers"):
        return Verification(True, f"transformers is not installed, {untried}")
    try:
        return _Comparison(folder, vocabulary, texts, original, context).verdict()
    except ImportError as error:
        reason = str(error).partition(". ")[0]
        return Verification(True, f"transformers cannot be imported ({reason}), {untried}")


class _Comparison:
    """Compares an export, as transformers loads it, with toktui's tokenizer and the original."""

    def __init__(
        self,
        folder: Path,
        vocabulary: Vocabulary,
        texts: Sequence[str],
        original: Path | None,
        context: Context,
    ) -> None:
        self._folder, self._vocabulary, self._texts = folder, vocabulary, texts
        self._original, self._context = original, context
        self._written = settings.read(folder)
        self._export = self._load(folder, self._written)

    def _load(self, folder: Path, written: settings.TokenizerSettings) -> _Seen:
        request = {
            "folder": str(folder.absolute()),
            "texts": list(self._texts),
            "short_text": "a",
            "roles": classes.ROLES,
            "conversation": _CONVERSATION,
            "template_is_ours": written.chat_template in (chat.TEMPLATE, chatml.TEMPLATE),
            "template_seconds": TEMPLATE_SECONDS,
        }
        return _Seen(*transformers_process.ask(request, self._context))

    def _load_original(self) -> _Seen | None:
        return self._load(self._original, settings.TokenizerSettings()) if self._original else None

    def verdict(self) -> Verification:
        seen = self._export.tokenizer
        who = f"AutoTokenizer (transformers {seen['version']})"
        if "error" in seen:
            if (original := self._load_original()) and "error" in original.tokenizer:
                return Verification(False, f"{who} loads neither it nor its original.")
            raise MismatchError(f"{who} cannot load it ({seen['error']})")
        self._check_roles(who)
        verified, summary = self._compare_ids(who)
        if reason := self._export.conversation.get("error"):
            failure = f"Its chat template did not render a conversation: {reason}."
            return Verification(False, f"{summary} {failure}")
        return Verification(verified, summary)

    def _check_roles(self, who: str) -> None:
        seen, named = self._export.tokenizer, self._vocabulary.named
        for role, text in self._written.roles.items():
            theirs = seen["roles"].get(role), seen["role_ids"][role]
            if text in named and theirs != (text, named[text]):
                raise MismatchError(f"{who} has {theirs} as {role}, not {text, named[text]}")
        if seen["size"] < self._vocabulary.size:
            raise MismatchError(f"{who} counts {seen['size']:,} ids, not {self._vocabulary.size:,}")

    def _compare_ids(self, who: str) -> tuple[bool, str]:
        chat_too = ", and renders a conversation" * ("text" in self._export.conversation)
        difference = next(self._differences(), None)
        original = self._load_original() if difference or not self._vocabulary.lineage else None
        if original and "error" in original.tokenizer:
            original = None
        if not difference:
            if original and self._is_copy_of(original) and not self._is_like(original):
                name = original.tokenizer["class_name"]
                return False, f"{who} gives toktui's ids, but the original's {name} gives others."
            return True, f"{who} gives the same ids, roles and special tokens{chat_too}."
        own_class = f"Its class there, {self._export.tokenizer['class_name']}, {difference}"
        if original and self._is_like(original):
            like = (
                "gives the original's ids"
                if self._is_copy_of(original)
                else "splits it as the base"
            )
            return True, f"{who} {like}{chat_too}. {own_class}."
        if original or classes.is_generic(self._written.values) or not self._is_a_models:
            raise MismatchError(f"{who} {difference}")
        return False, f"{who} loads it. {own_class}. The original is not at hand to compare with."

    @property
    def _is_a_models(self) -> bool:
        """Whether the tokenizer came with a model's settings, or was made from another one."""
        return bool(self._vocabulary.config.settings or self._vocabulary.lineage)

    def _differences(self) -> Iterator[str]:
        """Describe each way in which transformers differs, in words that end a sentence."""
        vocabulary, seen, rendered = (
            self._vocabulary,
            self._export.tokenizer,
            self._export.conversation,
        )
        for text, theirs in zip(self._texts, seen["ids"], strict=True):
            if (ours := vocabulary.encoder.encode(text)) != theirs:
                yield first_difference(ours, theirs, vocabulary)
        processor = read_json(self._folder / hf.TOKENIZER_NAME).get("post_processor")
        if (wrapping := list(map(list, processors.wrapping(processor)))) != seen["wrapping"]:
            yield f"puts {seen['wrapping']} around a text, not {wrapping}"
        if "text" in rendered:
            expected = self._own_rendering() or rendered["text"]
            with suppress(_core.TextError):  # it has a byte without a token
                ours = vocabulary.encoder.allow(list(vocabulary.specials)).encode(expected)
                if ours != rendered["ids"]:
                    yield f"{first_difference(ours, rendered['ids'], vocabulary)} in a conversation"

    def _own_rendering(self) -> str | None:
        """The test conversation as toktui itself renders it, if the chat template is nanochat's.

        toktui renders that template in Python, without Jinja. For any other, this returns None.
        """
        template, vocabulary = self._written.chat_template, self._vocabulary
        if template == chat.TEMPLATE and chat.can_chat(vocabulary):
            bos = vocabulary.token_bytes(vocabulary.special_id("bos")).decode()
            return bos + "".join(span.text for span in (*chat.spans(_CONVERSATION), chat.PROMPT))
        return None

    def _is_copy_of(self, original: _Seen) -> bool:
        size = self._export.tokenizer["size"]
        return not self._vocabulary.lineage and original.tokenizer["size"] == size

    def _is_like(self, original: _Seen) -> bool:
        """Whether transformers treats the export as it treats the original.

        A copy must give the original's ids. An export with other tokens must have the same stages,
        and put the same tokens around a text.
        """
        ours, theirs = self._export, original
        if not self._is_copy_of(original):
            return all(ours.tokenizer[k] == theirs.tokenizer[k] for k in ("stages", "wrapping"))
        # A template may write the time of day, so only equal renderings are compared.
        is_same_text = ours.conversation.get("text") == theirs.conversation.get("text")
        return all(ours.tokenizer[k] == theirs.tokenizer[k] for k in ("ids", "wrapping")) and (
            not is_same_text or ours.conversation == theirs.conversation
        )
