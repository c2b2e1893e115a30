"""How a wrong option is reported: by its flag, with the remedy."""

from typing import Any

from toktui.engine.base.errors import UsageError


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def invalid(field: str, cause: str, remedy: str = "") -> UsageError:
    """An error whose sentence begins with the field's flag."""
    return UsageError(f"{flag(field)} {cause}", remedy, field)


def check_choice(field: str, value: Any, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise invalid(field, f"cannot be {value!r}.", f"Choose from {', '.join(choices)}.")
