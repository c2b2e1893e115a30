"""Pickling and unpickling of tokenizers.

A pickle holds a call of `restore_tokenizer` with the tokenizer's records: a dict of text, numbers
and the contents of the files that toktui saves anyway. Those files have versions, so a pickle still
opens after any class has been renamed or changed.
"""

from pathlib import Path
from typing import Any

from toktui.engine.api.hf_tokenizer import HuggingFaceTokenizer
from toktui.engine.api.interface import BaseTokenizer, PickledRecords
from toktui.engine.api.rust_tokenizer import RustBPETokenizer
from toktui.engine.formats import native
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.paths import RUN_FILE, TOKENIZER_FILE
from toktui.engine.runs.run_file import dump_run, parse_run
from toktui.engine.tokenizer.ancestry import with_base_at
from toktui.engine.tokenizer.library import Engine

_LIBRARY_FILE = "tokenizer.json"


def restore_tokenizer(records: PickledRecords, subclass: type[BaseTokenizer] | None = None) -> Any:
    """Make a tokenizer from the records in its pickle. `pickle.load` calls this for you."""
    own_class = HuggingFaceTokenizer if _LIBRARY_FILE in records else RustBPETokenizer
    tokenizer = object.__new__(subclass or own_class)
    fill(tokenizer, records)
    return tokenizer


# Pickles then refer to `toktui.restore_tokenizer`, even if this module moves.
restore_tokenizer.__module__ = "toktui"


def reduce(tokenizer: BaseTokenizer) -> tuple[Any, ...]:
    """The value for `__reduce__`: `restore_tokenizer`, and its arguments for this tokenizer."""
    is_own_class = type(tokenizer) in (RustBPETokenizer, HuggingFaceTokenizer)
    return restore_tokenizer, (_records_of(tokenizer), None if is_own_class else type(tokenizer))


def fill(tokenizer: BaseTokenizer, records: PickledRecords) -> None:
    """Initialise a new tokenizer from its records."""
    if isinstance(tokenizer, HuggingFaceTokenizer):
        HuggingFaceTokenizer.__init__(tokenizer, Engine(records[_LIBRARY_FILE]))
        tokenizer._adopt(records["settings"], records["roles"], None)
    elif isinstance(tokenizer, RustBPETokenizer):
        loaded = _loaded(records)
        RustBPETokenizer.__init__(tokenizer, loaded.vocabulary)
        tokenizer._loaded = loaded


def _records_of(tokenizer: Any) -> PickledRecords:
    if isinstance(tokenizer, HuggingFaceTokenizer):
        return {
            _LIBRARY_FILE: tokenizer._engine.tokenizer_json,
            "settings": tokenizer._settings,
            "roles": dict(tokenizer._specials.roles),
        }
    loaded: Loaded = tokenizer._loaded
    records: PickledRecords = {
        TOKENIZER_FILE: native.dumps(loaded.vocabulary),
        "label": loaded.label,
        "path": loaded.path and str(loaded.path),
        "base_path": lineage.path if (lineage := loaded.vocabulary.lineage) else "",
    }
    if run := loaded.run:
        # A pickle may be passed to others, so it omits the run's record of the text it read.
        records |= {RUN_FILE: dump_run(run), "run_folder": str(run.path)}
    return records


def _loaded(records: PickledRecords) -> Loaded:
    vocabulary = native.loads(records[TOKENIZER_FILE], Path("the pickled tokenizer"))
    vocabulary, run = with_base_at(records.get("base_path", ""), vocabulary), None
    if RUN_FILE in records:
        run = parse_run(records[RUN_FILE], Path(records["run_folder"]))
        run.keep_in_memory(vocabulary)
    return Loaded(vocabulary, records["label"], run, records["path"] and Path(records["path"]))
