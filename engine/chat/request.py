"""What is sent to a worker that renders conversations, and what comes back."""

from typing import Literal

import msgspec

Note = Literal["spelled", "reasoning", "shortened", "parsed", "unended", "role"]

NOTES: dict[Note, str] = {
    "spelled": "spelled a special token, which stays text",
    "reasoning": "had reasoning that the template leaves out on purpose",
    "shortened": "had text that the template takes out of a message",
    "parsed": "had arguments as a string of JSON, which were read as an object",
    "unended": "had a turn that the template ends with no token",
    "role": "had a role that toktui does not know, and does not take for the assistant",
}
"""The words for each note in a summary, where they follow a count such as "3 conversations"."""

LOSSES: tuple[Note, ...] = "reasoning", "shortened"
"""The notes that mean that some text is not in the ids."""


class Setup(msgspec.Struct, frozen=True):
    """All that rendering needs to know of a tokenizer."""

    template: str
    tool_template: str | None
    """The second template that some models have, for conversations with tools."""
    roles: dict[str, str]
    specials: tuple[str, ...]
    added: tuple[str, ...]
    """The added tokens that are not special."""


class Request(msgspec.Struct, frozen=True):
    rows: list[str]
    """The JSON of each conversation."""
    column: str | None = None
    """The key of a row's messages, if it is not one of the usual ones."""
    prompt: bool = False
    """Whether to end each text with the prompt for an answer. Nothing is then marked to learn."""
    setup: Setup | None = None
    """The templates and tokens, or None if the worker has them from an earlier request."""


class Rendered(msgspec.Struct, frozen=True, array_like=True, tag=True):
    text: str
    learned: list[tuple[int, int]]
    escape: str | None
    """The character that was put inside special tokens that a message spelled, or None if none.

    It makes the encoder treat those spellings as ordinary text.
    """
    notes: list[Note]


class Refusal(msgspec.Struct, frozen=True, array_like=True, tag=True):
    cause: str
    remedy: str
    is_of_template: bool = False
    """Whether the fault is the template's, rather than this conversation's."""


Reply = list[Rendered | Refusal]
