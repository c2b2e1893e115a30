import subprocess
import sys
from pathlib import Path

import pytest

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.base.outputs import BusyError, Output

KILLED = """
import os, sys
from pathlib import Path
from toktui.engine.base.context import Context
from toktui.engine.base.outputs import Output

out = Output(Path(sys.argv[1]), is_folder=True)
with Context().outputs([out]) as staged:
    staged[out].write(out.path / "weights", b"large")
    os._exit(9)
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def everything():
    return sorted(path.as_posix() for path in Path().rglob("*"))


def write(out, reads=(), **files):
    with Context().outputs([out], reads) as staged:
        for name, content in files.items():
            staged[out].write(out.path / name if out.is_folder else out.path, content)


def test_a_file_appears_only_when_the_block_ends():
    out = Output(Path("new/ids.bin"))
    with Context().outputs([out]) as staged:
        staged[out].write(out.path, b"ids")
        assert not out.path.exists()
    assert everything() == ["new", "new/ids.bin"]


@pytest.mark.parametrize("is_folder", [False, True])
def test_cancelled_work_leaves_nothing(is_folder):
    out, context = Output(Path("new/out"), is_folder=is_folder), Context()
    with pytest.raises(Cancelled), context.outputs([out]) as staged:
        staged[out].write(out.path / "a" if is_folder else out.path, b"half")
        context.stop.set()
    assert everything() == []


def test_a_folder_is_replaced_only_by_force_and_keeps_other_files():
    write(Output(Path("model"), is_folder=True), a=b"1", b=b"1", stale=b"1")
    with pytest.raises(ToktuiError, match="already holds files"):
        write(Output(Path("model"), is_folder=True), a=b"2")
    out = Output(Path("model"), is_folder=True, force=True)
    with Context().outputs([out]) as staged:
        staged[out].write(Path("model/a"), b"2")
        staged[out].remove(Path("model/stale"))
    assert {path.name: path.read_bytes() for path in out.path.iterdir()} == {"a": b"2", "b": b"1"}


def test_an_input_is_never_replaced_even_if_its_name_is_known_late():
    write(Output(Path("model"), is_folder=True), a=b"source")
    for out in Output(Path("model/a"), force=True), Output(Path("model"), (), True, force=True):
        with pytest.raises(ToktuiError, match="both an input and an output"):
            write(out, ["model/../model/a"], a=b"lost")
    assert Path("model/a").read_bytes() == b"source"


def test_two_runs_cannot_write_one_output_but_can_write_side_by_side():
    out = Output(Path("ids.bin"))
    with Context().outputs([out]) as staged:
        staged[out].write(out.path, b"first")
        with pytest.raises(BusyError):
            write(out, a=b"second")
        write(Output(Path("other.bin")), a=b"other")
    assert out.path.read_bytes() == b"first"


@pytest.mark.parametrize("next_name", ["model", "another"])
def test_the_next_run_removes_what_a_killed_one_left(next_name):
    assert subprocess.run([sys.executable, "-c", KILLED, "model"], check=False).returncode == 9
    assert any(name.endswith("weights") for name in everything())
    write(Output(Path(next_name), is_folder=True), a=b"1")
    assert everything() == [next_name, f"{next_name}/a"]


def test_a_checkpoint_waits_for_resume():
    out = Output(Path("ids.bin"))
    with pytest.raises(Cancelled), Context().outputs([out]) as staged:
        with staged[out].writing_durably(staged[out].checkpoint) as file:
            file.write(b"half")
        raise Cancelled
    write(Output(Path("other.bin")), a=b"other")
    with pytest.raises(ToktuiError, match="Pass --resume"):
        write(out, a=b"anew")
    out = Output(out.path, resume=True)
    with Context().outputs([out]) as staged:
        staged[out].write(out.path, staged[out].checkpoint.read_bytes() + b" and the rest")
    assert everything() == ["ids.bin", "other.bin"]
    assert out.path.read_bytes() == b"half and the rest"
