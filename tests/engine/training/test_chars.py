import pytest

from support.training import SEPARATOR, documents, learned, train, write
from toktui.engine.base.errors import UsageError


def test_the_tinystories_tools_own_example(tmp_path):
    source = write(tmp_path / "a.txt", ["low lower lowest\nlow"])
    vocabulary = train(source, preset="tinystories", vocab_size=13).vocabulary
    assert b"".join(vocabulary.tokens[:9]) == b"\n elorstw"
    assert list(vocabulary.model.table.halves.values()) == [(3, 4), (9, 8), (10, 2)]
    assert vocabulary.specials == {"<MASK>": 12}
    assert vocabulary.encoder.encode("lowest low") == [11, 6, 7, 1, 10]


@pytest.mark.parametrize("limit", [{"sample_mb": 0.01}, {"max_docs": 10}])
def test_the_alphabet_is_that_of_the_whole_input(tmp_path, limit):
    texts = [*documents(), "Ω😀"]
    trained = train(write(tmp_path / "a.txt", texts), preset="tinystories", vocab_size=200, **limit)
    alphabet = [char.encode() for char in sorted(set("".join(texts) + SEPARATOR))]
    assert list(trained.vocabulary.tokens[: len(alphabet)]) == alphabet
    assert trained.vocabulary.specials == {SEPARATOR: len(alphabet), "<MASK>": 199}
    assert trained.run.text_bytes <= 10_000


def test_a_separator_after_the_only_story_gets_its_id(tmp_path):
    source = write(tmp_path / "a.txt", ["once upon a time", ""])
    assert SEPARATOR in train(source, preset="tinystories").vocabulary.specials


def test_tkn_puts_its_specials_first_and_merges_no_rare_pair(tmp_path):
    trained = train(write(tmp_path / "a.txt", ["the cat, the hat.\nthe cats"]), preset="tkn")
    assert trained.vocabulary.specials == {"<unk>": 0, "<pad>": 1, "<s>": 2, "</s>": 3}
    assert learned(trained) == [b"at", b"he", b"the", b"cat"]


def test_characters_merge_whole(tmp_path):
    trained = train(
        write(tmp_path / "a.txt", ["가나 가나다"] * 2), alphabet="chars", no_specials=True
    )
    assert [token.decode() for token in learned(trained)] == ["가나", " 가나", " 가나다"]


def test_an_alphabet_larger_than_the_vocabulary_is_refused(tmp_path):
    with pytest.raises(UsageError, match="at least 27"):
        train(
            write(tmp_path / "a.txt", ["qwertyuiopasdfghjklzxcvbnm"]),
            preset="tinystories",
            vocab_size=20,
        )


def test_the_scan_repeats_no_warning(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"ab\xff ab")
    warnings = train(tmp_path / "a.txt", alphabet="chars").run.warnings
    assert sum("invalid UTF-8" in warning for warning in warnings) == 1
