"""Reads and writes SentencePiece's `.model` files.

toktui encodes with a BPE model itself, and leaves a Unigram model to the `sentencepiece` library. A
piece is SentencePiece's word for a token. A role is the job that a special token has for a model,
such as bos, eos or pad.
"""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.units import format_bytes
from toktui.engine.formats import pieces
from toktui.engine.formats.base import Format, MismatchError, Verification
from toktui.engine.formats.checks import compare_ids
from toktui.engine.formats.hf import processors, reading, settings, stages
from toktui.engine.formats.loader import Candidate, Loader, LoaderContext
from toktui.engine.formats.parsing import (
    MAX_ID,
    DamagedError,
    UnsupportedError,
    checked,
    read_bytes,
)
from toktui.engine.formats.pieces import Kind, Pieces
from toktui.engine.formats.spelling import SPACE_MARK, unmark_spaces
from toktui.engine.hub import model_files
from toktui.engine.tokenizer.models import LibraryModel
from toktui.engine.tokenizer.stages import ADDED_TOKEN_FLAGS, AddedToken, PrefixSpace, Stages
from toktui.engine.tokenizer.unigram import INSTALL_HINT
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

_MOST_BYTES = 32_000_000
"""The largest file that is read, since parsing a crafted one can take 25 times its size in memory.

Real models are several times smaller.
"""
_FEWEST_BYTES_A_PIECE = 5
_ROLES = ("bos", "eos", "pad", "unk")
_NEVER_CHOSEN = -1000.0
"""A Unigram score so low that any other way to spell the text is better."""

# A protocol buffer that opens with a piece: its text, and then its score or its type.
_FIRST_PIECE = re.compile(rb"\n[\x05-\x7f]\n([\x01-\x7f])", re.DOTALL)


def _recognises(file: Candidate) -> bool:
    piece = _FIRST_PIECE.match(file.head)
    rest = file.head[piece.end() + piece[1][0] :] if piece else b""
    return rest.startswith((b"\x15", b"\x18"))


def _read(file: Candidate, how: LoaderContext) -> Vocabulary:
    path = file.path
    model, roles = _parse(path)
    trainer, normalizer = model.trainer_spec, model.normalizer_spec
    if trainer.treat_whitespace_as_suffix:
        raise UnsupportedError(path, f"{SPACE_MARK} after each word (treat_whitespace_as_suffix)")
    if not normalizer.escape_whitespaces:
        raise UnsupportedError(path, f"spaces that are not {SPACE_MARK} (escape_whitespaces=false)")
    found = Pieces(*zip(*((p.piece, p.score, p.type) for p in model.pieces), strict=True))
    if set(map(type, found.texts)) != {str}:  # protobuf then gives bytes
        raise DamagedError(path, "a piece is not UTF-8")
    if trainer.model_type == trainer.UNIGRAM:
        return _read_unigram(found, model, roles, path)
    if trainer.model_type != trainer.BPE:
        raise UnsupportedError(path, f"a {trainer.ModelType.Name(trainer.model_type)} model")
    return _read_bpe(found, normalizer, roles, path)


def _parse(path: Path) -> tuple[Any, dict[str, str]]:
    """The file's `ModelProto`, and the text of the piece that the library gives each role."""
    try:
        from google.protobuf.message import DecodeError
        from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2
    except Exception as error:  # a protobuf that is too old raises an error of its own
        cause = f"{path} is a SentencePiece model, and its libraries are missing or too old."
        raise ToktuiError(cause, f"Run: {INSTALL_HINT}") from error
    content = read_bytes(path, _MOST_BYTES + 1)
    # Bound the number of pieces before parsing: each puts two protobuf tags of 0x0A in the file.
    if len(content) > _MOST_BYTES or content.count(b"\n") > 2 * MAX_ID:
        raise ToktuiError(
            f"{path} is too large: a SentencePiece model may have {format_bytes(_MOST_BYTES)} "
            f"and {MAX_ID + 1:,} pieces.",
            "Use a smaller tokenizer.",
        )
    try:
        model = sentencepiece_model_pb2.ModelProto.FromString(content)
    except DecodeError as error:
        raise DamagedError(path, "it is cut off or damaged") from error
    if not (model.HasField("trainer_spec") and model.HasField("normalizer_spec")):
        raise DamagedError(path, "it is cut off before its settings")
    if len(model.pieces) * _FEWEST_BYTES_A_PIECE > len(content):  # the library would copy them all
        raise DamagedError(path, "it has empty pieces")
    try:
        library = SentencePieceProcessor(model_proto=content)
        ids = {role: getattr(library, f"{role}_id")() for role in _ROLES}
        return model, {role: library.id_to_piece(i) for role, i in ids.items() if i >= 0}
    except (RuntimeError, ValueError) as error:
        reason = str(error).rpartition("] ")[2].strip(" .")
        raise DamagedError(path, f"sentencepiece rejects it ({reason!r:.200})") from error


def _read_bpe(found: Pieces, normalizer: Any, roles: dict[str, str], path: Path) -> Vocabulary:
    if normalizer.precompiled_charsmap:
        raise UnsupportedError(path, f"the normaliser {normalizer.name!r:.40}")
    if normalizer.remove_extra_whitespaces:
        raise UnsupportedError(path, "a normaliser that drops spaces (remove_extra_whitespaces)")
    # SentencePiece looks for user-defined symbols after it turns spaces into `▁`, so a symbol that
    # contains a real space never matches.
    symbols = found.ids_of(Kind.USER_DEFINED)
    added = [AddedToken(text, i, normalized=True) for text, i in symbols.items() if " " not in text]
    specials = found.ids_of(Kind.CONTROL, Kind.UNKNOWN)
    specials |= {text: rank for text, rank in symbols.items() if " " in text}
    # Read the settings beside the file only if it has the usual name. Otherwise the folder may hold
    # several tokenizers, and the settings may belong to another.
    is_a_models = path.name == model_files.SENTENCEPIECE
    beside = settings.read(path.parent) if is_a_models else settings.TokenizerSettings()
    more_specials, more_added = reading.specials_and_added(_added_beside(beside, found, path))
    prefix: PrefixSpace = "sentencepiece" if added else "always"
    own_stages = Stages(
        specials=specials | more_specials,
        added=(*added, *more_added),
        prefix_space=prefix if normalizer.add_dummy_prefix else "never",
        metaspace="normalizer",
        steps=(),
    )
    vocabulary = Vocabulary(own_stages, pieces.to_model(found, path))
    adds = [r for r in ("bos", "eos") if beside.values.get(f"add_{r}_token", r == "bos")]
    return checked(settings.configure(vocabulary, beside, roles | beside.roles, adds), path)


def _added_beside(beside: settings.TokenizerSettings, found: Pieces, path: Path) -> dict[str, Any]:
    """The entry of each token that the configuration adds after the model's own, by its text."""
    config, added = path.with_name(settings.CONFIG_NAME), {}
    for token in reading.checked_added_tokens(beside.added_tokens, config):
        text, rank = token["content"], token["id"]
        if rank >= len(found.texts):
            added[text] = token
        elif found.texts[rank] != text:
            raise ToktuiError(
                f"Id {rank} is {found.texts[rank]!r} in {path}, and {text!r} in the configuration "
                "beside it.",
                "To use the file alone, copy it to another folder.",
            )
    return added


def _read_unigram(found: Pieces, model: Any, roles: dict[str, str], path: Path) -> Vocabulary:
    """Read a Unigram model. The library runs the file, so its tokens serve only for display."""
    specials = found.ids_of(Kind.CONTROL, Kind.UNKNOWN)
    tokens = [None if text in specials else unmark_spaces(text) for text in found.texts]
    unigram = LibraryModel(
        _core.TokenTable(tokens),
        "chars",
        matching="unigram",
        tokenizer_json=json.dumps(_as_tokenizer_json(found, model.normalizer_spec, path)),
        sentencepiece=base64.b64encode(model.SerializeToString()).decode(),
    )
    vocabulary = Vocabulary(Stages(specials=specials), unigram)
    return checked(settings.configure(vocabulary, settings.TokenizerSettings(), roles), path)


def _as_tokenizer_json(found: Pieces, normalizer: Any, path: Path) -> dict[str, Any]:
    """The closest `tokenizer.json` to this Unigram model. An `hf` export writes and checks it."""
    changes: list[dict[str, Any]] = []
    if table := normalizer.precompiled_charsmap:
        encoded = base64.b64encode(table).decode()
        changes.append({"type": "Precompiled", "precompiled_charsmap": encoded})
    if normalizer.remove_extra_whitespaces:
        extra_spaces = rf"\A +|(?<= ) +|[ {SPACE_MARK}]+\z"
        changes.append({"type": "Replace", "pattern": {"Regex": extra_spaces}, "content": ""})
    prefix: PrefixSpace = "always" if normalizer.add_dummy_prefix else "never"
    marking = stages.write(Stages(prefix_space=prefix, metaspace="normalizer", steps=()))
    changes += stages.flatten(marking["normalizer"], "normalizers", path)
    # The library is much faster on words than on whole texts.
    is_by_word = not any(SPACE_MARK in text[1:] for text in found.texts)
    words = {"type": "Metaspace", "replacement": SPACE_MARK, "prepend_scheme": "never"}
    flags = dict.fromkeys(ADDED_TOKEN_FLAGS, False)
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": rank, "content": text, **flags, "special": True}
            for text, rank in found.ids_of(Kind.CONTROL, Kind.UNKNOWN).items()
        ],
        "normalizer": {"type": "Sequence", "normalizers": changes},
        "pre_tokenizer": {**words, "split": True} if is_by_word else None,
        "decoder": marking["decoder"],
        "model": {
            "type": "Unigram",
            "unk_id": found.fallback.unknown_id,
            "byte_fallback": bool(found.fallback.byte_ids),
            "vocab": list(zip(found.texts, _unigram_scores(found), strict=True)),
        },
    }


def _unigram_scores(found: Pieces) -> Iterator[float]:
    """Each piece's score for Hugging Face's `tokenizers`, which treats all types of piece alike.

    To imitate SentencePiece, a user-defined piece gets a score that always wins, and a control,
    unknown, byte or unused piece gets one that never does.
    """
    for text, score, kind in zip(found.texts, found.scores, found.kinds, strict=True):
        if kind == Kind.USER_DEFINED:  # SentencePiece's bonus, which makes it win over any others
            yield 0.1 * (len(text.encode()) - 1)
        else:
            yield score if kind == Kind.NORMAL else _NEVER_CHOSEN


def _write(vocabulary: Vocabulary) -> list[bytes]:
    from sentencepiece import sentencepiece_model_pb2

    found, model = pieces.from_vocabulary(vocabulary), sentencepiece_model_pb2.ModelProto()
    for text, score, kind in zip(found.texts, found.scores, found.kinds, strict=True):
        marked = text.replace(" ", SPACE_MARK) if kind == Kind.USER_DEFINED else text
        model.pieces.add(piece=marked, score=score, type=kind)
    trainer, normalizer = model.trainer_spec, model.normalizer_spec
    trainer.model_type, trainer.vocab_size = trainer.BPE, vocabulary.size
    trainer.byte_fallback = bool(vocabulary.model.fallback.byte_ids)
    for role, rank in _role_ids(vocabulary).items():
        setattr(trainer, f"{role}_id", rank)
        # The library finds a role by its piece, and would otherwise take <s>, </s> or <pad>.
        setattr(trainer, f"{role}_piece", found.texts[rank] if rank >= 0 else f"<no {role}>")
    normalizer.name, normalizer.remove_extra_whitespaces = "identity", False
    normalizer.add_dummy_prefix = vocabulary.stages.prefix_space != "never"
    return [model.SerializeToString()]


def _role_ids(vocabulary: Vocabulary) -> dict[str, int]:
    """The id for each role, or -1. Only a control piece can be bos, eos or pad."""
    roles, unknown_id = settings.with_usual_roles(vocabulary), vocabulary.model.fallback.unknown_id
    assert unknown_id is not None, "the obstacle was checked"
    ids = {role: vocabulary.specials.get(roles.get(role, ""), -1) for role in _ROLES}
    return {role: -1 if i == unknown_id else i for role, i in ids.items()} | {"unk": unknown_id}


def _obstacle(vocabulary: Vocabulary) -> str | None:
    model = vocabulary.model
    if not model.is_bpe:
        return f"toktui writes BPE models, and this is a {model.name} model"
    if model.alphabet == "bytes":
        return "SentencePiece merges characters, so no .model can equal a byte-level tokenizer"
    if not vocabulary.stages.metaspace:
        return f"it holds tokenizers that mark spaces with {SPACE_MARK}, as Llama 2's does"
    if form := vocabulary.stages.normalization:
        return f"SentencePiece has no normaliser that equals {form.upper()}"
    if model.fallback.unknown_id is None:
        return "it needs an unknown token, and this tokenizer has none"
    if not (model.fallback.byte_ids or model.fallback.fuse_unknown):
        return "SentencePiece joins unknown characters into one token, and this tokenizer does not"
    if obstacle := _obstacle_in_spaces(vocabulary.stages) or pieces.obstacle(vocabulary):
        return obstacle
    with suppress(Exception):  # a protobuf that is too old raises an error of its own
        from sentencepiece import sentencepiece_model_pb2  # noqa: F401

        return None
    return f"the libraries that write it are missing or too old ({INSTALL_HINT})"


def _obstacle_in_spaces(stages: Stages) -> str | None:
    """Why SentencePiece would treat spaces differently from this tokenizer, or None.

    SentencePiece adds its leading space before it finds added tokens, and changes none beside them.
    """
    for token in stages.always_matched:
        prefix = stages.prefix_space
        gets_no_space = prefix == "never" or (prefix == "sentencepiece" and token.normalized)
        if token.heeds_neighbours or not gets_no_space:
            return (
                f"SentencePiece would give other ids for the text beside {token.text!r} "
                f"({pieces.FROM_THE_MODEL_FILE})"
            )
    return pieces.obstacle_at_leading_space(stages, "SentencePiece")


def _caveat(vocabulary: Vocabulary) -> str | None:
    before, after = processors.wrapping(settings.processor_of(vocabulary))
    flags = ["add_bos=True"] * bool(before) + ["add_eos=True"] * bool(after)
    notes = [f"Encode with {' and '.join(flags)}: the file cannot ask for that."] * bool(flags)
    notes += ["It has no place for the chat template."] * bool(vocabulary.chat_template)
    return " ".join(notes) or None


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    from sentencepiece import SentencePieceProcessor

    library = SentencePieceProcessor(model_file=str(files[0]))
    for role, ours in _role_ids(vocabulary).items():
        if (theirs := getattr(library, f"{role}_id")()) != ours:
            raise MismatchError(f"sentencepiece gives {role} the id {theirs}, not {ours}")
    return compare_ids("sentencepiece", library.encode, vocabulary, texts)


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    return f"""\
from sentencepiece import SentencePieceProcessor
tokenizer = SentencePieceProcessor(model_file={str(path)!r})"""


FORMAT = Format(
    name="sentencepiece",
    readers="SentencePiece",
    holds="pieces in Llama 2's style",
    default_name=model_files.SENTENCEPIECE,
    write=_write,
    verify=_verify,
    usage=_usage,
    obstacle=_obstacle,
    caveat=_caveat,
)

LOADER = Loader(
    in_folders=(model_files.SENTENCEPIECE, "*.model", "*.model.v*"),
    file_names=(model_files.SENTENCEPIECE, *settings.FILE_NAMES),
    recognises=_recognises,
    read=_read,
)
