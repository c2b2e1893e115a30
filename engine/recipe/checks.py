"""Builds the errors for invalid options. Each names the option's flag and says what to do."""

from typing import Any

from toktui.engine.base.errors import UsageError


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def invalid(field: str, cause: str, remedy: str = "") -> UsageError:
    """An error whose sentence begins with the field's flag."""
    return about_option(field, f" {cause}", remedy)


def about_option(field: str, after_flag: str, remedy: str) -> UsageError:
    error = UsageError(flag(field) + after_flag, remedy, field)
    error.after_flag = after_flag
    return error


def check_choice(field: str, value: Any, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise invalid(field, f"cannot be {value!r}.", f"Choose from {', '.join(choices)}.")
