"""`encode --chat` loses no text of a row in silence, and `decode` shows what it wrote."""

import csv
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.chat import EXCHANGE, ROWS, UNTAGGED, assistant, chat_tokenizer, user, write_rows
from toktui.engine.formats import native

TOK = chat_tokenizer()


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tok.json").write_bytes(native.dumps(TOK.vocabulary))


def written(stem):
    return np.load(f"{stem}.npy").tolist(), np.load(f"{stem}.mask.npy").tolist()


def write_table(name, rows):
    if name.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(rows), name)
    elif name.endswith(".jsonl"):
        write_rows(Path(name), rows)
    else:
        with Path(name).open("w", encoding="utf-8", newline="") as file:
            cells = ([c if isinstance(c, str) else json.dumps(c) for c in r.values()] for r in rows)
            csv.writer(file).writerows([rows[0], *cells])
    return name


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.csv"])
def test_text_in_no_conversation_is_named_with_its_share(cli, name):
    messages = [user("ab " * 10), assistant("cd " * 10, plan="ef " * 4)]
    row = {"id": "a1", "messages": messages, "prompt": "ab " * 10, "reasoning": "gh " * 9}
    command = "encode", "tok.json", write_table(name, [row] * 3), "--chat", "--count"
    assert "('reasoning' 27%, 'messages.plan' 12%)" in " ".join(cli(*command).stderr.split())
    Path("t.jinja").write_text(UNTAGGED.replace("m.content", "m.content ~ m.plan"), "utf-8")
    shown = cli(*command, "--chat-template", "t.jinja").stderr
    assert "reasoning" in shown and "plan" not in shown


def test_text_that_the_template_is_given_is_not_called_left_out(cli):
    write_rows(Path("a.jsonl"), [*ROWS.values(), {"system": "Be brief.", "messages": EXCHANGE}])
    assert "Left out" not in cli("encode", "tok.json", "a.jsonl", "--chat", "--count").stderr


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.csv"])
def test_context_beside_a_conversation_is_read_or_refused(cli, name):
    row = {"history": [["Who?", "Me"]], "prompt": "Hi", "completion": "Yes"}
    cli("encode", "tok.json", write_table(name, [row]), "--chat", "--out", "a.npy")
    whole = [user("Who?"), assistant("Me", weight=0), *EXCHANGE]
    assert written("a") == TOK.render_conversation(whole)

    write_table(name, [{"messages": EXCHANGE, "documents": ["Say yes."]}])
    command = "encode", "tok.json", name, "--chat", "--out", "b.npy"
    assert '"documents" is in none of its' in " ".join(cli(*command, code=1).stderr.split())
    assert "('documents' " in " ".join(cli(*command, "--text-column", "messages").stderr.split())
    assert written("b") == TOK.render_conversation(EXCHANGE)


@pytest.mark.parametrize("row", [{"prompt": "Hi", "completion": "Yes"}, {"messages": EXCHANGE}])
def test_a_title_above_the_header_is_passed_over(cli, row):
    path = Path(write_table("a.csv", [{"id": 1, **row}]))
    path.write_bytes(b"Exported chats\r\n\r\n" + path.read_bytes())
    assert "title" in cli("encode", "tok.json", path, "--chat", "--out", "a.npy").stderr
    assert written("a") == TOK.render_conversation(EXCHANGE)


def test_decode_reads_the_parquet_files(cli):
    rows = [{"messages": [user(f"Say {n}"), assistant("한 번")]} for n in range(300)]
    write_rows(Path("a.jsonl"), rows)
    cli("encode", "tok.json", "a.jsonl", "--chat", "--out", "sft/a.parquet", "--shard-tokens", 2000)
    text = "".join(TOK.decode(TOK.render_conversation(row)[0]) for row in rows)
    assert cli("decode", "tok.json", "sft/a.parquet").stdout == text
    pq.write_table(pa.table({"input_ids": [[-1]]}), "bad.parquet")
    assert "not lists of ids" in cli("decode", "tok.json", "bad.parquet", code=1).stderr
    pq.write_table(pa.table({"text": ["a"]}), "bad.parquet")
    assert "no column 'input_ids'" in cli("decode", "tok.json", "bad.parquet", code=1).stderr
