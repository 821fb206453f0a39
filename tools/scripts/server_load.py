#!/usr/bin/env python3
"""Loads hlx-serve from many clients on the loopback interface. It needs hlx-serve on the PATH, and Linux.

`speed` measures tokens a second for each number of clients. `soak` mixes good requests with malformed bodies, prompts
that are too long and clients that leave, checks every answer, and follows the server's memory.
"""

import argparse
import collections
import contextlib
import http.client
import json
import random
import re
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROMPTS = [f"{number}: the answer is" for number in range(16)]


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    def send(self, body: object, path: str = "/v1/completions") -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)
        connection.request(
            "POST" if body else "GET", path, body if isinstance(body, bytes | None) else json.dumps(body)
        )
        return connection

    def ask(self, body: object, path: str = "/v1/completions") -> tuple[int, str]:
        with contextlib.closing(self.send(body, path)) as connection:
            response = connection.getresponse()
            return response.status, response.read().decode()

    def resident_mebibytes(self) -> float:
        lines = dict(line.split(":", 1) for line in Path(f"/proc/{self.pid}/status").read_text().splitlines())
        return int(lines["RssAnon"].split()[0]) / 1024


@contextlib.contextmanager
def serving(plan: str) -> Iterator[Server]:
    with subprocess.Popen(["hlx-serve", plan, "--port", "0"], stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr or []:
                print(line, end="")
                if found := re.search(r"127.0.0.1:(\d+)", line):
                    yield Server(process.pid, int(found[1]))
                    return
            raise SystemExit("hlx-serve did not start")
        finally:
            process.terminate()


def greedy(prompt: object, tokens: int) -> dict[str, Any]:
    return {"prompt": prompt, "temperature": 0, "max_tokens": tokens, "ignore_eos": True}


def measure_speed(server: Server, clients: int, prompt_tokens: int, new_tokens: int) -> float:
    """Counts the whole time, with the prompts, which all differ."""
    bodies = [greedy(random.choices(range(256), k=prompt_tokens), new_tokens) for _ in range(clients)]
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        tokens = sum(json.loads(text)["usage"]["completion_tokens"] for _, text in pool.map(server.ask, bodies))
    return tokens / (time.perf_counter() - start)


def try_one(server: Server, expected: dict[str, str], context: int, number: int) -> str:
    """Returns the kind of the request, and raises an error if its answer is wrong."""
    chance = random.Random(number)
    prompt = chance.choice(PROMPTS)
    kind = chance.choice(["whole"] * 4 + ["streamed"] * 3 + ["malformed", "too long", "left"])
    if kind == "left":
        with contextlib.closing(server.send(greedy(prompt, context) | {"stream": chance.random() < 0.5})):
            time.sleep(chance.random() / 50)
        return kind
    whole = json.dumps(greedy(prompt, 4) | {"stream": kind == "streamed"}).encode()
    bodies = {"malformed": whole[: chance.randrange(1, len(whole))], "too long": greedy([1] * (context + 1), 4)}
    status, text = server.ask(bodies.get(kind, whole))
    if kind in bodies:
        is_right = status == 400 and bool(json.loads(text)["error"]["message"])
    else:
        parts = re.findall(r"^data: (\{.*)", text, re.M) if kind == "streamed" else [text]
        is_right = (
            status == 200 and "".join(json.loads(part)["choices"][0]["text"] for part in parts) == expected[prompt]
        )
    if not is_right:
        raise SystemExit(f"request {number}, {kind}: {status} {text}")
    return kind


def soak(server: Server, clients: int, requests: int) -> None:
    context = json.loads(server.ask(None, "/v1/models")[1])["data"][0]["max_model_len"]
    expected = {prompt: json.loads(server.ask(greedy(prompt, 4))[1])["choices"][0]["text"] for prompt in PROMPTS}
    kinds: collections.Counter[str] = collections.Counter()
    with ThreadPoolExecutor(clients) as pool:
        for kind in pool.map(lambda number: try_one(server, expected, context, number), range(requests)):
            kinds[kind] += 1
            if kinds.total() % max(requests // 5, 1) == 0:
                print(f"{kinds.total()} requests: {server.resident_mebibytes():.1f} MiB", flush=True)
    print("every answer was right:", dict(kinds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=["speed", "soak"])
    parser.add_argument("plan")
    parser.add_argument("--clients", type=int, nargs="+", default=[64])
    parser.add_argument("--requests", type=int, default=10_000, help="of a soak")
    parser.add_argument("--tokens", type=int, nargs=2, default=[32, 256], metavar=("PROMPT", "NEW"), help="for speed")
    arguments = parser.parse_args()
    with serving(arguments.plan) as server:
        if arguments.mode == "soak":
            return soak(server, arguments.clients[0], arguments.requests)
        # An idle GPU lowers its clocks.
        measure_speed(server, max(arguments.clients), *arguments.tokens)
        for clients in arguments.clients:
            print(f"{clients} clients: {measure_speed(server, clients, *arguments.tokens):,.0f} tokens/s", flush=True)


if __name__ == "__main__":
    main()
