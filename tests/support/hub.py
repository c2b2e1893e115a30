"""Real HTTP servers on loopback that speak the Hugging Face hub's protocol, faults included.

As on the hub, a file's address redirects to a storage host, which is a second server.

    def test_download(loopback_hub):   # from support.hub import loopback_hub
        loopback_hub.add_shards("fineweb-edu", 3)
"""

import hashlib
import io
import json
import re
import threading
from collections import defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from urllib.parse import parse_qs, quote, unquote, urlsplit

import pytest

from toktui.engine.hub import datasets

PAGE = b"<!DOCTYPE html><html><body>Please sign in to the network.</body></html>"
PAGE_ENTRIES = 3


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: dict


class Server(ThreadingHTTPServer):
    """Calls `respond(handler)` for each request, and keeps a log of them."""

    def __init__(self, respond, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.respond = respond
        self.log = []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.route = unquote(urlsplit(self.path).path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.log.append(Request(self.command, self.route, headers))
        self.server.respond(self)

    do_HEAD = do_GET

    def begin(self, status, length, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": length, **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def reply(self, status, body=b"", headers=None):
        self.begin(status, len(body), headers)
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class Hub:
    """`faults[name]` lists what goes wrong with the next transfers of a file, one each.

    A fault is a status, (status, headers), "cut", "stall" (until `resume` is set), "no-range",
    "html", "disguised-html" or "corrupt". `lookup_faults` lists those of the hub itself: a status,
    (status, headers) or "stall".
    """

    def __init__(self, tls=None):
        self.files = {}
        self.commit = "0" * 40
        self.revisions = {}
        self.largest_answer = float("inf")
        self.faults = defaultdict(list)
        self.lookup_faults = []
        self.gives_hashes = True
        self.token = None
        self.resume = threading.Event()
        self.front = Server(self._answer, tls)
        self.storage = Server(self._transfer, tls)

    def close(self):
        self.resume.set()
        self.front.close()
        self.storage.close()

    def add(self, repo, name, content, kind="datasets/"):
        self.files[f"/{kind}{repo}/resolve/main/{name}"] = content
        return content

    def add_model(self, repo, files):
        """`files` holds each file's content by name. Load the model as `hf:{repo}`."""
        for name, content in files.items():
            self.add(repo, name, content, kind="")

    def add_revision(self, repo, revision, commit, files):
        """Another branch, tag or commit of a model. It is stored as a repository of its own."""
        stored_as = f"{repo}~{commit}"
        self.revisions[repo, revision] = self.revisions[repo, commit] = stored_as
        self.add_model(stored_as, files)

    def add_shards(self, dataset, count, documents=200):
        dataset = datasets.DATASETS[dataset]
        names = map(datasets.shard_name, {*range(count), dataset.held_out_shard or 0})
        return {name: self.add(dataset.repo, name, shard(name, documents)) for name in names}

    def add_stories(self, count):
        """Returns the training text."""
        repo = datasets.DATASETS["tinystories"].repo
        self.add(repo, datasets.STORIES_HELD_OUT, stories("held out", 20))
        return self.add(repo, datasets.STORIES_TRAINING, stories("training", count))

    def transfers(self, name=""):
        return [request for request in self.storage.log if request.path.endswith(name)]

    def _answer(self, handler):
        route = handler.route.replace(f"/{self.commit}", "/main")
        for (repo, revision), stored_as in self.revisions.items():
            # The hub reads a revision as one part of the path, so its slashes must be quoted.
            if f"/{quote(revision, safe='')}" in handler.path:
                asked = rf"/{repo}/(\w+)/{re.escape(revision)}"
                route = re.sub(asked, rf"/{stored_as}/\1/main", route)
        if self.token and handler.headers["Authorization"] != f"Bearer {self.token}":
            return handler.reply(401)
        is_lookup = re.match("/api/(datasets|models)/", route)
        if not is_lookup and "/resolve/" not in route:
            return handler.reply(404)
        match self.lookup_faults.pop(0) if self.lookup_faults else None:
            case int(status):
                return handler.reply(status, PAGE, {"Content-Type": "text/html"})
            case (status, headers):
                return handler.reply(status, headers=headers)
            case "stall":
                self.resume.wait(60)
        if is_lookup:
            return self._look_up(handler, route.removeprefix("/api").removeprefix("/models"))
        if route not in self.files:
            return handler.reply(404, headers={"X-Error-Code": "EntryNotFound"})
        content = self.files[route]
        digest = hashlib.sha256 if self.gives_hashes else hashlib.sha1
        headers = {
            "Location": self.storage.url + quote(route),
            "X-Linked-Size": len(content),
            "X-Linked-ETag": f'"{digest(content).hexdigest()}"',
            "X-Repo-Commit": self.commit,
        }
        return handler.reply(302, headers=headers)

    def _look_up(self, handler, route):
        if not (asked := re.fullmatch("(.*)/(tree|revision)/main(.*)", route)):
            return handler.reply(404, headers={"X-Error-Code": "RevisionNotFound"})
        repo, topic, folder = asked.groups()
        root, query = f"{repo}/resolve/main", parse_qs(urlsplit(handler.path).query)
        paths = [
            each[len(root) + 1 :] for each in self.files if each.startswith(f"{root}{folder}/")
        ]
        if not paths:
            return handler.reply(404, headers={"X-Error-Code": "RepoNotFound"})
        if topic == "revision":
            commit = repo.partition("~")[2] or self.commit
            return handler.reply(200, json.dumps({"sha": commit}).encode())
        (recursive,) = query.get("recursive", ["false"])
        entries = [
            self.listing_entry(path, self.files[f"{root}/{path}"])
            for path in sorted(paths)
            if recursive.lower() == "true" or path.count("/") == folder.count("/")
        ]
        start = int(query.get("cursor", [0])[0])
        end = start + PAGE_ENTRIES
        following = f"{self.front.url}{quote(handler.route)}?recursive={recursive}&cursor={end}"
        link = {"Link": f'<{following}>; rel="next"'}
        body = json.dumps(entries[start:end]).encode()
        return handler.reply(200, body, link if end < len(entries) else {})

    def listing_entry(self, path, content):
        """As on the hub, a large kind of file has a SHA-256, and the others only their Git id."""
        size = len(content)
        git_id = hashlib.sha1(b"blob %d\0%b" % (size, content)).hexdigest()
        entry = {"type": "file", "path": path, "size": size, "oid": git_id}
        if not self.gives_hashes:
            return entry | {"oid": git_id[:8]}
        if path.endswith((".json", ".jsonl", ".md", ".jinja")):
            return entry
        lfs = {"oid": hashlib.sha256(content).hexdigest(), "size": size, "pointerSize": 134}
        return entry | {"lfs": lfs}

    def _transfer(self, handler):
        content = self.files[handler.route]
        faults = self.faults[handler.route.rpartition("/")[2]]
        fault = faults.pop(0) if faults else None
        match fault:
            case int(status):
                return handler.reply(status)
            case (status, headers):
                return handler.reply(status, headers=headers)
            case "html":
                return handler.reply(200, PAGE, {"Content-Type": "text/html"})
            case "disguised-html":
                content = PAGE.ljust(len(content))
            case "corrupt":
                content = content[:-99] + bytes([content[-99] ^ 1]) + content[-98:]
        if (span := handler.headers["Range"]) and fault != "no-range":
            first, last = span.removeprefix("bytes=").split("-")
            start, end, size = int(first), int(last or len(content) - 1), len(content)
            content = content[start : end + 1]
            status, headers = 206, {"Content-Range": f"bytes {start}-{end}/{size}"}
        else:
            status, headers = 200, {}
        if len(content) > self.largest_answer:
            return handler.reply(400)
        handler.begin(status, len(content), headers)
        half = len(content) // 2
        handler.wfile.write(content[:half])
        if fault == "stall":
            self.resume.wait(60)
        return fault == "cut" or handler.wfile.write(content[half:])


def sentences(seed, count, words):
    random = Random(seed)
    lexicon = ["".join(random.choices("etaoinshrdlu", k=random.randint(2, 8))) for _ in range(300)]
    return [" ".join(random.choices(lexicon, k=words)) + "." for _ in range(count)]


def shard(seed, documents):
    import pyarrow
    import pyarrow.parquet

    file = io.BytesIO()
    table = pyarrow.table({"text": sentences(seed, documents, 60)})
    pyarrow.parquet.write_table(table, file, compression="none")
    return file.getvalue()


def stories(seed, count):
    """Of about 900 bytes each, as in TinyStories."""
    return "".join(f"{text}\n<|endoftext|>\n" for text in sentences(seed, count, 145)).encode()


@pytest.fixture
def loopback_hub(monkeypatch, tmp_path_factory):
    # Imported first, so that the library does not keep this test's endpoint for good.
    from huggingface_hub import constants

    hub = Hub()
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("HF_ENDPOINT", hub.front.url)
    monkeypatch.delenv("TOKTUI_OFFLINE", raising=False)
    # A new session would take a tenth of a second to read the system's certificates.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path_factory.mktemp("no-certificates")))
    monkeypatch.setattr("toktui.engine.hub.retry.BACK_OFF_SECONDS", (0.01,) * 4)
    yield hub
    hub.close()
