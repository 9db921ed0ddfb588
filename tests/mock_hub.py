"""A Hugging Face Hub on 127.0.0.1, with both routes for large files: Xet, the default, and Git LFS."""

import base64
import hashlib
import json
import re
import struct
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import numpy as np
import pyarrow
from huggingface_hub import RepoCard

TOKEN, USER = "hf_test_token", "tester"


@dataclass
class Repo:
    private: bool
    files: dict = field(default_factory=dict)
    commit_count: int = 0

    @property
    def sha(self):
        return hashlib.sha1(repr((self.commit_count, id(self))).encode()).hexdigest()


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.large_files, self.xorbs, self.used_routes = {}, {}, {}, set()
        self.failures = {}  # {part of a URL path: the statuses of its next requests}; None drops the connection


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send_reply(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def route_request(self):
        hub, path, body = self.server, unquote(urlsplit(self.path).path), self.read_body()
        for part, statuses in hub.failures.items():
            if part in path and statuses:
                status = statuses.pop(0)
                return status and self.send_reply({"error": "Injected failure"}, status)
        if path.startswith(("/cas/", "/lfs/")):
            return self.store_large_file(path, body)
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.send_reply({"error": "Invalid credentials"}, 401)
        if path == "/api/whoami-v2":
            return self.send_reply({"name": USER})
        if path == "/api/validate-yaml":
            errors = [{"message": message} for message in find_metadata_errors(json.loads(body)["content"])]
            return self.send_reply({"errors": errors}, 400 if errors else 200)
        if path.startswith("/api/repos/"):
            request = json.loads(body)
            name = f"{request['organization']}/{request['name']}"
            if path.endswith("delete"):
                del hub.repos[name]
            else:
                hub.repos[name] = Repo(request.get("private") or request.get("visibility") == "private")
            return self.send_reply({"url": f"{hub.url}/{name}"})
        match = re.fullmatch(r"(?:/api/models|/api/spaces|/spaces)?/([^/]+/[^/]+?)(?:\.git)?(?:/([^/]+)/?(.*))?", path)
        if not match or match[1] not in hub.repos:
            return self.send_reply({"error": "Repository not found"}, 404, X_Error_Code="RepoNotFound")
        return self.handle_repo_request(match[1], hub.repos[match[1]], match[2], match[3], body)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = route_request

    def handle_repo_request(self, name, repo, action, rest, body):
        hub = self.server
        if action == "revision" and rest not in ("main", repo.sha):
            return self.send_reply({"error": "Invalid rev id"}, 404, X_Error_Code="RevisionNotFound")
        if action in (None, "revision"):
            siblings = [{"rfilename": path} for path in repo.files]
            return self.send_reply({"id": name, "sha": repo.sha, "private": repo.private, "siblings": siblings})
        if action == "tree":
            files = {} if "/" in rest else repo.files
            entries = [(path, hashlib.sha1(content).hexdigest(), len(content)) for path, content in files.items()]
            return self.send_reply(
                [{"type": "file", "path": path, "oid": oid, "size": size} for path, oid, size in entries]
            )
        if action == "resolve" and (content := repo.files.get(rest.partition("/")[2])) is not None:
            return self.send_reply(content, ETag=f'"{hashlib.sha256(content).hexdigest()}"', X_Repo_Commit=repo.sha)
        if action == "settings":
            request = json.loads(body)
            repo.private = request.get("private", request.get("visibility") == "private")
            return self.send_reply({})
        if action == "preupload":
            paths = [file["path"] for file in json.loads(body)["files"]]
            modes = {path: "lfs" if path.endswith((".safetensors", ".onnx")) else "regular" for path in paths}
            return self.send_reply(
                {"files": [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in modes.items()]}
            )
        if action == "xet-write-token":
            access = {"casUrl": f"{hub.url}/cas", "accessToken": "xet", "exp": 2**32}
            headers = {"X_Xet_Cas_Url": access["casUrl"], "X_Xet_Access_Token": "xet", "X_Xet_Token_Expiration": 2**32}
            return self.send_reply(access, **headers)
        if action == "info":
            objects = json.loads(body)["objects"]
            objects = [item | {"actions": {"upload": {"href": f"{hub.url}/lfs/{item['oid']}"}}} for item in objects]
            return self.send_reply({"transfer": "basic", "objects": objects})
        if action == "commit":
            return self.apply_commit(name, repo, body)
        return self.send_reply({"error": "Entry not found"}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=repo.sha)

    def apply_commit(self, name, repo, body):
        for operation in map(json.loads, body.splitlines()):
            kind, value = operation["key"], operation["value"]
            if kind == "header" and value.get("parentCommit", repo.sha) != repo.sha:
                return self.send_reply({"error": "A commit has happened since"}, 412)
            if kind == "file":
                repo.files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                repo.files[value["path"]] = self.server.large_files[value["oid"]]
            elif kind == "deletedFile":
                del repo.files[value["path"]]
        repo.commit_count += 1
        return self.send_reply({"commitUrl": f"{self.server.url}/{name}/commit/{repo.sha}", "commitOid": repo.sha})

    def store_large_file(self, path, body):
        hub = self.server
        if path.startswith("/lfs/"):
            route, contents = "lfs", [body]
        elif "/xorbs/" in path:
            hub.xorbs[path.rpartition("/")[2]] = list(decode_xorb_chunks(body))
            return self.send_reply({"was_inserted": True})
        elif path.endswith("/v1/shards"):
            route, contents = "xet", assemble_shard_files(body, hub.xorbs)
        else:
            return self.send_reply({}, 404)
        hub.large_files |= {hashlib.sha256(content).hexdigest(): content for content in contents}
        hub.used_routes.add(route)
        return self.send_reply({"result": 1})


def find_metadata_errors(card):
    """Check widget outputs against WidgetExampleOutput in huggingface.js (packages/tasks/src/widget-example.ts)."""
    for index, example in enumerate(RepoCard(card).data.get("widget", [])):
        output = example.get("output", [])
        if isinstance(output, list):
            is_valid = all(item.keys() == {"label", "score"} for item in output)
        else:
            is_valid = output.keys() in ({"answer", "score"}, {"text"}, {"url"})
        if not is_valid:
            yield f'"widget[{index}].output" does not match any of the allowed types'


def decode_xorb_chunks(data):
    """Each has a header of version, stored size, scheme and size. Scheme 2 groups bytes by index modulo 4."""
    while data and not data.startswith(b"XETBLOB"):
        stored, scheme, size = int.from_bytes(data[1:4], "little"), data[4], int.from_bytes(data[5:8], "little")
        chunk, data = data[8 : 8 + stored], data[8 + stored :]
        if scheme:
            chunk = pyarrow.decompress(chunk, size, "lz4", asbytes=True)
        if scheme == 2:
            ungrouped = np.empty(size, np.uint8)
            ungrouped[np.argsort(np.arange(size) % 4, kind="stable")] = np.frombuffer(chunk, np.uint8)
            chunk = ungrouped.tobytes()
        yield chunk


def assemble_shard_files(data, xorbs):
    """After its header a shard lists files, in 48-byte records: one to open each, then its ranges of chunks."""
    records = struct.iter_unpack("<32s4I", data[48 : len(data) // 48 * 48])
    for file_hash, flags, count, *_ in records:
        if file_hash == b"\xff" * 32:
            return
        ranges = [next(records) for _ in range(count)]
        for _ in range(count * (flags >> 31) + (flags >> 30 & 1)):  # verification and metadata
            next(records)
        names = ["".join(f"{part:016x}" for part in struct.unpack("<4Q", xorb)) for xorb, *_ in ranges]
        yield b"".join(b"".join(xorbs[name][start:end]) for name, (*_, start, end) in zip(names, ranges, strict=True))
