"""Finds the tokens that pruning should keep because the model needs them, even if no text does."""

import re
from contextlib import suppress

from toktui.engine.tokenizer.vocabulary import Vocabulary

_CHAT_ROLES = ("system", "user", "assistant", "tool", "model")
# What divides a template's own text from its code: Jinja's tags and the quotes of its strings.
_TEMPLATE_SYNTAX = re.compile(r"\{[{%#]-?|-?[}%#]\}|['\"]")


def fixed_ids(vocabulary: Vocabulary) -> set[int]:
    """The ids that must stay: added tokens, bos, eos and the like, and any the settings name."""
    fixed = {*vocabulary.named.values(), vocabulary.model.fallback.unknown_id}
    texts = (*vocabulary.config.token_texts, *vocabulary.roles.values())
    fixed |= {vocabulary.ranks.get(text.encode()) for text in texts}
    if lineage := vocabulary.lineage:
        configured = set(lineage.configured_ids)
        fixed |= {own for own, old in enumerate(lineage.kept) if old in configured}
    return {rank for rank in fixed if rank is not None}


def chat_ids(vocabulary: Vocabulary) -> set[int]:
    """The ids of the chat template's fixed text, by which the model recognises each turn."""
    if vocabulary.chat_template is None:
        return set()
    encoder = vocabulary.encoder.allow(list(vocabulary.specials))
    stretches = _TEMPLATE_SYNTAX.split(vocabulary.chat_template.replace("\\n", "\n"))
    # A special token goes first, so that the encoder puts no space before a role's name.
    before = next(iter(vocabulary.specials), "")
    roles = (f"{start}{role}\n" for role in _CHAT_ROLES for start in ("", before))
    ids: set[int] = set()
    for text in (*stretches, *roles):
        with suppress(ValueError):  # the tokenizer cannot encode it now either
            ids.update(encoder.encode(text))
    return ids
