import io
import re

import pytest
from rich.cells import cell_len
from rich.console import Console

import toktui
from support.sweeps import sweep
from support.training import documents, train, write
from toktui.cli.tables import print_table


@pytest.fixture
def corpus(tmp_path):
    folder = tmp_path / "fineweb-edu-part"
    for index in (0, 1):
        write(folder / f"shard_{index:05d}.parquet", documents(40, seed=index))
    train(folder, vocab_size=600, outputs={"name": "mine"})
    return folder


@pytest.mark.baselines
def test_the_tables_show_the_numbers_of_the_result(cli, corpus, tmp_path):
    (tmp_path / "my notes.txt").write_text("Hello world", encoding="utf-8")
    rows = cli("eval", "latest", "--file", "./my notes.txt", "--json").result["rows"]
    last = rows[-1]
    assert (last["name"], last["bytes"], last["tokens"]["gpt4"]) == ("./my notes.txt", 11, 2)
    assert list(last["tokens"]) == ["latest", "gpt2", "gpt4"]

    shown = cli("eval").stdout
    size, ours, theirs = rows[0]["bytes"], rows[0]["tokens"]["latest"], rows[0]["tokens"]["gpt2"]
    expected = f"news {size:,} {theirs:,} {size / theirs:.2f} {ours:,} {size / ours:.2f}"
    assert f"{expected} {100 * (theirs - ours) / theirs:+.1f} gpt2" in " ".join(shown.split())
    assert "mine (600) against gpt4 (100,277)" in shown
    assert "\x1b" not in shown


def test_without_baselines_the_rest_appears(cli, corpus, tmp_path):
    finished = cli("eval", "--offline", env={"TIKTOKEN_CACHE_DIR": tmp_path / "empty"})
    assert len(re.findall(r"warning: gpt[24] is not cached.*Fetch https", finished.stderr)) == 2
    assert all(word in finished.stdout for word in ("fineweb-edu-part-val", "Hindi", "Used"))


def test_a_run_from_standard_input_does_not_read_it_again(cli):
    cli("train", "-", "--headless", "--vocab-size", "300", stdin=" ".join(documents(5)))
    finished = cli("eval", "--against", "latest", "--data", "-", "--json", stdin="other text")
    assert [(row["name"], row["bytes"]) for row in finished.result["rows"][5:]] == [("-", 10)]
    assert "came from standard input" in finished.stderr


def test_reports(cli, corpus):
    command = ("eval", "mine", "--against", "latest", "--format")
    assert "| Text | Bytes | latest Tokens | latest Ratio |" in cli(*command, "markdown").stdout
    assert "\ntexts,news,mine,diff_percent_vs_latest,0.0\n" in cli(*command, "csv").stdout
    cli(*command, "csv", "--json", code=2)


def test_with_no_run_it_says_how_to_make_one(cli):
    assert "toktui train" in cli("eval", code=1).stderr


@pytest.mark.parametrize("subjects", sweep([1, 2, 5], quick=2))
def test_tables_fit_any_usual_width_and_lose_no_number(corpus, subjects):
    names = [f"a-run-with-a-very-long-name-{number}" for number in range(subjects)]
    for number, name in enumerate(names):
        train(corpus, vocab_size=300 + 50 * number, outputs={"name": name})
    for table in toktui.evaluate(names, against="mine").tables():
        columns = [series for group in table.groups for series in group.series]
        numbers = {cell.text for series in columns if series.is_numeric for cell in series.cells}
        for width in (64, 80, 100, 140):
            console = Console(file=io.StringIO(), width=width, force_terminal=True, record=True)
            print_table(console, table)
            shown = console.export_text()
            assert max(map(cell_len, shown.splitlines())) <= width
            assert numbers - {""} <= set(shown.split())
