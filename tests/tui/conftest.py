import os
import threading
from pathlib import Path

import pytest
from textual._compositor import Compositor

from support.hub import sentences
from toktui.engine.recipe.keywords import make_recipe
from toktui.engine.sources.kinds.tasks import BATCH_BYTES
from toktui.engine.workflows.train import TrainRequest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True)
def baselines_only_on_request(request, monkeypatch):
    if not request.node.get_closest_marker("baselines"):
        monkeypatch.delenv("TIKTOKEN_CACHE_DIR", raising=False)


@pytest.fixture(autouse=True)
def frames(request, monkeypatch):
    """A fifth of the time goes into frames that no test reads. CI draws them, in case one fails."""
    render = Compositor.render_update

    def render_if_read(compositor, full=False, **options):
        return render(compositor, full, **options) if full else None

    if request.config.getoption("frames") == "read":
        monkeypatch.setattr(Compositor, "render_update", render_if_read)


@pytest.fixture
def corpus(folder):
    Path("words.txt").write_text("<|endoftext|>".join(sentences("app", 400, 60)), encoding="utf-8")
    return "words.txt"


@pytest.fixture
def train(corpus):
    def train(name, sources=(corpus,), **options):
        return (
            TrainRequest(make_recipe(sources, **{"vocab_size": 500} | options), name=name)
            .job()
            .run()
            .run
        )

    return train


@pytest.fixture
def endless(folder):
    """A pipe that gives two batches and stays open, so that a job lasts until it is stopped."""
    if not hasattr(os, "mkfifo"):
        pytest.skip("needs a named pipe")
    os.mkfifo("endless.txt")
    pipe, done = os.open("endless.txt", os.O_RDWR | os.O_NONBLOCK), threading.Event()

    def feed():
        written = 0
        while written < 2 * BATCH_BYTES and not done.wait(0.002):
            try:
                written += os.write(pipe, b"on and on it goes<|endoftext|>" * 2000)
            except BlockingIOError:
                continue

    feeder = threading.Thread(target=feed)
    feeder.start()
    yield "endless.txt"
    done.set()
    feeder.join()
    os.close(pipe)
