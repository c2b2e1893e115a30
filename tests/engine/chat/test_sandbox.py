"""A template is a stranger's program."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.chat import EXCHANGE, UNTAGGED, assistant, chat_tokenizer, learned_texts, user
from toktui.engine.chat import worker

DOUBLING = (
    "{% set n = namespace(s='x') %}{% for i in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}"
)


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ("{{ messages.__class__.__mro__ }}", "outside its sandbox"),
        ("{{ raise_exception.__globals__.keys() }}", "outside its sandbox"),
        ("{{ '{0.__class__.__mro__}'.format(messages) }}", "outside its sandbox"),
        ("{{ messages.pop() }}", "outside its sandbox"),
        ("{{ dict.update(messages[0], content='x') }}", "has no attribute 'update'"),
        ("{% set n = namespace() %}{% set n.__html__ = 1 %}", "cannot hold '__html__'"),
        ("{% include 'notes.txt' %}", "no loader"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion"),
        ("{% for %}", "not valid Jinja in line 1"),
        ("{{ 'x' * 10**10 }}", "more than 256 MiB"),
        ("{{ 'x' * 10**6 }}", "writes 1,000,"),
        (DOUBLING, "more than 256 MiB"),
        pytest.param(
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            "more than 3 seconds",
            marks=pytest.mark.slow,
        ),
        pytest.param("{{ 9 ** (9 ** 9) }}", "more than 3 seconds", marks=pytest.mark.slow),
    ],
)
def test_a_template_that_misbehaves_is_refused(code, complaint):
    with pytest.raises(ValueError, match=complaint):
        chat_tokenizer(code + UNTAGGED).render_conversation(EXCHANGE)
    assert chat_tokenizer(UNTAGGED).render_conversation(EXCHANGE)[1].count(1) > 1


def test_the_parent_watches_memory_where_the_system_sets_no_limit(monkeypatch):
    monkeypatch.setattr(worker, "OWN_MEMORY", Path("absent"))
    monkeypatch.setattr(worker, "MEMORY", 1 << 20)  # the worker's own limit stays far above this
    holding = "{% set s = 'x' * messages | length * 10**8 %}{% for a in range(99999) %}"
    slowly = "{% for b in range(99999) %}{% endfor %}{% endfor %}{{ s[0] }}"
    with pytest.raises(ValueError, match="more than 1 MiB"):
        chat_tokenizer(holding.replace("10**8", "(7 * 10**7)") + slowly).render_conversation(
            EXCHANGE
        )


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_do_not_share_a_worker(close_workers):
    tok = chat_tokenizer(UNTAGGED)

    def is_right(number):
        encoded = tok.render_conversation([user("Hi"), assistant(str(number))])
        return learned_texts(tok, *encoded) == [f"{number}<|im_end|>"]

    assert is_right(0)
    if not (child := os.fork()):
        try:
            status = 0 if all(map(is_right, range(100))) else 1
            close_workers()
        except BaseException:
            status = 1
        os._exit(status)
    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(is_right, range(100, 200)))
    assert os.waitpid(child, 0)[1] == 0
