"""A tokenizer's stages in words, for both front ends."""

from toktui.engine.base.display import visible
from toktui.engine.base.units import plural
from toktui.engine.tokenizer.patterns import name_pattern
from toktui.engine.tokenizer.stages import SplitStep
from toktui.engine.tokenizer.vocabulary import Vocabulary

_PREFIXES = {
    "never": "",
    "missing": "a space before text that has none",
    "first": "a space before a document that has none",
    "always": "a space before each text",
}


def describe_stages(vocabulary: Vocabulary) -> list[tuple[str, str]]:
    """Labels and their texts. A stage that the tokenizer does not have is left out."""
    template = vocabulary.chat_template
    facts = [
        *(
            _core_stages(vocabulary)
            if vocabulary.model.runs_in_core
            else _library_model(vocabulary)
        ),
        ("Roles", ", ".join(f"{role} {visible(text)}" for role, text in vocabulary.roles.items())),
        ("Chat", f"a template of {plural(len(template), 'character')}" if template else ""),
    ]
    return [(label, text) for label, text in facts if text]


def _library_model(vocabulary: Vocabulary) -> list[tuple[str, str]]:
    return [("Encoding", f"{vocabulary.model.name}, run by Hugging Face's tokenizers")]


def _core_stages(vocabulary: Vocabulary) -> list[tuple[str, str]]:
    changes = [
        (vocabulary.stages.normalization or "").upper(),
        _PREFIXES[vocabulary.stages.prefix_space],
        "▁ is a space" if vocabulary.stages.metaspace else "",
    ]
    encoding = "merges in the order of their list" if vocabulary.model.table.listed else ""
    return [
        ("Normaliser", ", ".join(filter(None, changes))),
        ("Pattern", _pattern_name(vocabulary)),
        ("Regex", visible(vocabulary.pattern)),
        ("Encoding", "longest match" if vocabulary.model.matching == "longest" else encoding),
    ]


def _pattern_name(vocabulary: Vocabulary) -> str:
    if vocabulary.stages.steps is not None:
        return ", then ".join(map(_step_name, vocabulary.stages.steps)) or "none: text is not split"
    name, digits = name_pattern(vocabulary.pattern) or ("", None)
    return f"{name} with --digits {digits}" if digits else name


def _step_name(step: SplitStep) -> str:
    name, digits = name_pattern(step.regex) or (visible(step.regex), None)
    text = visible(step.regex) if digits else name
    return (text or step.kind) + (f" ({step.behavior})" if step.behavior != "Isolated" else "")
