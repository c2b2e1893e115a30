"""Passes write their progress to the context."""

import gc
import weakref

import pytest

from support.encoding import encode_job, make_documents, make_vocabulary, write_text
from toktui.engine.base.context import Context
from toktui.engine.counting import inputs
from toktui.engine.counting.counter import CountDetail, count
from toktui.engine.encoding import EncodeDetail
from toktui.engine.passes.reading import Pass, Position
from toktui.engine.recipe.keywords import make_recipe
from toktui.engine.recipe.resources import Resources

DOCUMENTS = make_documents(200)
TEXT_BYTES = len("".join(DOCUMENTS).encode())


@pytest.fixture
def recipe(tmp_path):
    return make_recipe(str(write_text(tmp_path / "a.txt", DOCUMENTS)))


def test_a_resumed_pass_leaves_the_earlier_parts_out_of_its_rate(recipe):
    context, positions = Context(), []
    (source,) = inputs.find_inputs(recipe, context)
    splitter = inputs.split_of(recipe).splitter
    with Pass(source.corpus, splitter, context) as text:
        text.run(id, Position(parts=4), after_part=positions.append)
    assert (context.progress.done, context.progress.earlier) == (TEXT_BYTES, 0)
    with Pass(source.corpus, splitter, context) as text:
        text.run(id, positions[1])
    assert context.progress.done == context.progress.total == TEXT_BYTES
    assert 0 < context.progress.earlier == positions[1].summary.read.text_bytes < TEXT_BYTES


def test_counting_describes_its_words_and_the_context_does_not_keep_them(recipe):
    context = Context()
    gc.disable()  # the tables are large, so they must go with the last reference
    try:
        found = inputs.find_inputs(recipe, context)
        counts = count(found, [inputs.split_of(recipe)], Resources(), context)
        words, seen = len(counts.counters[0][0].words()), weakref.ref(counts.seen)
        del counts
        assert seen() is None
    finally:
        gc.enable()
    assert context.progress.detail(CountDetail) == CountDetail(TEXT_BYTES, len(DOCUMENTS), words)


def test_encoding_describes_its_tokens(recipe, tmp_path):
    job = encode_job(make_vocabulary("<|bos|>"), recipe.sources[0], tmp_path / "ids.npy")
    tokens = job.run().tokens
    assert job.context.progress.detail(EncodeDetail) == EncodeDetail(len(DOCUMENTS), tokens)
