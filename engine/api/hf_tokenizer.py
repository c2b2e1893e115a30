"""`HuggingFaceTokenizer`: nanochat's tokenizer interface, on the `tokenizers` library.

A role is the purpose of a special token, such as "bos", "eos" or "pad".
"""

import json
import operator
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, SupportsIndex, cast

from toktui.engine.api.interface import (
    BaseTokenizer,
    plain_ids,
    training_texts,
    unknown_id,
    warn,
    without_surrogates,
)
from toktui.engine.api.saving import replace_files
from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.files import user_path
from toktui.engine.formats import hf, spelling
from toktui.engine.formats.hf import reading, settings
from toktui.engine.formats.parsing import DamagedError, json_fields, read_bytes
from toktui.engine.hub import model_files, models
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.tokenizer.library import Engine, LibraryEncoder, library
from toktui.engine.tokenizer.stages import AddedToken, Stages
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

if TYPE_CHECKING:
    from toktui.engine.chat.encoder import ChatEncoder


class HuggingFaceTokenizer(BaseTokenizer):
    """Wraps a copy of a `tokenizers.Tokenizer`, of version 0.2x or 1.x."""

    _not_pickled = (
        *BaseTokenizer._not_pickled,
        *("_engine", "_settings", "_spellings", "_size", "_is_byte_level"),
    )

    def __init__(self, tokenizer: Any, bos_token: str | None = None) -> None:
        if not isinstance(tokenizer, Engine) and not hasattr(tokenizer, "to_str"):
            cause = f"{tokenizer!r:.60} is not a tokenizers.Tokenizer."
            raise UsageError(cause, "For a name or a folder, use from_pretrained.")
        self._engine = tokenizer if isinstance(tokenizer, Engine) else Engine(tokenizer.to_str())
        self._settings: dict[str, Any] = {}
        """The values of `tokenizer_config.json`, without the default chat template."""
        super().__init__(Vocabulary(Stages(specials=self._engine.specials)), bos_token)
        if (
            bos_token
            and (text := self.id_to_token(self.get_bos_token_id())) in self._specials.named
        ):
            self._specials = replace(self._specials, roles={"bos": text})

    @classmethod
    def from_pretrained(cls, hf_path: str) -> Self:
        """Load the tokenizer of a folder, or of a hub model such as `openai-community/gpt2`."""
        library()
        if Path(hf_path).is_dir():
            return cls.from_directory(hf_path)
        return cls.from_directory(models.fetch_tokenizer(hf_path, Context()))

    @classmethod
    def from_directory(cls, tokenizer_dir: str | os.PathLike[str]) -> Self:
        path = user_path(tokenizer_dir) / hf.TOKENIZER_NAME
        content = read_bytes(path)
        try:
            engine = Engine(content.decode("utf-8-sig"))
        except ToktuiError:
            raise
        except Exception as error:  # tokenizers 0.2x raises a bare Exception
            raise DamagedError(path, f"tokenizers rejects it ({error})") from error
        tokenizer = cls(engine)
        beside = settings.read(path.parent, is_byte_level=tokenizer._is_byte_level)
        added = {str(token["id"]): _without_id(token) for token in beside.added_tokens}
        values = beside.values | ({"added_tokens_decoder": added} if added else {})
        tokenizer._adopt(values, beside.roles, beside.chat_template)
        return tokenizer

    @classmethod
    def train_from_iterator(cls, text_iterator: Iterable[str], vocab_size: int) -> Self:
        """Train with Hugging Face's trainer, nanochat's pattern and its nine special tokens."""
        recipe, tokenizers = Recipe(vocab_size=operator.index(vocab_size)), library()
        if not hasattr(tokenizers, "trainers"):
            raise ToktuiError(
                f"tokenizers {tokenizers.__version__} has no trainer.",
                "Run pip install 'tokenizers<1', or train with RustBPETokenizer.",
            )
        untrained = hf.layout({}, [], regex=recipe.regex)
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(untrained))
        trainer = tokenizers.trainers.BpeTrainer(
            vocab_size=recipe.vocab_size,
            special_tokens=list(recipe.specials),
            initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )
        tokenizer.train_from_iterator(training_texts(text_iterator), trainer)
        if (size := tokenizer.get_vocab_size()) < vocab_size:
            warn(f"Pairs ran out: the tokenizer has {size:,} ids, not {vocab_size:,}.")
        return cls(tokenizer)

    def _adopt(self, values: dict[str, Any], roles: dict[str, str], template: str | None) -> None:
        """Set the settings, roles and chat template that were read beside `tokenizer.json`."""
        self._settings = values
        super().__init__(replace(self._specials, roles=roles, chat_template=template), None)

    @property
    def tokenizer(self) -> Any:
        """The `tokenizers.Tokenizer` that this object wraps."""
        return self._engine.tokenizer

    def get_vocab_size(self) -> int:
        return self._size

    def decode(self, ids: Iterable[SupportsIndex]) -> str:
        ids = plain_ids(ids)
        if not self._spellings.keys() >= set(ids):  # Hugging Face would skip them silently
            raise unknown_id(ids, self._spellings.__contains__)
        return str(self.tokenizer.decode(ids, skip_special_tokens=False))

    def decode_single_token_bytes(self, token_id: SupportsIndex) -> bytes:
        rank = operator.index(token_id)
        text = self.decode([rank])
        if "\ufffd" in text and self._is_byte_level and text not in self._engine.specials:
            return spelling.to_bytes(self._spellings[rank])
        return text.encode()

    def save(self, tokenizer_dir: str | os.PathLike[str]) -> None:
        """Write `tokenizer.json`, replacing what is there.

        Its roles, chat templates and other settings, if it has any, go to `tokenizer_config.json`.
        """
        folder = user_path(tokenizer_dir)
        files = {hf.TOKENIZER_NAME: self._engine.tokenizer_json.encode()}
        if config := self._config():
            files[settings.CONFIG_NAME] = json.dumps(config, indent=2).encode()
        # Transformers prefers this file to the template in `tokenizer_config.json`.
        if self.chat_template and (folder / model_files.TEMPLATE).exists():
            files[model_files.TEMPLATE] = self.chat_template.encode()
        for name in {settings.CONFIG_NAME, model_files.TEMPLATE} - files.keys():
            if (folder / name).exists():
                cause = (
                    f"{folder / name} is another tokenizer's, and would be loaded with this one."
                )
                raise ToktuiError(cause, "Delete it, or save to another folder.")
        replace_files(folder, files)

    def _config(self) -> dict[str, Any]:
        stated, roles = settings.roles_in(self._settings), self._specials.roles
        config = self._settings | {f"{r}_token": t for r, t in roles.items() if stated.get(r) != t}
        if self.chat_template:
            others = config.get("chat_template")
            named = others and [{"name": "default", "template": self.chat_template}, *others]
            config["chat_template"] = named or self.chat_template
        return config

    def _make_chat_encoder(self) -> "ChatEncoder":
        """Make the encoder for conversations, on toktui's core if that can run the tokenizer.

        The core is preferred because only some versions of `tokenizers` give offsets.
        """
        from toktui.engine.chat.encoder import ChatEncoder

        source, path = self._engine.tokenizer_json, Path(hf.TOKENIZER_NAME)
        try:
            document = reading.parse(json_fields(source.encode(), path), path)
            vocabulary = reading.from_json(document, settings.TokenizerSettings(), path)
            encoder = vocabulary.encoder
        except ToktuiError:
            added = (AddedToken(each.content, rank) for rank, each in self._engine.added.items())
            vocabulary = self._specials.with_stages(added=tuple(added))
            encoder = cast(_core.Encoder, LibraryEncoder(source, self._spellings))
        config = replace(vocabulary.config, settings=self._settings)
        roles, template = self._specials.roles, self.chat_template
        vocabulary = replace(vocabulary, roles=roles, chat_template=template, config=config)
        return ChatEncoder(vocabulary, encoder=encoder)

    @cached_property
    def _spellings(self) -> dict[int, str]:
        return {rank: text for text, rank in self.tokenizer.get_vocab().items()}

    @cached_property
    def _size(self) -> int:
        return max(self._spellings, default=-1) + 1

    @cached_property
    def _is_byte_level(self) -> bool:
        return '"ByteLevel"' in json.dumps(json.loads(self._engine.tokenizer_json).get("decoder"))

    def _encode_text(self, text: str, allowed: frozenset[str]) -> list[int]:
        if not allowed:
            return self._encode_ordinary([text])[0]
        longest_first = sorted(allowed, key=len, reverse=True)
        pieces = re.split(f"({'|'.join(map(re.escape, longest_first))})", text)
        ids, *rest = self._encode_ordinary(pieces[::2])
        for special, following in zip(pieces[1::2], rest, strict=True):
            ids += [self._engine.specials[special], *following]
        return ids

    def _encode_texts(
        self, texts: Sequence[str], allowed: frozenset[str], threads: int
    ) -> list[list[int]]:
        if allowed:
            return [self._encode_text(text, allowed) for text in texts]
        return self._encode_ordinary(texts)

    def _encode_ordinary(self, texts: Sequence[str]) -> list[list[int]]:
        texts = [without_surrogates(text) for text in texts]
        try:
            return (
                [self._engine.encode(texts[0])]
                if len(texts) == 1
                else self._engine.encode_batch(texts)
            )
        except ValueError as error:
            raise UsageError(f"tokenizers cannot encode the text: {error}.") from error

    def _ordinary_id(self, text: str) -> int | None:
        text = without_surrogates(text)
        spelled = spelling.to_text(text.encode()) if self._is_byte_level else text
        rank: int | None = self.tokenizer.token_to_id(spelled)
        return rank


def _without_id(token: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in token.items() if key != "id"}
