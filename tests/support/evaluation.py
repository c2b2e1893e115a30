"""Short ways to train a run and to evaluate it."""

from functools import partial

from support.training import documents, train, write
from toktui.engine import evaluation as engine
from toktui.engine.base.jobs import Job
from toktui.engine.evaluation import EvaluateRequest
from toktui.engine.runs.loaded import Loaded
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.rustbpe import _core

SAMPLES = ["news", "korean", "code", "math", "science"]


def shards(folder, **style):
    for index in (0, 1):
        write(folder / f"shard_{index:05d}.parquet", documents(40, seed=index, **style))
    return folder


def run(name, *sources, **options):
    return train(*sources, **{"vocab_size": 600, **options}, outputs={"name": name})


def bytewise(*merges, **stages):
    plain = Vocabulary.plain(BYTE_TOKENS, _core.PATTERNS["gpt2"]).with_stages(**stages)
    return Loaded(plain.with_merges(map(tuple, merges)), "tokenizer")


def evaluation_job(**request):
    return Job(partial(engine.evaluate, EvaluateRequest(**request)))


def evaluate(*names, against=(), **options):
    job = evaluation_job(tokenizers=names, against=against, **options)
    return job.result(), " ".join(notice.text for notice in job.notices)


def own_rows(evaluation):
    return {row.name: row for row in evaluation.rows[len(SAMPLES) :]}
