import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.records import StoredFormat


@dataclass(frozen=True)
class Note:
    path: Path
    sizes: tuple[int, ...]
    title: str = "none"

    def __post_init__(self):
        if min(self.sizes, default=0) < 0:
            raise ValueError("a size is negative")


def upgrade(fields, version):
    return {**fields, "sizes": [fields["size"]]} if version == 1 else fields


FORMAT = StoredFormat(record=Note, version=2, remedy="Write it again.", upgrade=upgrade)


def test_a_record_comes_back_with_a_path_that_is_not_utf8():
    note = Note(Path("caf\udce9"), (1, 2), "한국어")
    assert FORMAT.loads(FORMAT.dumps(note), "note.json") == note
    assert json.loads(FORMAT.dumps(note))["format_version"] == 2


def test_an_older_version_is_upgraded():
    stored = b'{"format_version": 1, "path": "a", "size": 3}'
    assert FORMAT.loads(stored, "note.json") == Note(Path("a"), (3,))


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        (b"", "note.json is damaged"),
        (b"[]", "note.json is damaged"),
        (b'{"format_version": true, "path": "a", "sizes": []}', "note.json is damaged"),
        (b'{"format_version": 1, "path": "a"}', "note.json is damaged"),
        (b'{"format_version": 2, "path": 5, "sizes": []}', r"damaged: .*\$\.path"),
        (b'{"format_version": 2, "path": "a", "sizes": ["1"]}', r"damaged: .*\$\.sizes"),
        (b'{"format_version": 2, "path": "a", "sizes": [-1]}', "a size is negative"),
        (b'{"format_version": 3}', "format version 3; this toktui reads 2"),
    ],
)
def test_a_record_that_cannot_be_read_is_refused_with_the_cause(stored, cause):
    with pytest.raises(ToktuiError, match=cause):
        FORMAT.loads(stored, "note.json")
