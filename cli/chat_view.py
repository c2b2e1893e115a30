"""The summary of `toktui encode --chat`."""

from toktui.cli.terminal import paint, say
from toktui.engine.base.display import visible
from toktui.engine.base.units import plural
from toktui.engine.chat.request import NOTES
from toktui.engine.encoding.chat_summary import ChatSummary


def chat_rows(chat: ChatSummary, tokens: int) -> list[tuple[str, str]]:
    lengths = chat.lengths
    spread = (
        f"{lengths.shortest:,} to {lengths.longest:,} tokens; half have at most "
        f"{lengths.median:,}, 90% {lengths.p90:,} and 99% {lengths.p99:,}"
    )
    dropped = [
        *[f"{chat.too_long:,} longer than --max-tokens"] * bool(chat.too_long),
        *[plural(chat.skipped, "bad row")] * bool(chat.skipped),
    ]
    notes = ((chat.notes[name], text) for name, text in NOTES.items() if name in chat.notes)
    return [
        ("Learned", f"{chat.learned_tokens:,} tokens, {chat.learned_tokens / max(tokens, 1):.1%}"),
        ("Lengths", spread),
        ("Dropped", ", and ".join(dropped) or "none"),
        ("Cut", _conversations(chat.cut) if chat.cut else ""),
        (
            "Nothing to learn",
            _conversations(chat.nothing_to_learn) if chat.nothing_to_learn else "none",
        ),
        *(("Note", f"{_conversations(count)} {text}") for count, text in notes),
    ]


def show_example(chat: ChatSummary) -> None:
    """Print one conversation, and mark the text that the model is trained to write.

    That text is green or, where there is no colour, in brackets.
    """
    if not chat.example:
        return
    has_colour = paint("", "green") != ""
    say(f"\nOne conversation. What is {'green' if has_colour else 'in ⟦brackets⟧'} is learned.")
    lines = [""]
    for passage in chat.example:
        text = visible(passage.text, multiline=True)
        text = f"⟦{text}⟧" if passage.learned and not has_colour else text
        first, *rest = (paint(t, "green" if passage.learned else "dim") for t in text.split("\n"))
        lines[-1] += first
        lines += rest
    for line in lines:
        say(f"  {line}")


def _conversations(count: int) -> str:
    return plural(count, "conversation")
