import gzip
import lzma
import os
from pathlib import Path

import pytest

from support.hub import PAGE, Server
from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.hub import ntrex
from toktui.engine.runs.parallel import LanguageCosts, read_parallel
from toktui.engine.runs.scoring import Scorer
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.rustbpe import _core

BYTEWISE = Vocabulary.plain(BYTE_TOKENS, _core.PATTERNS["gpt2"])


def costs_of(spec, context=None):
    context = context or Context()
    return read_parallel(str(spec), context).costs(Scorer(BYTEWISE, context.stop))


def write(folder, **files):
    for name, content in files.items():
        (folder / name.replace("_", ".")).write_bytes(content)
    return folder


def test_costs_are_relative_to_english_or_else_to_the_cheapest():
    costs = LanguageCosts({"zho": 50, "eng": 100, "tam": 300})
    assert costs.costs == {"zho": 0.5, "eng": 1, "tam": 3}
    assert (costs.worst_language, costs.worst_cost) == ("tam", 3)
    assert costs.gini == pytest.approx(2 * (50 + 250 + 200) / (2 * 3 * 450))
    assert LanguageCosts({"zho": 50, "tam": 300}).costs == {"zho": 1, "tam": 6}
    assert LanguageCosts({"zho": 50, "eng_Latn": 100}).reference == "eng_Latn"


def test_a_line_that_one_language_lacks_counts_in_none(tmp_path):
    write(tmp_path, eng_txt=b"one\ntwo\n\nthree\n", deu_txt=b"eins\n \n\ndrei\n")
    assert costs_of(tmp_path).tokens == {"eng": len("onethree"), "deu": len("einsdrei")}
    assert read_parallel(str(tmp_path), Context()).as_stored("eng") == "one\ntwo\n\nthree\n"


def test_a_language_that_cannot_be_encoded_is_the_worst():
    costs = LanguageCosts({"en": 10, "hi": None, "de": 20})
    assert (costs.worst_language, costs.worst_cost, costs.gini) == ("hi", None, None)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("deu_txt", b"eins\nzwei"),
        ("deu_txt", b"\xef\xbb\xbfeins\r\nzwei\r\n\r\n"),
        ("deu_txt", b"eins\rzwei\r"),
        ("deu_txt", "eins\r\nzwei\r\n".encode("utf-16")),
        ("deu_devtest", b"eins\nzwei\n"),
        ("deu_txt_gz", gzip.compress(b"eins\nzwei\n", mtime=0)),
        ("deu_jsonl", b'{"text": "eins"}\n{"text": "zwei"}\n'),
    ],
)
def test_line_ends_and_the_way_a_file_was_saved_do_not_count(tmp_path, name, content):
    write(tmp_path, eng_txt=b"one\ntwo\n", README_md=b"About\n", **{name: content})
    assert costs_of(tmp_path).tokens == {"deu": 8, "eng": 6}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"deu_txt": b"a\n", "fra_txt": b"a\nb\n"}, r"eng.txt has 2 lines, but .*deu.txt has 1\."),
        ({"deu_txt": b"\n"}, "deu.txt has no text"),
        ({"deu_txt": b"a\n\xff\n"}, "deu.txt"),
        ({"eng_dev": b"a\nb\n"}, "both the language 'eng'"),
        ({}, "has 1 language"),
    ],
)
def test_a_folder_that_is_not_parallel_text_is_refused_by_name(tmp_path, files, message):
    with pytest.raises(ToktuiError, match=message):
        costs_of(write(tmp_path, eng_txt=b"one\ntwo\n", **files))


@pytest.fixture
def host(loopback_hub, monkeypatch):
    """Plays the host of NTREX. Its `files` are by name."""
    server = Server(lambda handler: handler.reply(200, server.files.get(handler.route, PAGE)))
    server.files = {}
    monkeypatch.setattr(ntrex, "DOWNLOAD_HOST", server.url)
    yield server
    server.close()


@pytest.mark.ntrex
def test_ntrex_is_fetched_once_and_credited(host, cli):
    real = Path(os.environ["TOKTUI_TEST_NTREX"])
    root = "/MicrosoftTranslator/NTREX/8561f6a622db9edad1217683e5c83daefd8bb2bf/NTREX-128"
    for code, name in {"eng": "src.eng", "tam": "ref.tam", "zho": "ref.zho-CN"}.items():
        content = lzma.decompress((real / f"{code}.txt.xz").read_bytes())
        host.files[f"{root}/newstest2019-{name}.txt"] = content
    context = Context()
    costs = costs_of("ntrex:eng, TAM,zho", context)
    sizes = [len(content) - 2 * 1997 for content in host.files.values()]
    assert costs.tokens == dict(zip(("eng", "tam", "zho"), sizes, strict=True))
    assert "CC BY-SA 4.0" in context.notices[0].text
    assert "CC BY-SA 4.0" in read_parallel("ntrex:eng,tam", Context(offline=True)).credit
    assert "CC BY-SA 4.0" in cli("download", "ntrex:eng,tam").stdout
    assert len(host.log) == 3

    (ntrex.folder() / "newstest2019-ref.tam.txt").write_bytes(b"damaged")
    assert costs_of("ntrex:eng,tam,zho") == costs
    assert len(host.log) == 4


def test_ntrex_keeps_no_file_but_the_published_one(host):
    with pytest.raises(ToktuiError, match="not the published file"):
        costs_of("ntrex:eng,hin")
    assert not ntrex.folder().exists()


def test_ntrex_says_where_to_get_it_when_offline():
    with pytest.raises(ToktuiError, match=r"toktui is offline. Fetch https://raw.*ref\.afr\.txt"):
        costs_of("ntrex")
    with pytest.raises(ToktuiError, match=r"no language 'hindi'.*Did you mean.* hin"):
        costs_of("ntrex:eng,hindi")
