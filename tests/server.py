"""Start a real server, and talk to it. The benchmarks use this too."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil

PROGRAM = Path(sys.executable).with_name("leastwise")


class Server:
    def __init__(self, process, client, data_dir):
        self.process, self.http, self.data_dir = process, client, data_dir
        self.url = str(client.base_url).rstrip("/")

    def json(self, method, path, status=200, **options):
        response = self.http.request(method, path, **options)
        assert response.status_code == status, response.text[:800]
        return json.loads(response.text, parse_constant=_refuse)

    def connect(self):
        """The standard library's client, which sends only what it is told to, and quickly."""
        return http.client.HTTPConnection(self.url.removeprefix("http://"))

    def get(self, path, **query):
        return self.json("GET", path, params=query)

    def upload(self, source, /, status=201, **query):
        """Store a path, bytes, or anything else as JSON."""
        source = source.read_bytes() if isinstance(source, Path) else source
        body = {"content": source} if isinstance(source, bytes) else {"json": source}
        return self.json("POST", "/api/datasets", status, params=query, **body)

    def submit(self, dataset, formula, status=201, wait=300, **spec):
        spec = {"dataset": dataset["id"], "formula": formula, **spec}
        return self.json("POST", "/api/runs", status, params={"wait": wait}, json=spec)

    def run(self, dataset, formula, **spec):
        run = self.submit(dataset, formula, **spec)
        assert run["status"] == "done", run["error"]
        return run

    def predict(self, run, *rows, **options):
        body = {"rows": rows, **options}
        return self.json("POST", f"/api/runs/{run['id']}/predict", json=body)["predictions"]

    def workers(self, lane="any"):
        found = []
        for child in psutil.Process(self.process.pid).children():
            with contextlib.suppress(psutil.Error, IndexError):
                found += [child] if child.cmdline()[-1] == lane else []
        return found

    @property
    def log(self):
        return self.data_dir.with_suffix(".log").read_text()


def _refuse(word):
    raise AssertionError(f"{word} in JSON")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def environment_for(data_dir, **settings):
    kept = {k: v for k, v in os.environ.items() if not k.startswith("LEASTWISE_")}
    settings["data_dir"] = data_dir
    return kept | {f"LEASTWISE_{name.upper()}": str(value) for name, value in settings.items()}


def command(data_dir, *arguments, status=0, **settings):
    """Run the `leastwise` command, and return what it printed."""
    environment = environment_for(data_dir, **settings)
    done = subprocess.run([PROGRAM, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return (done.stderr if status else done.stdout).strip()


@contextlib.contextmanager
def serve(data_dir, wrapper=(), **settings):
    """`wrapper` is a command that runs the server."""
    port, environment = free_port(), environment_for(data_dir, **settings)
    command = [*wrapper, PROGRAM, "serve", "--port", str(port)]
    with data_dir.with_suffix(".log").open("a") as log:
        process = subprocess.Popen(
            command, cwd=data_dir.parent, env=environment, stdout=log, stderr=log
        )
    try:
        with httpx.Client(
            base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False
        ) as client:
            server = Server(process, client, data_dir)

            def healthy():
                assert process.poll() is None, server.log
                with contextlib.suppress(httpx.TransportError):
                    return client.get("/healthz").status_code == 200

            wait_until(healthy)
            yield server
    finally:
        process.terminate()
        process.wait(30)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result
