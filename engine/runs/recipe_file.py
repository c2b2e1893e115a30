"""Reads and writes a recipe, the sources and options of a training, as a TOML file.

People edit these files and keep them in git. An exported one also has fingerprints (short hashes)
of its sources, options and tokenizer, which `Origin` holds.
"""

import difflib
import json
import os
import textwrap
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from toktui.engine.base.errors import ToktuiError, UsageError, explain_os_error
from toktui.engine.base.files import user_path
from toktui.engine.base.lfs import refuse_lfs_pointer
from toktui.engine.hub import HUB_PREFIX
from toktui.engine.hub.datasets import DATASETS
from toktui.engine.recipe.checks import flag
from toktui.engine.recipe.forbidden import FILE_PREFIX, FORBIDDEN
from toktui.engine.recipe.keywords import OPTIONS, changed_options, make_recipe
from toktui.engine.recipe.kinds import NAME, NAMES, TEXTS
from toktui.engine.recipe.options import options_of
from toktui.engine.recipe.origin import Origin, fingerprint, source_key
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.tokenizer.vocabulary import Vocabulary

_HEADING = """\
# A recipe for toktui. Train it with: toktui train --recipe {name}
# A key is a flag of `toktui train`, and flags override it. Paths are relative to this file.
"""
_ABOUT_MADE = "# With these fingerprints, a training says whether it gave the same tokenizer again."
_SOURCE_KEYS = ("path", "share", "fingerprint")
_MADE_KEYS = ("toktui", "options", "result")
_COMMAND_LINE_ONLY = ("name", "out", "export", "encode", "force", "headless", "json")
_RIVALS = (
    ("vocab_size", "add"),
    ("holdout", "validation"),
    ("mix", "temperature"),
    ("extend", "like"),
)
"""Pairs of options that exclude each other. A flag for either overrides both in the file."""
_MOST_BYTES = 64_000_000
_WIDTH = 100


def read_recipe(
    file: str | os.PathLike[str], sources: Sequence[str] = (), **overrides: Any
) -> Recipe:
    """Read a recipe file. `sources`, and the `overrides` that are not None, replace the file's."""
    try:
        path = user_path(NAME.read(file))
    except TypeError:
        raise UsageError(f"{file!r:.60} is not a recipe file.", "Give a path.", "recipe") from None
    return parse_recipe(_read(path), path, sources, overrides)


def parse_recipe(
    text: str, path: Path, sources: Sequence[str], overrides: Mapping[str, Any]
) -> Recipe:
    """Like `read_recipe`, for the text of the file at `path`."""
    overrides = {name: value for name, value in overrides.items() if value is not None}
    try:
        own_sources, options, origin = _interpret(_parse(text, path), path)
    except UsageError as error:
        raise _in_file(path, error) from None
    for rivals in _RIVALS:
        if overrides.keys() & rivals:
            options = {name: value for name, value in options.items() if name not in rivals}
    if sources:  # the file's shares apply only to the file's own sources
        options.pop("mix", None)
    if not (sources or own_sources):
        raise UsageError(f"{path} names no sources.", 'Add a line such as sources = ["corpus"].')
    try:
        recipe = make_recipe(sources or own_sources, **options | overrides)
    except UsageError as error:
        raise error if error.field in overrides else _in_file(path, error) from None
    return replace(recipe, origin=origin)


def write_recipe(recipe: Recipe, origin: Origin) -> str:
    """The text of the file `origin.file`. The recipe's paths must be absolute."""
    relative = partial(_relative, folder=origin.file.parent.resolve())
    lines = [_HEADING.format(name=_spell(origin.file.name)[1:-1]), "sources = ["]
    for source, share in zip(recipe.sources, recipe.mix or [0] * len(recipe.sources), strict=True):
        entry = (relative(source), share, origin.sources.get(source_key(source)))
        lines.append(f"  {_spell(dict(zip(_SOURCE_KEYS, entry, strict=True)))},")
    lines += ["]", ""]
    for name, value in _with_paths(changed_options(recipe), relative).items():
        if name != "mix":
            lines += textwrap.wrap(
                OPTIONS[name].help, _WIDTH, initial_indent="# ", subsequent_indent="# "
            )
            lines += [_assignment(name, value), ""]
    made = {key: getattr(origin, key) for key in _MADE_KEYS}
    return "\n".join([*lines, _ABOUT_MADE, _assignment("made", made), ""])


def result_fingerprint(vocabulary: Vocabulary) -> str:
    """A digest of a tokenizer's ids, roles and template, whichever file they came from."""
    parts = [vocabulary.digest, dict(vocabulary.roles), vocabulary.chat_template]
    return fingerprint(json.dumps(parts, sort_keys=True).encode())


def options_fingerprint(recipe: Recipe, sources: Mapping[str, str]) -> str:
    """A hash of a recipe that does not depend on where its files are.

    `sources` has the fingerprint of each source's content, by `source_key`.
    """
    named = [sources.get(source_key(each)) or _last_name(each) for each in recipe.sources]
    options = _with_paths(changed_options(recipe), _last_name)
    return fingerprint(json.dumps([named, options], sort_keys=True).encode())


def _read(path: Path) -> str:
    refuse_lfs_pointer(path)
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ToktuiError(f"{path} is too large to be a recipe.", "Give a corpus as a source.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise explain_os_error(error, "read", path) from error
    except UnicodeDecodeError:
        raise ToktuiError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        remedy = "Write key = value, with text in quotes. Text with a backslash takes single ones."
        raise ToktuiError(f"{path} is not valid TOML: {error}.", remedy) from None


def _interpret(document: Mapping[str, Any], path: Path) -> tuple[list[str], dict[str, Any], Origin]:
    """Return a parsed file's sources, options and origin, with paths joined to its folder."""
    options = _with_known_keys(document, [*options_of(Recipe), "sources", "made"])
    made = options.pop("made", {})
    if not (isinstance(made, dict) and all(isinstance(each, str) for each in made.values())):
        raise UsageError("`made` is not as toktui wrote it.", "Remove it.")
    entries = list(_source_entries(options.pop("sources", [])))
    locate = partial(_locate, folder=path.parent)
    sources = [locate(each["path"], is_source=True) for each in entries]
    if any("share" in each for each in entries):
        if "mix" in options:
            raise UsageError("`mix` and the sources' `share` both give the shares.", "Keep one.")
        options["mix"] = ",".join(map(_share, entries))
    for name, value in options.items():
        if OPTIONS[name].kind is FORBIDDEN:
            options[name] = _with_lists_located(value, path.parent)
        elif OPTIONS[name].kind in (NAME, NAMES):
            options[name] = OPTIONS[name].read(value)
    pairs = zip(map(source_key, sources), entries, strict=True)
    known = {key: str(each["fingerprint"]) for key, each in pairs if "fingerprint" in each}
    origin = Origin(file=path, sources=known, **_with_known_keys(made, _MADE_KEYS))
    return sources, _with_paths(options, locate), origin


def _source_entries(listed: Any) -> Iterator[dict[str, Any]]:
    for each in listed if isinstance(listed, list) else [listed]:
        entry = _with_known_keys(each, _SOURCE_KEYS) if isinstance(each, dict) else {"path": each}
        if not (isinstance(entry.get("path"), str) and entry["path"].strip()):
            remedy = 'Write "corpus" or { path = "corpus", share = 60 }.'
            raise UsageError(f"The source {each!r:.60} has no path.", remedy)
        yield entry


def _share(entry: Mapping[str, Any]) -> str:
    if "share" not in entry:
        raise UsageError(f"{entry['path']} has no share.", "Give every source one, or none.")
    try:
        (share,) = OPTIONS["mix"].read(str(entry["share"]))
    except ValueError:
        cause = f"The share of {entry['path']} cannot be {entry['share']!r:.60}."
        raise UsageError(cause, "Give a number, such as 60 or 2.5.") from None
    return repr(share)


def _with_known_keys(table: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """Normalise keys, as `--Vocab-Size` to `vocab_size`, and refuse any that is not `known`."""
    found = {}
    for key, value in table.items():
        name = key.strip().lower().lstrip("-").replace("-", "_")
        if name not in known:
            raise UsageError(f"There is no key {key!r:.60} here.", _about_unknown(name, known))
        if name in found:
            raise UsageError(f"The key {name} is there twice.", "Keep one.")
        found[name] = value
    return found


def _about_unknown(name: str, known: Collection[str]) -> str:
    if name in options_of(Recipe):  # TOML gives a key to the last heading above it
        return "Move it to the top of the file, above any [heading]."
    if name in OPTIONS or name in _COMMAND_LINE_ONLY:
        return f"It does not change the tokenizer, so give {flag(name)} on the command line."
    if near := difflib.get_close_matches(name, known, n=1):
        return f"Did you mean {near[0]}?"
    if "sources" in known:
        return "The keys are `sources` and the options that `toktui train --help` lists."
    return f"Choose from {', '.join(known)}."


def _in_file(path: Path, error: UsageError) -> UsageError:
    cause = error.field + error.after_flag if error.after_flag else error.cause
    return UsageError(f"{path}: {cause}", error.remedy, "recipe")


def _with_paths(options: Mapping[str, Any], convert: Callable[[str], str]) -> dict[str, Any]:
    """Apply `convert` to every value that may be a path."""
    converted = dict(options)
    for name, value in options.items():
        if OPTIONS[name].kind is NAME and value:
            converted[name] = convert(value)
        elif OPTIONS[name].kind is NAMES:
            converted[name] = tuple(map(convert, value))
    return converted


def _with_lists_located(entries: Any, folder: Path) -> Any:
    """Make each @FILE of `forbid` start from the recipe's folder."""
    try:
        texts = TEXTS.read(entries)
    except TypeError:
        return entries  # the option's own check says what is wrong
    return [
        f"{FILE_PREFIX}{folder / user_path(text[1:])}" if text.startswith(FILE_PREFIX) else text
        for text in texts
    ]


def _locate(name: str, folder: Path, *, is_source: bool = False) -> str:
    """Join a path to the recipe's folder. A dataset, an address or a run's name stays as it is."""
    if name in ("", "-") or "://" in name or name.startswith(HUB_PREFIX):
        return name
    if "\0" in name:
        raise UsageError(f"{name!r:.60} is not a path.", "Give a file or a folder.")
    path = folder / user_path(name)
    is_plain_source = is_source and name not in DATASETS
    if folder == Path() or not (is_plain_source or "/" in name or os.path.lexists(path)):
        return name
    return str(path)


def _relative(name: str, folder: Path) -> str:
    """Make an absolute path relative to `folder`.

    The result always has a slash, so that it is not mistaken for the name of a dataset or a run.
    """
    if not Path(name).is_absolute():
        return name
    # Resolve links in the folders, or `..` could lead elsewhere. Keep the file's own name, since it
    # may name the source's language.
    real = Path(name).parent.resolve() / Path(name).name
    relative = Path(os.path.relpath(real, folder)).as_posix()
    return relative if "/" in relative and not relative.startswith("~") else f"./{relative}"


def _last_name(name: str) -> str:
    return Path(name).resolve().name


def _assignment(key: str, value: Any) -> str:
    line = f"{key} = {_spell(value)}"
    if len(line) <= _WIDTH or not isinstance(value, tuple):
        return line
    return "\n".join([f"{key} = [", *(f"  {_spell(each)}," for each in value), "]"])


def _spell(value: Any) -> str:
    """A value in TOML, which the standard library can read but not write."""
    match value:
        case str():
            return '"' + "".join(map(_escape, value)) + '"'
        case tuple():
            return f"[{', '.join(map(_spell, value))}]"
        case dict():
            pairs = (f"{key} = {_spell(each)}" for key, each in value.items() if each)
            return f"{{ {', '.join(pairs)} }}"
    return json.dumps(value).removesuffix(".0")


def _escape(char: str) -> str:
    if "\ud800" <= char <= "\udfff":
        raise ToktuiError("A recipe file cannot hold a path that is not UTF-8.", "Rename the file.")
    if char.isprintable() and char not in '"\\':
        return char
    return json.dumps(char)[1:-1] if char <= "\uffff" and char != "\x7f" else f"\\U{ord(char):08x}"
