"""A child process that loads folders with transformers' `AutoTokenizer`, and reports what it sees.

It is run by its path and imports nothing of toktui. Each line of its input is a request in JSON,
and gets two lines of output: one for the tokenizer, and one for its chat template. The template
may be a stranger's, so it runs in Jinja's sandbox with limits on time and memory. Past a limit on
time, the process exits without an answer.
"""

import faulthandler
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

IDLE_SECONDS = 120
_LOADING_SECONDS = 300
_TEMPLATE_BYTES = 256 << 20
_LONGEST_RENDERING = 100_000
_OWN_MEMORY = Path("/proc/self/statm")

Json = dict[str, Any]


def serve() -> None:
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)  # what a library prints must not pass for a reply

    def reply(work: Callable[[], Json], seconds: float) -> None:
        _exit_after(seconds)
        try:
            answer = work()
        except BaseException as error:  # a panic in a Rust library is not an Exception
            reason = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
            answer = {"error": reason}
        print(json.dumps(answer), file=replies, flush=True)

    reply(_import_transformers, _LOADING_SECONDS)
    _exit_after(IDLE_SECONDS)
    for line in sys.stdin:
        trial = _Trial(json.loads(line))
        reply(trial.load, _LOADING_SECONDS)
        reply(trial.render, trial.request["template_seconds"])
        del trial
        _exit_after(IDLE_SECONDS)


def _exit_after(seconds: float) -> None:
    """End this process after `seconds`. The timer is a C thread, so it needs no GIL."""
    faulthandler.dump_traceback_later(seconds, exit=True)


def _import_transformers() -> Json:
    hidden: Any = None  # block these imports: torch alone takes longer than a whole export
    sys.modules.update(dict.fromkeys(("torch", "tensorflow", "jax", "flax"), hidden))
    from transformers import AutoTokenizer, __version__  # noqa: F401

    return {"version": __version__}


class _Trial:
    """Serves one request: loads a folder's tokenizer, and then renders its chat template."""

    def __init__(self, request: Json) -> None:
        self.request = request
        self._tokenizer: Any = None

    def load(self) -> Json:
        from transformers import AutoTokenizer

        tokenizer = self._tokenizer = AutoTokenizer.from_pretrained(
            self.request["folder"], local_files_only=True, trust_remote_code=False
        )
        plain = partial(tokenizer.encode, add_special_tokens=False)
        roles = {role: getattr(tokenizer, f"{role}_token") for role in self.request["roles"]}
        return {
            "class_name": type(tokenizer).__name__,
            "size": len(tokenizer),
            "roles": {role: str(text) for role, text in roles.items() if text},
            "role_ids": {role: getattr(tokenizer, f"{role}_token_id") for role in roles},
            "stages": _stages(tokenizer),
            "ids": [plain(text, split_special_tokens=True) for text in self.request["texts"]],
            "wrapping": _wrapping(tokenizer, self.request["short_text"]),
        }

    def render(self) -> Json:
        tokenizer = self._tokenizer
        if not (tokenizer and tokenizer.chat_template):
            return {}
        with _little_memory(required=not self.request["template_is_ours"]):
            text = tokenizer.apply_chat_template(
                self.request["conversation"], tokenize=False, add_generation_prompt=True
            )
        if len(text) > _LONGEST_RENDERING:
            raise ValueError(f"it writes {len(text):,} characters for three short messages")
        return {"text": text, "ids": tokenizer.encode(text, add_special_tokens=False)}


def _stages(tokenizer: Any) -> list[str]:
    """The normaliser and pre-tokenizer in use, as JSON. They may differ from the file's."""
    backend = getattr(tokenizer, "backend_tokenizer", None)
    stages = (backend.normalizer, backend.pre_tokenizer) if backend else ()
    return [stage.__getstate__().decode() if stage is not None else "" for stage in stages]


def _wrapping(tokenizer: Any, text: str) -> list[list[str]]:
    """The tokens that are added before a text, and those after it."""
    encoded = tokenizer(text, return_special_tokens_mask=True)
    tokens = tokenizer.convert_ids_to_tokens(encoded["input_ids"])
    own = [index for index, added in enumerate(encoded["special_tokens_mask"]) if not added]
    return [tokens[: own[0]], tokens[own[-1] + 1 :]] if own else [tokens, []]


@contextmanager
def _little_memory(*, required: bool) -> Iterator[None]:
    """Let this process grow by at most `_TEMPLATE_BYTES` inside the block.

    That is possible only on Linux. Elsewhere this raises if `required`, and otherwise sets no
    limit.
    """
    if not _OWN_MEMORY.exists():
        if required:
            raise OSError("its memory can be limited only on Linux, so it was not run")
        yield
        return
    import resource

    before = resource.getrlimit(resource.RLIMIT_AS)
    limit = int(_OWN_MEMORY.read_bytes().split()[0]) * resource.getpagesize() + _TEMPLATE_BYTES
    in_force = [each for each in before if each != resource.RLIM_INFINITY]
    resource.setrlimit(resource.RLIMIT_AS, (min([limit, *in_force]), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


if __name__ == "__main__":
    serve()
