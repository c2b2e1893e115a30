"""An evaluation as a record, as CSV, as Markdown and in a notebook."""

import csv
import io

from support.evaluation import bytewise, evaluate, run, shards
from toktui.engine.evaluation.reports import to_csv, to_markdown, to_record


def test_the_result_has_the_fields_of_its_record_and_shows_in_a_notebook(tmp_path):
    run("mine", shards(tmp_path / "web"))
    (tmp_path / "<b>").write_text("text", encoding="utf-8")
    evaluation, _ = evaluate("mine", against=[bytewise()], file=["<b>"])

    def check(value, record):
        if isinstance(record, dict):
            for key, inner in record.items():
                check(value[key] if isinstance(value, dict) else getattr(value, key), inner)
        elif isinstance(record, list):
            for pair in zip(value, record, strict=True):
                check(*pair)
        else:
            assert value == record

    check(evaluation, to_record(evaluation))
    assert ">&lt;b&gt;</td>" in evaluation._repr_html_()


def test_reports_keep_names_as_text(tmp_path):
    run("mine", shards(tmp_path / "web"))
    name = "=1+[a](b),_c_"
    (tmp_path / name).write_text("some text", encoding="utf-8")
    evaluation, _ = evaluate("mine", file=[name])
    lines = list(csv.DictReader(io.StringIO(to_csv(evaluation))))
    values = {line["measure"]: line["value"] for line in lines if line["text"] == f"'{name}"}
    assert values["tokens"] == str(evaluation.rows[-1].tokens["mine"])
    assert {line["table"] for line in lines} == {"texts", "languages", "vocabulary"}
    assert "| =1+\\[a\\](b),\\_c\\_ | 9 |" in to_markdown(evaluation)
