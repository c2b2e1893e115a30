"""A process that renders conversations, and ends if a template uses too much time or memory.

Requests come on standard input and replies go to standard output, each as MessagePack after its
length. The process ends when its input does.
"""

import faulthandler
import signal
import struct
import sys
import time
from functools import partial
from pathlib import Path
from typing import IO

import msgspec

from toktui.engine.chat.request import Refusal, Rendered, Request

SECONDS = 3.0
"""The processor time that one conversation may take. `_allow_time` adds more for long ones."""
_MANY_MESSAGES = 200
MEMORY = 256 << 20
MEMORY_A_CHARACTER = 100
OUT_OF_MEMORY = 3
"""The exit status of a worker that ran out of memory."""

OWN_MEMORY = Path("/proc/self/statm")
"""If this file exists (Linux), the system limits the worker's memory. Otherwise the parent does."""

# After this long a worker replies with the rows done so far, so that the job can be cancelled.
_REPLY_SECONDS = 0.5
_LENGTH = struct.Struct("<Q")


def send(stream: IO[bytes], value: object) -> None:
    content = msgspec.msgpack.encode(value)
    stream.write(_LENGTH.pack(len(content)) + content)
    stream.flush()


def receive(stream: IO[bytes]) -> bytes:
    """The next message. Raises EOFError if the other side has ended."""
    header = stream.read(_LENGTH.size)
    length = _LENGTH.unpack(header)[0] if len(header) == _LENGTH.size else 1
    if len(content := stream.read(length)) < length:
        raise EOFError
    return content


def memory_for(request: Request) -> int:
    """How many bytes a worker may take beyond what it needs to start."""
    return MEMORY + MEMORY_A_CHARACTER * max(map(len, request.rows), default=0)


def serve() -> None:
    from toktui.engine.chat.rendering import Renderer

    pages = int(OWN_MEMORY.read_bytes().split()[0]) if OWN_MEMORY.exists() else None
    while True:
        _limit_memory(pages, None)
        request = msgspec.msgpack.decode(receive(sys.stdin.buffer), type=Request)
        _limit_memory(pages, memory_for(request))
        if request.setup:
            renderer = Renderer(request.setup)
        reply: list[Rendered | Refusal] = []
        due = time.process_time() + _REPLY_SECONDS
        for row in request.rows:
            reply.append(result := renderer.render(row, request, partial(_allow_time, len(row))))
            is_fatal = isinstance(result, Refusal) and result.is_of_template
            if is_fatal or time.process_time() > due:
                break
        _limit_time(0)
        send(sys.stdout.buffer, reply)


def _limit_memory(pages_at_start: int | None, more_bytes: int | None) -> None:
    if pages_at_start is not None:
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_AS)
        limit = most
        if more_bytes is not None:
            limit = pages_at_start * resource.getpagesize() + more_bytes
            limit = limit if most == resource.RLIM_INFINITY else min(limit, most)
        resource.setrlimit(resource.RLIMIT_AS, (limit, most))


def _allow_time(characters: int, messages: int) -> None:
    """Set the time limit for one conversation.

    It grows with the square of the messages, since deriving a mask may render the conversation up
    to each of its turns.
    """
    _limit_time(SECONDS * (1 + characters / 1e6 + (messages / _MANY_MESSAGES) ** 2))


def _limit_time(seconds: float) -> None:
    """End this process after `seconds`, even inside one long computation. 0 lifts the limit."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)  # counts only this process's CPU time
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    try:
        serve()
    except MemoryError:
        sys.exit(OUT_OF_MEMORY)
    except (EOFError, BrokenPipeError):
        pass
