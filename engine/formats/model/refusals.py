"""Refusing the models whose settings show that a new tokenizer would change their behaviour.

Throughout, `ours` is the new tokenizer, `theirs` is the model's original one, and `name` is the
model's name for messages.
"""

from collections.abc import Mapping

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats.hf import classes
from toktui.engine.formats.model import model_types, settings
from toktui.engine.formats.model.embeddings import BY_HAND
from toktui.engine.formats.model.model_types import UntestedModelError
from toktui.engine.formats.model.rows import RowPlan
from toktui.engine.formats.model.settings import Json
from toktui.engine.formats.model.weights import QuantisedError
from toktui.engine.hub.model_files import CONFIG, is_model_settings
from toktui.engine.tokenizer.vocabulary import Vocabulary


def check_settings(files: Mapping[str, Json], name: str, *, adds_tokens: bool) -> None:
    """Refuse a model whose JSON settings show that it cannot be adapted.

    Call this before fetching the weights, which may take an hour.
    """
    config = files[CONFIG]
    for key in ("quantization_config", "quantization", "compression_config"):
        if any(section.get(key) for section in settings.sections(config)):
            raise QuantisedError(name, f"its {CONFIG} has a {key}")
    if any("vocab_offset" in section for section in settings.sections(config)):
        cause = f"{name} takes every id from its vocab_offset on for a part of an image or a sound."
        raise ToktuiError(cause, BY_HAND)
    if adds_tokens and _has_timestamps(files):
        raise ToktuiError(
            f"transformers takes every id of {name} after its no_timestamps_token_id for a "
            "timestamp, and would so misread the new tokens.",
            BY_HAND,
        )
    has_no_text_section = len(settings.text_sections(config)) == 1 and "vocab_size" not in config
    if has_no_text_section and "vision_config" in config:
        raise ToktuiError(
            f"The {CONFIG} of {name} has no settings of its language model to update.",
            "Load the model in transformers and call save_pretrained, which writes them all.",
        )


def check_split(config: Json, ours: Vocabulary, theirs: Vocabulary, name: str) -> None:
    """Raise if `ours` has a new split pattern that transformers would replace with the old one."""
    own_class = classes.WHATEVER_IS_NAMED.get(str(config.get("model_type")), classes.GENERIC)
    if own_class != classes.GENERIC and ours.pattern != theirs.pattern:
        raise ToktuiError(
            f"transformers loads the tokenizer of {name} as {own_class}, which keeps the model's "
            "own split and so would not reach the new tokens.",
            "Extend it without --join-marks or superwords.",
        )


def check_prunable(config: Json, name: str, context: Context, *, allow_untested: bool) -> None:
    """Raise if pruning was not tested on this type of model, or warn if the user allows it."""
    own = config.get("model_type")
    # A multimodal model contains a language model with a type of its own. If that is the outer type
    # plus "_text", the outer type's test covers it. Any other, as in LLaVA, must be checked too.
    inner = (section.get("model_type") for section in settings.text_sections(config))
    for model_type in (own, *(each for each in inner if each not in (None, f"{own}_text"))):
        if not isinstance(model_type, str) or model_type not in model_types.TESTED:
            kind = f"the type {model_type}" if model_type else "no model_type"
            cause = (
                f"{name} has {kind}, on which pruning was not tested. Pruning moves ids, and some "
                "models depend on them in ways that their files do not show."
            )
            if not allow_untested:
                raise UntestedModelError(cause)
            context.warn(f"{cause} Compare the export's logits with the original's.")
            return


def check_plan(
    plan: RowPlan,
    files: Mapping[str, Json],
    theirs: Vocabulary,
    old_rows: int,
    name: str,
) -> None:
    """Raise if the new order of the rows breaks what the model's settings rely on."""
    if len(theirs.tokens) > old_rows:
        cause = f"The tokenizer of {name} has {theirs.size:,} ids, but its embeddings {old_rows:,}."
        raise ToktuiError(cause, "Give a model whose weights go with its tokenizer.")
    moved = {old for old, new in plan.new_ids.items() if old != new}
    for file, content in files.items():
        for old, key in settings.needed_ids(content, file).items():
            if old < len(theirs.tokens) and old not in plan.new_ids:
                raise ToktuiError(
                    f"{name} has the id {old} as its {key} in {file}, and that token was pruned.",
                    f"Prune {name} itself, which keeps the tokens that its configuration names.",
                )
    config = files[CONFIG]
    follows_padding = config.get("model_type") in model_types.POSITIONS_FOLLOW_PADDING
    if follows_padding and config.get("pad_token_id") in moved:
        cause = f"{name} numbers its positions from its pad_token_id, and that id would move."
        raise ToktuiError(cause, BY_HAND)
    if _has_timestamps(files) and plan.new_ids.get(old_rows - 1) != len(plan.pieces) - 1:
        raise ToktuiError(
            f"The last rows of {name} stand for timestamps, and would not be the export's last.",
            "Leave out --pad-to, and give a model whose tokenizer lists its timestamps.",
        )
    moved_specials = moved & set(theirs.named.values())
    for file in filter(is_model_settings, files):
        for key, number in settings.unexplained_numbers(files[file]):
            if number in moved_specials:
                raise ToktuiError(
                    f"{name} has {number} as its {key} in {file}. That is also the id of an added "
                    "token that moves, and toktui cannot tell whether the setting means it.",
                    BY_HAND,
                )


def _has_timestamps(files: Mapping[str, Json]) -> bool:
    return files[CONFIG].get("model_type") == "whisper" or any(
        content.get("no_timestamps_token_id") for content in files.values()
    )
