"""Reads Mistral's `tekken.json`: tokens as in tiktoken, with ids that follow the special tokens."""

import binascii
from typing import Any

from toktui.engine.formats import published, ranks
from toktui.engine.formats.loader import Candidate, Loader, LoaderContext
from toktui.engine.formats.parsing import DamagedError, check_id, id_table, is_text, tokens_by_id
from toktui.engine.tokenizer.models import Bpe
from toktui.engine.tokenizer.stages import Stages
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

# Early files list no special tokens. Mistral's library then uses these.
_FIRST_SPECIALS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] "
    "[/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] "
    "[SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)
_ROLES = {"bos": "<s>", "eos": "</s>", "pad": "<pad>", "unk": "<unk>"}


def _read(file: Candidate, how: LoaderContext) -> Vocabulary:
    document, path = file.document, file.path
    try:
        config = document["config"]
        size, first = config["default_vocab_size"], config["default_num_special_tokens"]
        check_id(size - 1, path)
        check_id(first, path)
        entries = [
            (binascii.a2b_base64(entry["token_bytes"], strict_mode=True), first + entry["rank"])
            for entry in document["vocab"][: size - first]  # the file has more than the model uses
        ]
        specials = _specials(document.get("special_tokens"), first)
        if len(entries) + len(specials) != size or not is_text(config["pattern"]):
            raise ValueError(size)
    except (KeyError, TypeError, ValueError) as error:
        raise DamagedError(path, "its tokens do not fit its Tekken configuration") from error
    vocabulary = Vocabulary(
        Stages(pattern=config["pattern"], specials=id_table(specials, '"special_tokens"', path)),
        Bpe(_core.TokenTable(tokens_by_id(entries, path))),
        roles={role: text for role, text in _ROLES.items() if text in specials},
    )
    if bos := vocabulary.roles.get("bos"):
        vocabulary = published.beginning_with(bos, vocabulary)
    return ranks.checked_for_tiktoken(vocabulary, path)


def _specials(listed: Any, count: int) -> dict[str, int]:
    names = {entry["rank"]: entry["token_str"] for entry in listed or ()}
    names = names or dict(enumerate(_FIRST_SPECIALS.split()))
    return {names.get(rank, f"<SPECIAL_{rank}>"): rank for rank in range(count)}


LOADER = Loader(
    in_folders=("tekken*.json",),
    recognises=lambda file: (
        isinstance(file.document.get("vocab"), list) and "config" in file.document
    ),
    read=_read,
)
