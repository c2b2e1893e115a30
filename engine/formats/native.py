"""Reads and writes `toktui.json`, toktui's own format, which holds any tokenizer without loss.

`_Record` defines every field of the file except two long lists, which the Rust core parses:
`tokens`, and `listed_merges` for merges that are not in the order of their ids.

If the tokenizer was made by extending or pruning another, that other is its base, and the lineage
is the record of it.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from toktui.engine.base.records import Record, StoredFormat
from toktui.engine.formats.base import Format, MismatchError, Verification
from toktui.engine.formats.hf import processors, settings
from toktui.engine.formats.loader import Loader
from toktui.engine.formats.parsing import (
    DamagedError,
    checked,
    explaining_faults,
    id_table,
    is_id,
    is_text,
    json_fields,
    parse_fields,
    read_bytes,
)
from toktui.engine.tokenizer.ancestry import with_fingerprint
from toktui.engine.tokenizer.lineage import Lineage
from toktui.engine.tokenizer.models import (
    Alphabet,
    Bpe,
    Fallback,
    LibraryModel,
    LongestMatch,
    Matching,
    Model,
)
from toktui.engine.tokenizer.stages import Stages
from toktui.engine.tokenizer.vocabulary import ModelConfig, Vocabulary
from toktui.rustbpe import _core

FILE_NAME = "toktui.json"
_LONG_LISTS = ("tokens", "listed_merges")


@dataclass(frozen=True, kw_only=True)
class _StoredLineage:
    """A `Lineage`, with its dropped tokens as two lists and in hex."""

    source: str
    """The base's name. A path is private to one machine, so it is never written."""
    fingerprint: str = ""
    size: int
    between: tuple[str, ...] = ()
    first_new_id: int = 0
    configured_ids: tuple[int, ...] = ()
    parameters_per_id: int | None = None
    dropped_ids: tuple[int, ...] = ()
    dropped_tokens: tuple[str | None, ...] = ()

    def __post_init__(self) -> None:
        _require_ids([self.first_new_id, max(self.size - 1, 0)])
        if min(self.size, self.parameters_per_id or 0, *self.configured_ids) < 0:
            raise ValueError("a number is negative")
        if not all(0 <= rank < self.size for rank in self.dropped_ids):
            raise ValueError("a dropped id is not one of the base's")
        self._dropped()

    @classmethod
    def of(cls, lineage: Lineage) -> Self:
        tokens = (None if token is None else token.hex() for token in lineage.dropped.values())
        shared = _shared_fields(lineage, cls)
        shared["source"] = lineage.name
        return cls(**shared, dropped_ids=tuple(lineage.dropped), dropped_tokens=tuple(tokens))

    def lineage(self) -> Lineage:
        return Lineage(**_shared_fields(self, Lineage), dropped=self._dropped())

    def _dropped(self) -> dict[int, bytes | None]:
        tokens = (None if text is None else bytes.fromhex(text) for text in self.dropped_tokens)
        return dict(zip(self.dropped_ids, tokens, strict=True))


@dataclass(frozen=True, kw_only=True)
class _Record(Stages):
    """The fields of `toktui.json`, except the lists of tokens and merges."""

    alphabet: Alphabet
    matching: Matching
    whole_words: bool = True
    fallback: Fallback = field(default_factory=Fallback)
    library_json: str | None = None
    sentencepiece: str = ""
    roles: Mapping[str, str] = field(default_factory=dict)
    chat_template: str | None = None
    config: ModelConfig = field(default_factory=ModelConfig)
    lineage: _StoredLineage | None = None

    def __post_init__(self) -> None:
        fallback, config = self.fallback, self.config
        _require_ids([*(token.id for token in self.added), *fallback.byte_ids, fallback.unknown_id])
        texts = [*self.roles.values(), *config.added_in_vocab, *config.token_texts]
        texts += [token.text for token in self.added]
        texts += filter(None, [self.chat_template, self.library_json])
        if not all(map(is_text, texts)):
            raise ValueError("a token's text or a template is empty, or is not Unicode")
        if len(fallback.byte_ids) not in (0, 256):
            raise ValueError('"byte_ids" does not have 256 entries')
        if not isinstance(config.components.get("model", {}), dict):
            raise ValueError('the "model" of "config" is not an object')
        if (self.matching in ("merges", "longest")) == bool(self.library_json):
            raise ValueError('"matching" and "library_json" disagree')
        if not (self.pattern or self.steps is not None or self.library_json):
            raise ValueError('it has neither "pattern" nor "steps"')

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> Self:
        model = vocabulary.model
        return cls(
            **_shared_fields(vocabulary.stages, cls),
            alphabet=model.alphabet,
            matching=model.matching,
            whole_words=model.whole_words,
            fallback=model.fallback,
            library_json=model.tokenizer_json or None,
            sentencepiece=model.sentencepiece,
            roles=vocabulary.roles,
            chat_template=vocabulary.chat_template,
            config=vocabulary.config,
            lineage=_StoredLineage.of(vocabulary.lineage) if vocabulary.lineage else None,
        )

    def vocabulary(self, table: _core.TokenTable) -> Vocabulary:
        return Vocabulary(
            Stages(**_shared_fields(self, Stages)),
            self._model(table),
            roles=self.roles,
            chat_template=self.chat_template,
            config=replace(self.config, settings=settings.without_paths(self.config.settings)),
            lineage=self.lineage.lineage() if self.lineage else None,
        )

    def _model(self, table: _core.TokenTable) -> Model:
        match self.matching:
            case "merges":
                return Bpe(table, self.alphabet, self.whole_words, self.fallback)
            case "longest":
                return LongestMatch(table, self.alphabet, self.whole_words, self.fallback)
            case matching:
                return LibraryModel(
                    table,
                    self.alphabet,
                    matching=matching,
                    tokenizer_json=self.library_json or "",
                    sentencepiece=self.sentencepiece,
                )


def _shared_fields(value: Any, other: Any) -> dict[str, Any]:
    """The fields of one dataclass that another has too."""
    names = {each.name for each in fields(other)}
    return {each.name: getattr(value, each.name) for each in fields(value) if each.name in names}


def _require_ids(ids: Iterable[int | None]) -> None:
    for rank in ids:
        if rank is not None and not is_id(rank):
            raise ValueError(f"{rank} is not an id")


def _upgrade(stored: Record, version: int) -> Record:
    """Move `base_size`, which versions 1 and 2 stored by itself, into the lineage."""
    if base_size := stored.pop("base_size"):
        lineage = stored.get("lineage") or {"source": "", "size": base_size}
        stored["lineage"] = {**lineage, "first_new_id": base_size}
    return stored


_STORED = StoredFormat(
    record=_Record, version=3, upgrade=_upgrade, remedy="Export or download it again."
)


def dumps(vocabulary: Vocabulary) -> bytes:
    table = vocabulary.model.table
    lines = [_STORED.dumps(_Record.of(with_fingerprint(vocabulary))).removesuffix(b"\n}\n")]
    if table.has_list:
        listed = json.dumps(table.listed, separators=(",", ":"))
        lines.append(b' "listed_merges": ' + listed.encode())
    lines.append(b' "tokens": ' + table.to_entries())
    return b",\n".join(lines) + b"\n}\n"


def read(path: Path) -> Vocabulary:
    return loads(read_bytes(path), path)


def loads(content: bytes, path: Path) -> Vocabulary:
    """Read a tokenizer from the content of a `toktui.json`. Errors name the file as `path`."""
    return _from_fields(json_fields(content, path), path)


def _from_fields(stored: Mapping[str, bytes], path: Path) -> Vocabulary:
    record = _STORED.loads(parse_fields(stored, path, leave=_LONG_LISTS), path)
    id_table(record.specials, '"specials"', path)
    with explaining_faults(path):
        table = _core.TokenTable.from_entries(
            stored.get("tokens", b""), stored.get("listed_merges")
        )
    vocabulary = _with_processor_by_text(record.vocabulary(table), path)
    if vocabulary.lineage and vocabulary.lineage.first_new_id > vocabulary.size:
        raise DamagedError(path, "the tokenizer that it extends has more ids than it does")
    return checked(vocabulary, path)


def _with_processor_by_text(vocabulary: Vocabulary, path: Path) -> Vocabulary:
    """Name the post-processor's tokens by their texts.

    Version 2 could store a post-processor from tokenizers 1.x that has only the base's ids.
    """
    config, lineage = vocabulary.config, vocabulary.lineage
    if not (stored := config.components.get("post_processor")):
        return vocabulary
    texts = {rank: text for text, rank in vocabulary.named.items()}
    try:
        processor = processors.by_text(
            stored, lambda old: texts[lineage.kept.index(old) if lineage else old]
        )
        processors.wrapping(processor)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise DamagedError(path, "its post-processor names a token that it lacks") from error
    components = {**config.components, "post_processor": processor}
    return replace(vocabulary, config=replace(config, components=components))


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    loaded = read(files[0])
    if loaded != vocabulary or dumps(loaded) != dumps(vocabulary):
        raise MismatchError("it reads back as another tokenizer")
    return Verification(True, "toktui reads back the same tokenizer.")


FORMAT = Format(
    name="json",
    readers="toktui itself",
    holds="everything, and safe to share",
    default_name=FILE_NAME,
    write=lambda vocabulary: [dumps(vocabulary)],
    verify=_verify,
    usage=lambda path, vocabulary: f"import toktui\ntokenizer = toktui.load({str(path)!r})",
)

LOADER = Loader(
    in_folders=(FILE_NAME,),
    recognises=lambda file: (
        file.path.name == FILE_NAME or file.fields.keys() >= {"format_version", "tokens", "pattern"}
    ),
    read=lambda file, how: _from_fields(file.fields, file.path),
)
