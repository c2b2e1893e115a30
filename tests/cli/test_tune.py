import shlex

import pytest

from support.training import SEPARATOR, documents, unspaced, write


def test_the_recommended_command_trains_that_size(cli, tmp_path):
    write(tmp_path / "a.txt", documents(50) * 400)
    result = cli("tune", "a.txt", "-v", 1000, "--json").result
    assert [point["vocab_size"] for point in result["vocabulary_sizes"]] == [512, 1000]
    trained = cli(*shlex.split(result["command"])[1:], "--json").result
    assert 0 <= result["recommended"]["text_bytes"] - trained["text_bytes"] < 20


def test_a_pipe_is_tuned_and_the_tables_mark_what_was_not_measured(cli):
    report = cli("tune", "-", "-v", 1000, "--sample-mb", 0.03, stdin=SEPARATOR.join(documents()))
    for part in ("Bytes/token", "forecast", "~ Estimated", "toktui train - --vocab-size 1000"):
        assert part in report.stdout


@pytest.mark.slow
def test_it_stops_at_the_memory_limit_and_marks_what_does_not_fit(cli, tmp_path):
    write(tmp_path / "a.txt", [unspaced(40_000_000)])
    result = cli("tune", "a.txt", "-v", 1000, "--max-memory", "250MB", "--json").result
    whole = result["samples"][-1]
    assert (whole["whole"], whole["forecast"], whole["fits"]) == (True, True, False)
    assert result["recommended"]["fits"]
