"""Describes a tokenizer's normaliser, split, encoding and chat settings, for the CLI and app."""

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
    "sentencepiece": "a space before each text",
}


def describe_stages(vocabulary: Vocabulary) -> list[tuple[str, str]]:
    """A label and a description for each of these features that the tokenizer has."""
    stages, template = vocabulary.stages, vocabulary.chat_template
    changes = [
        (stages.normalization or "").upper(),
        _PREFIXES[stages.prefix_space],
        "▁ is a space" if stages.metaspace else "",
    ]
    facts = [
        ("Normaliser", ", ".join(filter(None, changes))),
        ("Pattern", _pattern_name(vocabulary)),
        ("Regex", visible(vocabulary.pattern)),
        ("Encoding", vocabulary.model.description),
        ("Roles", ", ".join(f"{role} {visible(text)}" for role, text in vocabulary.roles.items())),
        ("Chat", f"a template of {plural(len(template), 'character')}" if template else ""),
    ]
    return [(label, text) for label, text in facts if text]


def _pattern_name(vocabulary: Vocabulary) -> str:
    if vocabulary.stages.steps is not None:
        return ", then ".join(map(_step_name, vocabulary.stages.steps)) or "none: text is not split"
    name, digits = name_pattern(vocabulary.pattern) or ("", None)
    return f"{name} with --digits {digits}" if digits else name


def _step_name(step: SplitStep) -> str:
    name, digits = name_pattern(step.regex) or (visible(step.regex), None)
    text = visible(step.regex) if digits else name
    return (text or step.kind) + (f" ({step.behavior})" if step.behavior != "Isolated" else "")
