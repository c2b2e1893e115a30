"""What toktui writes into a source folder is never read as text, and no source is written over."""

from pathlib import Path

from support.reading import read
from toktui.engine.base.context import Context
from toktui.engine.sources import ReadOptions, resolve

TEXT = "The quick brown fox jumps over the lazy dog, again and again. " * 20


def test_runs_exports_and_ids_are_left_out(write, cli):
    write("corp/a.txt", TEXT)
    exports = ["hf", "gpt2", "tiktoken=corp/ranks.txt", "json=corp/mine.json", "nanochat=corp/n"]
    cli(
        *("train", "corp", "-v", "280", "--pattern", "gpt2", "--headless", "--out", "corp/tok"),
        *(word for export in exports for word in ("--export", export)),
    )
    cli("encode", "corp/tok", "corp", "--out", "corp/ids.bin", "--index", "megatron")
    write("corp/tok/notes.txt", "mine")
    assert len(list(Path("corp").rglob("*.*"))) > 12
    for source in ("corp", "corp/**"):
        result = read(source)
        assert result.documents == [TEXT, "mine"]
        assert "that toktui wrote" in result.warnings
        assert "binary" not in result.warnings
    assert read("corp/ranks.txt").documents[0].startswith("AA== 0")
    assert (
        len(resolve(["corp"], ReadOptions(), Context(), outputs=[Path("corp/ranks.txt")]).files)
        == 3
    )


def test_files_that_only_share_a_name_are_read(write):
    write("f/merges.txt", "Company merges")
    write("f/run.json", '["went for a run"]')
    assert read("f").documents == ["Company merges", "went for a run"]


def test_counts_are_a_source_unless_they_are_being_replaced(write):
    write("f/a.txt", "text")
    counts = Path(write("f/all.counts", "toktui counts\n"))
    assert resolve(["f"], ReadOptions(), Context()).counts
    assert not resolve(["f"], ReadOptions(), Context(), outputs=[counts]).counts
