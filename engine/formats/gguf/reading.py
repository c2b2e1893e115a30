"""Reads the tokenizer in a GGUF file's header into a `Vocabulary`.

The header lists each token's text and type, and either scores, as SentencePiece does, or merges. It
gives the split (the pre-tokenizer) only by name. A role is the job that a special token has for a
model, such as bos, eos or pad.
"""

import re
from dataclasses import replace
from itertools import compress, count
from typing import Any

import msgspec

from toktui.engine.base.errors import ToktuiError, explain_os_error
from toktui.engine.formats import llama_cpp, merge_lists, pieces, spelling
from toktui.engine.formats.gguf.header import MAGIC, GgufHeader
from toktui.engine.formats.hf import settings
from toktui.engine.formats.loader import Candidate, Loader, LoaderContext
from toktui.engine.formats.parsing import DamagedError, UnsupportedError, checked
from toktui.engine.formats.pieces import Kind, Pieces
from toktui.engine.tokenizer.models import Bpe, Fallback
from toktui.engine.tokenizer.stages import AddedToken, Stages
from toktui.engine.tokenizer.vocabulary import Vocabulary

_KEY = "tokenizer.ggml."
_ROLE_KEYS = {
    "bos": "bos_token_id",
    "eos": "eos_token_id",
    "pad": "padding_token_id",
    "unk": "unknown_token_id",
    "sep": "seperator_token_id",  # so spelled in the format
    "mask": "mask_token_id",
}
_SENTENCEPIECE_ROLES = {"unk": 0, "bos": 1, "eos": 2}
"""llama.cpp's default ids for these roles, in a SentencePiece-style file that states none."""
_OTHER_MODELS = {"bert": "WordPiece", "t5": "Unigram"}
_SPACES_MARKED = Stages(metaspace="normalizer", steps=())


def _read(file: Candidate, how: LoaderContext) -> Vocabulary:
    path = file.path
    try:
        with path.open("rb") as opened:
            header = GgufHeader(opened, path)
    except OSError as error:
        raise explain_os_error(error, "read", path) from error
    model = _model_name(header)
    found = _pieces(header)
    if model == "llama":
        return _with_scores(header, found)
    if model == "gemma4":
        return _like_gemma(header, found)
    name = header.get(_KEY + "pre", str) or "default"
    if name == "default":  # an old file, whose model llama.cpp itself splits wrongly
        return _with_merges(header, found, _unnamed_split(how), adds_bos=False)
    if not (known := llama_cpp.split_named(name)):
        raise ToktuiError(
            f"Cannot use {path}: it has the split {name!r:.60}, which toktui does not know.",
            "Give the model's tokenizer.json, which spells its split out.",
        )
    split, stages = known
    if split.difference:
        how.context.note(
            f"toktui uses the model's own split for {path.name}. llama.cpp's {name} gives other "
            f"ids for {split.difference}."
        )
    frame = Vocabulary(stages, Bpe(whole_words=split.whole_words))
    return _with_merges(header, found, frame, adds_bos=split.adds_bos)


def _like_gemma(header: GgufHeader, found: Pieces) -> Vocabulary:
    """Read a tokenizer in SentencePiece's style that lists its merges.

    llama.cpp splits its text at line feeds, but only to save time: no merge of Gemma's crosses one.
    """
    unknown_id = _role_ids(header, found, {}).get("unk")  # the file gives it a special's type
    fallback = Fallback(found.fallback.byte_ids, unknown_id, unknown_id is not None)
    bpe = Bpe(alphabet="chars", whole_words=False, fallback=fallback)
    return _with_merges(header, found, Vocabulary(_SPACES_MARKED, bpe), adds_bos=True)


def _unnamed_split(how: LoaderContext) -> Vocabulary:
    return Vocabulary(Stages(pattern=how.pattern_for("gpt2")), Bpe(whole_words=False))


def _model_name(header: GgufHeader) -> str:
    path, model = header.path, header.get(_KEY + "model", str)
    file_number = header.get("split.no", int)
    if model is None and file_number:
        first = re.sub(r"-\d{5}-of-", "-00001-of-", path.name)
        cause = f"{path} is a later file of a split model, and only the first has the tokenizer."
        raise ToktuiError(cause, f"Give {first}.")
    if model in (None, "none", "no_vocab"):
        remedy = "Give the language model's own GGUF file, not a projector's or an adapter's."
        raise ToktuiError(f"{path} is a GGUF file without a tokenizer.", remedy)
    if model not in ("gpt2", "llama", "gemma4"):
        kind = _OTHER_MODELS.get(str(model), f"{model!r:.40}")
        raise ToktuiError(
            f"Cannot use {path}: it has a {kind} model, and toktui reads only BPE from GGUF.",
            "Give the model's tokenizer.json.",
        )
    return str(model)


def _pieces(header: GgufHeader) -> Pieces:
    texts = header.get_list(_KEY + "tokens", str)
    if not texts:
        raise DamagedError(header.path, "it holds no tokens")
    kinds = header.get_list(_KEY + "token_type", int) or [Kind.NORMAL] * len(texts)
    scores = header.get_list(_KEY + "scores", float, int) or [0.0] * len(texts)
    if len(kinds) != len(texts) or len(scores) != len(texts):
        raise DamagedError(header.path, "its tokens, types and scores differ in number")
    if strange := set(kinds) - set(Kind):
        raise DamagedError(header.path, f"a token has the unknown type {min(strange)}")
    for rank, text in enumerate(texts):
        # llama.cpp's converter writes `[PAD<id>]` for an id that has no token. The type that it
        # gives these varies, so they are recognised by their text.
        if not text or (text[0] == "[" and text == f"[PAD{rank}]"):
            texts[rank], kinds[rank] = f"[PAD{rank}]", Kind.UNUSED
    if len(set(texts)) < len(texts):
        raise DamagedError(header.path, "two of its tokens are the same")
    return Pieces(texts, scores, kinds)


def _with_scores(header: GgufHeader, found: Pieces) -> Vocabulary:
    """Read a tokenizer in SentencePiece's style."""
    if _KEY + "scores" not in header.values:
        raise DamagedError(header.path, "its tokens have no scores")
    if header.get(_KEY + "remove_extra_whitespaces", bool):
        feature = "a normaliser that drops spaces (remove_extra_whitespaces)"
        raise UnsupportedError(header.path, feature)
    has_prefix = header.get(_KEY + "add_space_prefix", bool) is not False
    stages = replace(_SPACES_MARKED, prefix_space="always" if has_prefix else "never")
    roles = _role_ids(header, found, _SENTENCEPIECE_ROLES)
    stages = _with_added_tokens(stages, header, found)
    # llama.cpp finds added tokens before it turns spaces into `▁`. But merging can still produce
    # one that contains `▁`, so such a token is also kept as an ordinary one.
    marked = {token.id for token in stages.always_matched if spelling.SPACE_MARK in token.text}
    kinds = [Kind.NORMAL if rank in marked else kind for rank, kind in enumerate(found.kinds)]
    vocabulary = Vocabulary(stages, pieces.to_model(replace(found, kinds=kinds), header.path))
    return checked(_configured(vocabulary, header, found, roles, adds_bos=True), header.path)


def _with_merges(
    header: GgufHeader, found: Pieces, frame: Vocabulary, *, adds_bos: bool
) -> Vocabulary:
    """Add the file's tokens and merges to `frame`, a tokenizer that has none yet."""
    if frame.model.alphabet == "bytes":
        found = _with_unspellable_as_special(found)
    kinds, unused = found.kinds, int(Kind.UNUSED)
    vocab = {text: rank for rank, text in enumerate(found.texts) if kinds[rank] != unused}
    merges = msgspec.json.encode(header.values.pop(_KEY + "merges", None))
    spelled = merge_lists.read(msgspec.json.encode(vocab), merges, header.path)
    roles = _role_ids(header, found, {})
    stages = _with_added_tokens(frame.stages, header, found)
    # Some files give the ordinary type to a token such as bos. Make it special if no merge makes
    # it.
    texts = {found.texts[rank]: rank for rank in roles.values() if kinds[rank] == Kind.NORMAL}
    more = {text: i for text, i in texts.items() if len(text) > 1 and not spelled.is_merged(text)}
    frame = replace(frame, stages=replace(stages, specials={**stages.specials, **more}))
    frame = _configured(frame, header, found, roles, adds_bos=adds_bos)
    return merge_lists.build(frame, spelled, header.path)


def _with_unspellable_as_special(found: Pieces) -> Pieces:
    """Mark as special each token that has a character outside GPT-2's alphabet for bytes.

    No text encodes to such a token. Command R has emoji of this kind.
    """
    kinds = list(found.kinds)
    for rank in compress(count(), map(spelling.NOT_A_BYTE.search, found.texts)):
        if kinds[rank] == Kind.NORMAL:
            kinds[rank] = Kind.CONTROL
    return replace(found, kinds=kinds)


def _with_added_tokens(stages: Stages, header: GgufHeader, found: Pieces) -> Stages:
    specials = found.ids_of(Kind.CONTROL, Kind.UNKNOWN)
    added = {text: AddedToken(text, i) for text, i in found.ids_of(Kind.USER_DEFINED).items()}
    if re.search("phi-?3", header.get("general.name", str) or "", re.IGNORECASE):
        named = specials | {text: token.id for text, token in added.items()}
        added |= {token.text: token for token in llama_cpp.as_in_phi3(named)}
    in_order = sorted(added.values(), key=lambda token: token.id)
    return replace(stages, specials=specials, added=tuple(in_order))


def _role_ids(header: GgufHeader, found: Pieces, usual: dict[str, int]) -> dict[str, int]:
    """The token id for each role, from the header or else from the defaults in `usual`.

    As in llama.cpp, an id that is out of range is ignored.
    """
    stated = {role: header.get(_KEY + key, int) for role, key in _ROLE_KEYS.items()}
    ids = (*usual.items(), *stated.items())
    return {role: i for role, i in ids if i is not None and 0 <= i < len(found.texts)}


def _configured(
    frame: Vocabulary, header: GgufHeader, found: Pieces, roles: dict[str, int], *, adds_bos: bool
) -> Vocabulary:
    """Add the roles, the chat templates, and whether bos and eos go around each text."""
    adds = []
    for role, usually in (("bos", adds_bos), ("eos", False)):
        stated = header.get(f"{_KEY}add_{role}_token", bool)
        adds += [role] * (usually if stated is None else stated)
    prefix = "tokenizer.chat_template."
    named: list[dict[str, Any]] = [
        {"name": key.removeprefix(prefix), "template": header.get(key, str)}
        for key in header.values
        if key.startswith(prefix) and header.values[key]
    ]
    default = header.get("tokenizer.chat_template", str) or None
    stored = settings.TokenizerSettings({"chat_template": named} if named else {}, [], default)
    texts = {role: found.texts[rank] for role, rank in roles.items()}
    return settings.configure(frame, stored, texts, adds)


LOADER = Loader(
    in_folders=("*-00001-of-*.gguf", "*.gguf"),
    recognises=lambda file: file.head.startswith(MAGIC),
    read=_read,
    read_start=GgufHeader,
)
