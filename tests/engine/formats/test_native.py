import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from support.exports import characters, edit_json, extending, trained, with_tokens
from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats import native
from toktui.engine.tokenizer.ancestry import with_fingerprint
from toktui.engine.tokenizer.lineage import Lineage
from toktui.engine.tokenizer.vocabulary import ModelConfig
from toktui.rustbpe._core import TokenTable

FIXTURE = Path(__file__).parents[2] / "fixtures" / "toktui-v1.json"


def test_version_1_opens_and_is_written_as_the_newest():
    vocabulary = native.read(FIXTURE)
    assert vocabulary.tokens == (b" ", b"a", "é".encode(), None, "aé".encode(), b"aaa")
    assert vocabulary.encoder.encode("aaaaé a") == [5, 4, 0, 1]
    assert vocabulary.size == 8
    written, stored = json.loads(native.dumps(vocabulary)), json.loads(FIXTURE.read_bytes())
    assert (written["format_version"], written["tokens"]) == (3, stored["tokens"])
    assert native.loads(native.dumps(vocabulary), FIXTURE) == vocabulary


@pytest.mark.parametrize(
    "make",
    [
        trained,
        characters,
        lambda: replace(trained().with_roles(eos="<|end|>"), chat_template="{{ messages }}"),
        lambda: with_tokens(b"xyz", None, None, b"ab", specials={"<|é\n|>": 257, "far": 900}),
        lambda: extending(1200, trained()).with_merges([(300, 301)]),
        lambda: with_tokens().with_model(table=TokenTable([b"abc", b"ab", b"c"], {0: (1, 2)})),
        lambda: with_tokens(b"ab").with_model(table=TokenTable([b"a", b"aa"], listed=[(0, 0)])),
        lambda: replace(
            trained(),
            lineage=Lineage(source="caf\udce9", fingerprint="f", size=9, dropped={3: b"x"}),
        ),
        lambda: replace(trained(), config=ModelConfig(settings={"max_len": float("inf")})),
    ],
)
def test_any_vocabulary_comes_back_whole(make, tmp_path):
    vocabulary, path = make(), tmp_path / "toktui.json"
    path.write_bytes(native.dumps(vocabulary))
    loaded = native.read(path)
    assert loaded == vocabulary
    assert (loaded.lineage, loaded.config) == (
        with_fingerprint(vocabulary).lineage,
        vocabulary.config,
    )


def test_a_huge_token_takes_no_room():
    doubled = with_tokens().with_merges([(97, 97), *((n, n) for n in range(256, 278))])
    assert len(doubled.tokens[-1]) > 8_000_000
    assert len(native.dumps(doubled)) < 3000


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 4}, "format version 4.*Upgrade"),
        ({"format_version": None}, "is damaged"),
        ({"pattern": "("}, "not a valid regex"),
        ({"alphabet": "words"}, "alphabet"),
        ({"tokens": []}, "no tokens"),
        ({"tokens": ["61", "zz"]}, "token 1 is neither"),
        ({"tokens": ["61", [0, 1]]}, "token 1 is neither"),
        ({"tokens": ["61", [0, -1]]}, "token 1 is neither"),
        ({"tokens": ["61", None, [0, 1]]}, "token 2 is neither"),
        ({"tokens": ["61", 7]}, "token 1 is neither"),
        ({"tokens": ["61", [0, 0.0]]}, "token 1 is neither"),
        ({"tokens": ["61", [0, 0, 0]]}, "token 1 is neither"),
        ({"tokens": ["61", "62", [0, -2]]}, "token 2 is neither"),
        ({"tokens": ["61", "6161", [0, 0]]}, "ids 1 and 2 are the same token"),
        ({"tokens": ["61", "ff"]}, "token 1 is not whole characters"),
        ({"tokens": ["61", *([n, n] for n in range(60))]}, "add up to more than"),
        ({"specials": {"<s>": 0}}, "shares its id"),
        ({"specials": {"<s>": 10**12}}, "ids end at"),
        ({"specials": {"\ud800": 9}}, "does not map text to ids"),
        ({"base_size": 99}, "that it extends has more ids"),
        ({"listed_merges": [[0, 3]]}, "a merge needs token 3"),
        ({"listed_merges": [[0]]}, '"listed_merges" is invalid'),
        ({"matching": "unigram"}, "disagree"),
        ({"added": [{"text": "x", "id": -1}]}, "-1 is not an id"),
        ({"steps": [["regex", "("]]}, "not a valid regex"),
    ],
)
def test_a_bad_file_is_refused_by_name(change, message, tmp_path):
    path = edit_json(Path(shutil.copy(FIXTURE, tmp_path)), lambda document: document.update(change))
    with pytest.raises(ToktuiError, match=message) as caught:
        native.read(path)
    assert str(path) in str(caught.value)
