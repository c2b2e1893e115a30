"""`RustBPETokenizer`: nanochat's tokenizer class, on toktui's core.

A method that trains, saves or exports imports what it needs itself, so that loading a tokenizer and
encoding with it start fast.
"""

import operator
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, SupportsIndex

from toktui import rustbpe
from toktui.engine.api.interface import (
    Allowed,
    BaseTokenizer,
    plain_ids,
    training_texts,
    unknown_id,
    warn,
    warn_of,
)
from toktui.engine.base.context import Context
from toktui.engine.base.display import visible
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.files import StrPath, user_path
from toktui.engine.base.tables import ReportTable, Tabular, words
from toktui.engine.base.units import format_bytes
from toktui.engine.formats import native
from toktui.engine.formats.base import ExportSettings, needs_bytes
from toktui.engine.hub import BASELINES
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.tokenizer import chat
from toktui.engine.tokenizer.vocabulary import ModelConfig, Vocabulary
from toktui.rustbpe import _core

if TYPE_CHECKING:
    import numpy
    import tiktoken

    from toktui.engine.runs.run import Run


class RustBPETokenizer(BaseTokenizer, Tabular):
    """A tokenizer on toktui's Rust core. It can be shared between threads, and pickled."""

    _not_pickled = (
        *BaseTokenizer._not_pickled,
        *("vocabulary", "_loaded", "enc", "_encoders", "_plain_encoder", "_has_prefix"),
    )

    def __init__(self, enc: "tiktoken.Encoding | Vocabulary", bos_token: str | None = None) -> None:
        self.vocabulary = enc if isinstance(enc, Vocabulary) else _from_encoding(enc)
        self._loaded = Loaded(self.vocabulary, "the tokenizer")
        if not isinstance(enc, Vocabulary):
            self.enc = enc
        super().__init__(self.vocabulary, bos_token)

    @classmethod
    def from_loaded(cls, loaded: Loaded) -> Self:
        warn_of(loaded.notices)
        tokenizer = cls(loaded.vocabulary)
        tokenizer._loaded = loaded
        return tokenizer

    @classmethod
    def train_from_iterator(cls, text_iterator: Iterable[str], vocab_size: int) -> Self:
        """Train with nanochat's pattern. `vocab_size` includes its nine special tokens."""
        from toktui.engine.recipe.recipe import Recipe

        recipe = Recipe(vocab_size=operator.index(vocab_size))
        trainer = rustbpe.Tokenizer()
        ordinary = recipe.vocab_size - len(recipe.specials)
        trainer.train_from_iterator(training_texts(text_iterator), ordinary, pattern=recipe.regex)
        tokens = tuple(token for token, _ in trainer.get_mergeable_ranks())
        vocabulary = Vocabulary.plain(tokens, recipe.regex).with_specials(recipe.specials)
        if vocabulary.size < vocab_size:
            warn(f"Pairs ran out: the tokenizer has {vocabulary.size:,} ids, not {vocab_size:,}.")
        return cls(vocabulary)

    @classmethod
    def from_directory(cls, tokenizer_dir: StrPath) -> Self:
        """Load a folder's `tokenizer.pkl`, as nanochat does, or else any other tokenizer in it."""
        from toktui.engine.formats import nanochat

        folder = user_path(tokenizer_dir)
        if not folder.is_dir():
            raise ToktuiError(f"There is no folder {folder}.", "Check the path.")
        pickle = folder / nanochat.PICKLE_NAME
        if not pickle.exists():
            return cls.from_loaded(load_tokenizer(folder))
        loaded = load_tokenizer(pickle)
        with suppress(ToktuiError):  # `save` keeps in `toktui.json` what the pickle cannot hold
            if (whole := native.read(folder / native.FILE_NAME)) == loaded.vocabulary:
                loaded = replace(loaded, vocabulary=whole)
        return cls.from_loaded(loaded)

    @classmethod
    def from_pretrained(cls, tiktoken_name: str) -> Self:
        """One of tiktoken's encodings, such as `cl100k_base`. Its bos is `<|endoftext|>`."""
        from toktui.engine.formats.pickled import TIKTOKEN_NAMES
        from toktui.engine.hub import baselines

        if (baseline := TIKTOKEN_NAMES.get(tiktoken_name, tiktoken_name)) in BASELINES:
            return cls(baselines.load(baseline))
        return cls(baselines.other_encoding(tiktoken_name, Context()))

    @property
    def pattern(self) -> str:
        """The split regex."""
        return self.vocabulary.pattern

    @property
    def run(self) -> "Run | None":
        """The run that trained or pruned this tokenizer, with its recipe and measurements."""
        return self._loaded.run

    def tables(self) -> list[ReportTable]:
        facts = {
            "Ids": f"{len(self):,}",
            "Pattern": self.vocabulary.pattern_name or self.pattern,
            "Normaliser": self.vocabulary.stages.normalization,
            "Special tokens": f"{len(self.vocabulary.specials):,}",
            **self.vocabulary.roles,
            "Trained on": self.run and format_bytes(self.run.text_bytes),
        }
        shown = {label: value for label, value in facts.items() if value}
        return [
            ReportTable.of(
                visible(self._loaded.label), [words("", shown), words("", shown.values())]
            )
        ]

    @cached_property
    def enc(self) -> "tiktoken.Encoding":
        """The equivalent `tiktoken.Encoding`."""
        from toktui.engine.formats import ranks

        if obstacle := needs_bytes(self.vocabulary):
            raise ToktuiError(f"tiktoken cannot carry this tokenizer: {obstacle}.")
        return ranks.to_encoding(self.vocabulary)

    def get_vocab_size(self) -> int:
        return self.vocabulary.size

    def encode_with_offsets(
        self, text: str, *, allowed_special: Allowed = ()
    ) -> tuple[list[int], list[tuple[int, int]]]:
        """The ids, and where each starts and ends in `text`, counted in characters.

        If a character is split over several tokens, each of them gets that character's offsets.
        """
        with _explaining():
            return self._encoders[self._allowed(allowed_special)].encode_with_offsets(text)

    def encode_to_numpy(self, text: str, *, allowed_special: Allowed = ()) -> "numpy.ndarray":
        """The ids as a uint32 array, without a Python int for each."""
        try:
            import numpy
        except ImportError as error:
            raise ToktuiError("encode_to_numpy needs NumPy.", "Run pip install numpy.") from error
        with _explaining():
            ids = self._encoders[self._allowed(allowed_special)].encode_to_buffer(text)
        return numpy.frombuffer(ids, dtype=numpy.uint32)

    def decode(self, ids: Iterable[SupportsIndex]) -> str:
        plain = ids if type(ids) is list else plain_ids(ids)
        try:
            return self._plain_encoder.decode_text(plain, self._has_prefix)
        except (KeyError, OverflowError):
            raise self._unknown_id(plain) from None

    def decode_single_token_bytes(self, token_id: SupportsIndex) -> bytes:
        ids = [operator.index(token_id)]
        try:
            return self._plain_encoder.decode(ids)
        except (KeyError, OverflowError):
            raise self._unknown_id(ids) from None

    def save(self, tokenizer_dir: StrPath) -> None:
        """Save the tokenizer in a folder, as the files that nanochat loads, replacing earlier ones.

        If nanochat would misread the tokenizer, it is written as `toktui.json` instead. If
        nanochat's files would lose only its lineage (the record of the tokenizer it was made from)
        or its model's configuration, `toktui.json` is written beside them.
        """
        from toktui.engine.api.saving import replace_files
        from toktui.engine.formats import nanochat
        from toktui.engine.runs.folders import check_not_of_a_run

        folder, vocabulary = user_path(tokenizer_dir), self.vocabulary
        own_file, files = folder / native.FILE_NAME, {}
        holds_another = own_file.is_file() and not _holds(own_file, vocabulary)
        if not (needs_bytes(vocabulary) or _has_own_roles_or_template(vocabulary)):
            contents = nanochat.FORMAT.write(vocabulary)
            files = dict(zip(nanochat.FORMAT.file_names, contents, strict=True))
        elif (folder / nanochat.PICKLE_NAME).exists():
            cause = f"{folder} has a {nanochat.PICKLE_NAME}, which would be loaded instead."
            raise ToktuiError(cause, "Choose another folder.")
        if not files or vocabulary.lineage or vocabulary.config != ModelConfig():
            if holds_another:
                check_not_of_a_run(own_file)
            files[native.FILE_NAME] = native.dumps(vocabulary)
        replace_files(folder, files)
        if holds_another and native.FILE_NAME not in files:
            warn(f"{own_file} is another tokenizer, and is what toktui.load finds in that folder.")

    def export(
        self,
        format: str,
        out: StrPath | None = None,
        *,
        verify: bool = True,
        progress: bool | None = None,
        **options: Any,
    ) -> Path:
        """Do as `toktui export` does, and return the path written. The keywords are its flags."""
        from toktui.engine.api.following import follow
        from toktui.engine.base.jobs import Job
        from toktui.engine.exporting.export import export
        from toktui.engine.exporting.request import Export, ExportRequest
        from toktui.engine.recipe.options import read_options, refuse_unknown

        refuse_unknown(options, ExportRequest, ExportSettings)
        request = ExportRequest(
            tokenizer=self._loaded,
            exports=[Export.to(format, out).with_settings(**options)],
            **{"no_verify": not verify, **read_options(ExportRequest, options)},
        )
        (exported,) = follow(Job(partial(export, request)), progress)
        if not request.no_verify and not exported.verification.verified:
            warn(f"{exported.path} was not verified. {exported.verification.summary}")
        return exported.path

    def _encode_text(self, text: str, allowed: frozenset[str]) -> list[int]:
        try:
            return (self._encoders[allowed] if allowed else self._plain_encoder).encode(text)
        except _core.TextError as error:
            raise _cannot_encode(error) from error

    def _encode_texts(
        self, texts: Sequence[str], allowed: frozenset[str], threads: int
    ) -> list[list[int]]:
        if len(texts) == 1:
            return [self._encode_text(texts[0], allowed)]
        with _explaining():
            return self._encoders[allowed].encode_batch(texts, threads)

    @cached_property
    def _encoders(self) -> "_Encoders":
        return _Encoders(self.vocabulary)

    def _ordinary_id(self, text: str) -> int | None:
        return self.vocabulary.ranks.get(text.encode(errors="surrogatepass"))

    @cached_property
    def _plain_encoder(self) -> _core.Encoder:
        """The encoder that treats the spelling of a special token as ordinary text."""
        return self.vocabulary.encoder

    @cached_property
    def _has_prefix(self) -> bool:
        return not self.vocabulary.without_prefix(b" ")

    def _unknown_id(self, ids: list[int]) -> ToktuiError:
        table, named = self.vocabulary.model.table, set(self.vocabulary.named.values())

        def is_known(rank: int) -> bool:
            return rank in named or (0 <= rank < len(table) and table.get(rank) is not None)

        return unknown_id(ids, is_known)


def loaded_of(tokenizer: RustBPETokenizer) -> Loaded:
    """Return the tokenizer's `Loaded`, without the warnings that the user has already seen."""
    return replace(tokenizer._loaded, notices=())


def _holds(file: Path, vocabulary: Vocabulary) -> bool:
    with suppress(ToktuiError):
        return native.dumps(native.read(file)) == native.dumps(vocabulary)
    return False


def _has_own_roles_or_template(vocabulary: Vocabulary) -> bool:
    template = vocabulary.chat_template not in (None, chat.TEMPLATE)
    return template or bool(vocabulary.roles)


class _Encoders(dict[frozenset[str], _core.Encoder]):
    """A cache of encoders, keyed by the set of special tokens that each may produce."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__({frozenset(): vocabulary.encoder})

    def __missing__(self, allowed: frozenset[str]) -> _core.Encoder:
        return self.setdefault(allowed, self[frozenset()].allow(list(allowed)))


def _cannot_encode(error: _core.TextError) -> UsageError:
    return UsageError(f"Cannot encode the text: {str(error).rstrip('.')}.")


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except _core.TextError as error:
        raise _cannot_encode(error) from error


def _from_encoding(enc: "tiktoken.Encoding") -> Vocabulary:
    from toktui.engine.formats import pickled

    if not hasattr(enc, "_mergeable_ranks"):
        raise UsageError(f"{enc!r:.60} is not a tiktoken.Encoding.", "For a name, use toktui.load.")
    state = {
        name: getattr(enc, f"_{name}") for name in ("pat_str", "mergeable_ranks", "special_tokens")
    }
    return pickled.from_state(state, Path(enc.name))
