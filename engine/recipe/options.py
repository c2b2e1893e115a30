"""Declares options. Each is a field of a frozen dataclass, made with the function `option`.

The CLI's flag, the row in the app's form, the Python keyword and the printed command are all
generated from that field.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, Literal, TypeVar, get_args

from toktui.engine.base.errors import UsageError
from toktui.engine.recipe.checks import about_option, check_choice, flag, invalid
from toktui.engine.recipe.kinds import SWITCH, ValueKind

Value = TypeVar("Value")
Group = Literal[
    "Options",
    "Recipe",
    "Special tokens",
    "Mixing and extending",
    "Documents",
    "Conversations",
    "Limits",
    "Reading",
    "Resources",
]
GROUPS: tuple[Group, ...] = get_args(Group)


@dataclass(frozen=True, kw_only=True)
class Option:
    name: str = ""
    default: Any
    kind: ValueKind
    group: Group
    label: str
    """The option's name in the app's form."""
    help: str
    metavar: str
    unset: str
    """What help and forms show for a default of 0 or None, such as "no limit"."""
    choices: tuple[str, ...]
    suggested: tuple[str, ...]
    """Values for a form to offer, where others are valid too."""
    aliases: tuple[str, ...]
    negatable: bool
    """Whether a switch has a `--no-` flag too, because it is not always off by default."""

    @property
    def flag(self) -> str:
        return flag(self.name)

    @property
    def no_flag(self) -> str:
        return flag(f"no_{self.name}")

    def read(self, value: Any) -> Any:
        """Convert a Python value, or text as it is typed (`"500M"`), to the option's type."""
        if self.default is None and self.unset == "none" == value and "none" not in self.choices:
            return None  # the help and the form show this default as "none"
        try:
            return self.kind.read(value)
        except UsageError as error:
            raise about_option(self.name, f": {error.cause}", error.remedy) from None
        except (TypeError, ValueError, OverflowError):
            raise invalid(self.name, f"cannot be {value!r:.60}.", self.kind.remedy) from None

    def words(self, value: Any) -> list[str]:
        """The words on a command line that give the option this value."""
        if self.kind is SWITCH:
            return [self.flag] if value else [self.no_flag] * (self.negatable and value is False)
        values = value if self.kind.repeatable else [value]
        return [word for each in values for word in (self.flag, self.kind.spell(each))]

    def check(self, value: Any) -> None:
        if self.choices and value != self.default:
            check_choice(self.name, value, self.choices)
        if fault := self.kind.fault(value):
            raise invalid(self.name, fault, self.kind.remedy)


def option(
    default: Any,
    kind: ValueKind,
    group: Group,
    label: str,
    help: str,
    *,
    metavar: str = "",
    unset: str = "",
    choices: tuple[str, ...] = (),
    suggested: tuple[str, ...] = (),
    aliases: tuple[str, ...] = (),
    negatable: bool = False,
) -> Any:
    """Declare a dataclass's field as an option, whose flag is named after the field."""
    declared = Option(
        default=default,
        kind=kind,
        group=group,
        label=label,
        help=help,
        metavar=metavar or kind.metavar,
        unset=unset,
        choices=choices,
        suggested=suggested,
        aliases=aliases,
        negatable=negatable,
    )
    return field(default=default, metadata={Option: declared})


@cache
def options_of(*owners: type) -> Mapping[str, Option]:
    """The options that these dataclasses declare, by name, in the order of their groups."""
    declared = [
        replace(each.metadata[Option], name=each.name)
        for owner in owners
        for each in fields(owner)
        if Option in each.metadata
    ]
    return {each.name: each for each in sorted(declared, key=lambda o: GROUPS.index(o.group))}


def check_options(value: Any) -> None:
    """Validate each option of a dataclass instance. Call this first in `__post_init__`."""
    owner: type = type(value)
    for name, each in options_of(owner).items():
        each.check(getattr(value, name))


def read_options(owner: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the options in `given` that the dataclass `owner` declares. None is left out."""
    declared = options_of(owner)
    return {
        name: declared[name].read(value)
        for name, value in given.items()
        if name in declared and value is not None
    }


def build(owner: type[Value], given: Mapping[str, Any]) -> Value:
    """Make the dataclass `owner` from the options in `given` that it declares."""
    return owner(**read_options(owner, given))


def refuse_unknown(given: Mapping[str, Any], *owners: type) -> None:
    """Raise for a keyword that none of these dataclasses declares."""
    known = options_of(*owners)
    for name in given.keys() - known.keys():
        raise UsageError(f"There is no option {name!r}.", f"Choose from {', '.join(known)}.", name)


def changed_options(value: Any, defaults: Any = None) -> dict[str, Any]:
    """The options in which `value` differs from `defaults`, or from the declared defaults."""
    owner: type = type(value)
    return {
        name: getattr(value, name)
        for name, each in options_of(owner).items()
        if getattr(value, name) != getattr(defaults, name, each.default)
    }


def flag_words(value: Any, defaults: Any = None) -> list[str]:
    """The flags for the options that `changed_options` finds."""
    owner: type = type(value)
    changed = changed_options(value, defaults)
    return [word for name in changed for word in options_of(owner)[name].words(changed[name])]
