"""Serves a job's model like setnet's CLI, library and HTTP interfaces.

Usage: python parse.py cpu|cuda JOB.json command | serve | call LINES SIZE
"""

import json
import resource
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import batched

from common import NO_DROPOUT
from decoding import decode, load_network

BATCH_SIZE = 512
UNKNOWN_ID = 1

with open(sys.argv[2], encoding="utf8") as file:
    job = json.load(file)
network = load_network(job)
ids = {word: i for i, word in enumerate(job["words"])}


def parse(lines):
    sources = [[ids.get(word, UNKNOWN_ID) for word in line.split()] for line in lines]
    order = sorted(range(len(lines)), key=lambda i: len(sources[i]))
    batches = [[sources[i] for i in batch] for batch in batched(order, BATCH_SIZE)]
    inverse_indices = sorted(range(len(order)), key=order.__getitem__)
    forms = decode(network, {"batches": batches, "inverseIndices": inverse_indices}, job["search"], NO_DROPOUT)
    return [" ".join(job["tokens"][i] for i in form) for form in forms]


def run_command():
    print("\n".join(parse(sys.stdin.read().splitlines())))


def measure_calls(path, size):
    """Measures as bench/engines/measure-calls.js does."""
    with open(path, encoding="utf8") as file:
        lines, size = file.read().splitlines(), int(size)
    for _ in range(2 if size == 1 else 1):
        start = time.perf_counter()
        forms = [form for batch in batched(lines, size) for form in parse(batch)]
        seconds = time.perf_counter() - start
    kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps({"seconds": seconds, "forms": forms, "kilobytes": kilobytes}))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self):
        lines = json.loads(self.rfile.read(int(self.headers["content-length"])))["utterances"]
        body = json.dumps({"results": [{"form": form} for form in parse(lines)]}).encode()
        self.send_response_only(200)
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)


def serve():
    server = HTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


{"command": run_command, "call": measure_calls, "serve": serve}[sys.argv[3]](*sys.argv[4:])
