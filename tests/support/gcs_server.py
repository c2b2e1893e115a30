"""A small stand-in for Google's storage API, which serves its working folder as "bucket".

It is a process of its own, because pyarrow holds the GIL through some requests.
"""

import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit


class Storage(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        objects = {path.as_posix(): path.read_bytes() for path in Path().rglob("*.*")}
        query, name = dict(parse_qsl(url.query)), unquote(url.path.partition("/o/")[2])
        if url.path.endswith("/b/bucket/o"):
            names = [name for name in objects if name.startswith(query.get("prefix", ""))]
            self.answer_json(200, {"items": [self.describe(name) for name in names]})
        elif name not in objects:
            self.answer_json(404, {"error": {"code": 404, "message": "No such object"}})
        elif query.get("alt") == "media":
            time.sleep(3600 * (name == "stalls.txt" and "Range" in self.headers))
            first, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").split("-")
            data = objects[name][int(first) : int(last) + 1 if last else None]
            extent = f"bytes {first}-{int(first) + len(data) - 1}/{len(objects[name])}"
            self.answer(206, data, {"Content-Range": extent, "x-goog-generation": "1"})
        else:
            self.answer_json(200, self.describe(name))

    def describe(self, name):
        return {"bucket": "bucket", "name": name, "size": str(Path(name).stat().st_size)}

    def answer_json(self, status, value):
        self.answer(status, json.dumps(value).encode())

    def answer(self, status, body, headers=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        for header in (headers or {}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", 0), Storage) as server:
        print(server.server_port, flush=True)
        server.serve_forever()
