"""The record recognises text however it is divided into documents, and only that text."""

import json
from itertools import pairwise
from random import Random

import pytest

import toktui
from support.training import HANGUL, LATIN, documents, write
from toktui.engine.base.context import Context
from toktui.engine.runs.screening import screen_texts
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import Limits, Reader, ReadOptions, resolve
from toktui.rustbpe import _core

scripts = pytest.mark.parametrize(
    "letters", [LATIN, "оеаинтсрвлкмдпуя", HANGUL], ids=["latin", "cyrillic", "hangul"]
)


def record_of(texts):
    seen = Seen()
    seen.documents.add(_core.Batch.from_strings(texts))
    return seen


def found(seen, texts):
    return screen_texts(texts, {"": seen}).is_seen


def old_and_new(letters=LATIN):
    """Both halves have the same words, so only the order of the words tells them apart."""
    texts = documents(400, letters=letters)
    return texts[:200], texts[200:]


def cut(text, random, size):
    """Pieces of `size` characters on average."""
    places = sorted(random.sample(range(1, len(text)), len(text) // size))
    pieces = (text[start:end] for start, end in pairwise([0, *places, len(text)]))
    return [piece for piece in pieces if piece.strip()]


@scripts
@pytest.mark.parametrize("seed", range(6))
def test_text_is_seen_however_either_side_cuts_it(letters, seed):
    random = Random(seed)
    old, new = ("".join(half) for half in old_and_new(letters))
    trained_size, scored_size = random.choice([1000, 30_000]), random.choice([20, 100, 1000, 9000])
    seen = record_of(cut(old, random, trained_size))
    for text, share in [(old, 1), (new, 0)]:
        pieces = cut(text, random, scored_size)
        assert sum(found(seen, pieces)) == pytest.approx(share * len(pieces), abs=len(pieces) / 100)


@scripts
@pytest.mark.parametrize(
    "change",
    [
        lambda text: f"A title that was not there\n\n{text}",
        lambda text: f"\ufeff  {text}\n",
        lambda text: text.replace("\r", "").replace("\n", "\r\n")[5:],
        lambda text: text.replace("\n", "\n\t"),
        lambda text: text[len(text) // 2 :],
    ],
    ids=["title", "ends", "line ends", "indented", "half"],
)
def test_small_changes_make_no_document_new(letters, change):
    old, new = old_and_new(letters)
    seen = record_of(old)
    assert all(found(seen, list(map(change, old))))
    assert not any(found(seen, list(map(change, new))))


@pytest.mark.parametrize(("size", "joiner"), [(8, "\n"), (40, "\r\n"), (100, " "), (100, "")])
def test_short_documents_are_recognised_when_joined_in_another_order(size, joiner):
    old, new = ([" ".join(text.split())[:size] for text in half] for half in old_and_new())
    Random(size).shuffle(shuffled := old[:])
    assert found(record_of(old), [joiner.join(shuffled)]) == [True]
    assert found(record_of(old), [joiner.join(new)]) == [False]


def test_a_list_of_words_is_recognised_as_rows():
    old, new = (" ".join(half).split() for half in old_and_new())
    seen = record_of(["\n".join(old)])
    assert all(found(seen, old[5000:7000])) and not any(found(seen, new[:2000]))


@scripts
@pytest.mark.parametrize("header_documents", [1, 3, 10])
def test_boilerplate_makes_no_document_seen(letters, header_documents):
    old, new = old_and_new(letters)
    header = "".join(documents(header_documents, seed=7))
    new = [header + "".join(new[at : at + 2]) for at in range(0, 40, 2)]
    seen = record_of([header + text for text in old])
    assert not any(found(seen, new)) and found(seen, new[:1]) == [False]
    assert not any(found(record_of([header, *old]), new))
    assert all(found(seen, [f"Title\n{header}{text}" for text in old]))


@scripts
def test_a_long_shared_prompt_makes_no_document_seen(letters):
    old, new = old_and_new(letters)
    prompt = "".join(documents(12, seed=7, letters=letters))[:5000]
    seen = record_of([prompt + text for text in old])
    assert sum(found(seen, [prompt + text for text in new])) <= len(new) / 100
    assert all(found(seen, [f"Title\n{prompt}{text}" for text in old]))


@pytest.mark.parametrize("prompt_chars", [200, 1000, 2000])
def test_a_shared_system_prompt_does_not_make_short_chats_seen(prompt_chars):
    prompt = "".join(documents(4, seed=7))[:prompt_chars]
    old, new = ([f"{prompt}\n{text[:300]}" for text in half] for half in old_and_new())
    seen = record_of(old)
    assert not any(found(seen, new)) and all(found(seen, [f"Title\n{text}" for text in old]))


@scripts
def test_a_quotation_makes_no_document_seen_but_a_long_passage_does(letters):
    old, new = old_and_new(letters)
    seen = record_of(old)
    assert not any(found(seen, [f"{a}{b[:200]}" for a, b in zip(new, old, strict=True)]))
    assert found(seen, ["".join([*new[:100], *old[:10], *new[100:]])]) == [True]


def test_whole_copies_do_not_make_their_short_neighbours_seen():
    old, new = old_and_new()
    mixed = [text for pair in zip(old, (text[:30] for text in new), strict=True) for text in pair]
    assert found(record_of(old), mixed) == [True, False] * len(old)


def test_text_that_training_met_many_times_is_seen():
    old, _ = old_and_new()
    seen = record_of([*old[:5] * 50, *old])
    assert all(found(seen, [f"Title\n{text}" for text in old[:5]]))


def test_a_thinned_record_does_not_depend_on_its_order_and_still_recognises_text():
    old, new = old_and_new()
    random = Random(0)
    texts = [*old, *(random.randbytes(5000).hex() for _ in range(700))]
    whole, in_parts = record_of(texts), Seen()
    random.shuffle(texts)
    for part in (texts[:10], texts[10:800], texts[800:]):
        in_parts.add_all(Seen.loads(record_of(part).dumps(), "part"))
    assert in_parts.digest() == whole.digest()
    assert len(whole.dumps()) < len(record_of(old).dumps()) * 20  # for 50 times the text
    assert all(found(whole, [f"Title\n{text}" for text in old])) and not any(found(whole, new))


@pytest.mark.parametrize("doc_cap", [0, 30_000])
@pytest.mark.parametrize("name", ["long.txt", "long.jsonl"])
def test_the_record_does_not_depend_on_batches_threads_or_parts(tmp_path, name, doc_cap):
    random, context = Random(1), Context()
    texts = cut("".join(documents(1000)), random, 40_000)
    corpus = resolve([str(write(tmp_path / name, texts))], ReadOptions(), context)
    splitter, limits = _core.Splitter(_core.PATTERNS["nanochat"]), Limits(doc_cap=doc_cap)

    def digest(parts, threads, batch_bytes):
        seen = Seen()
        for part in corpus.parts(parts):
            reader = Reader(
                part, splitter, context, limits, threads, batch_bytes=batch_bytes, allow_empty=True
            )
            reader.run(lambda located: seen.documents.add(located.batch))
        return seen.digest()

    digests = {digest(1, 1, 1 << 22), digest(1, 3, 1 << 14), digest(7, 2, 50_000)}
    assert len(digests) == 1
    assert doc_cap or digests == {record_of(texts).digest()}


@pytest.mark.filterwarnings("ignore:Left out the text under other keys")
def test_a_file_that_training_read_in_another_way_is_seen_but_not_another_column(tmp_path):
    def is_seen(path, trained, scored):
        tokenizer = toktui.train(str(path), vocab_size=270, save=False, **trained)
        rows = toktui.evaluate([tokenizer], against=(), data=str(path), **scored).rows
        return bool(rows[-1].seen_by)

    old, new = old_and_new(HANGUL)
    words, pairs = tmp_path / "words.txt", tmp_path / "pairs.jsonl"
    words.write_text(";".join("".join(old[:5]).split()), encoding="utf-8")
    rows = (json.dumps({"text": a, "answer": b}) + "\n" for a, b in zip(old, new, strict=True))
    pairs.write_text("".join(rows), encoding="utf-8")
    assert is_seen(words, {"text_separator": ";"}, {})
    assert is_seen(pairs, {}, {"input_format": "text"})  # where each letter is an escape
    assert not is_seen(pairs, {}, {"text_column": "answer"})
