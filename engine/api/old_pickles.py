"""Converts a tokenizer pickled by an earlier release to the dict that a pickle holds today.

That dict is called the records, and `pickles.py` defines it. Earlier releases pickled internal
objects instead. `pickle` gives each object its old attributes, even if its class has changed since,
so this module only reads the attributes, with `vars`. From them it makes the JSON files that the
old release would have saved, which the usual readers of saved files then upgrade.
"""

import json
from typing import Any

from toktui.engine.api.hf_tokenizer import HuggingFaceTokenizer
from toktui.engine.api.interface import PickledRecords
from toktui.engine.api.rust_tokenizer import RustBPETokenizer
from toktui.engine.tokenizer.library import Engine
from toktui.rustbpe import _core

_STILL_IN_USE = {each.__name__: each for each in (RustBPETokenizer, HuggingFaceTokenizer, Engine)}


class OldObject:
    """Holds the attributes of an object whose class has moved or gone."""


def class_named(name: str) -> type:
    return _STILL_IN_USE.get(name, OldObject)


def records_of(state: dict[str, Any]) -> PickledRecords:
    """Convert `state`, the attributes of a pickled tokenizer, to today's records."""
    if "_engine" in state:
        roles = getattr(state.get("_specials"), "__dict__", {}).get("roles", {})
        return {"tokenizer.json": state["_engine"].tokenizer_json, "settings": {}, "roles": roles}
    loaded = vars(state["_loaded"])
    records = {
        "toktui.json": _tokenizer_file(vars(state["vocabulary"])),
        "label": loaded["label"],
        "path": loaded["path"] and str(loaded["path"]),
    }
    if loaded["run"] is not None:
        run = vars(loaded["run"])
        records |= {"run.json": _run_file(run), "run_folder": str(run["path"])}
    return records


def _tokenizer_file(old: dict[str, Any]) -> bytes:
    table = _core.TokenTable(old["tokens"], dict(old["known_merges"]))
    record = {**old, "tokens": json.loads(table.to_entries()), "known_merges": None}
    if (lineage := old.get("lineage")) is not None:
        dropped = vars(lineage)["dropped"]
        record["lineage"] = {
            **vars(lineage),
            "dropped": None,
            "dropped_ids": list(dropped),
            "dropped_tokens": [None if each is None else each.hex() for each in dropped.values()],
        }
    return _version_2(record)


def _run_file(old: dict[str, Any]) -> bytes:
    unwritten = dict.fromkeys(("path", "merges", "vocabulary"))
    return _version_2({**old, **unwritten, "created": old["created"].isoformat()})


def _version_2(record: dict[str, Any]) -> bytes:
    """Write a record as JSON of format version 2, without the fields that are None."""
    fields = {name: value for name, value in record.items() if value is not None}
    return json.dumps({"format_version": 2, **fields}, default=vars).encode()
