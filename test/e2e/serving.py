"""Runs hlx-serve on a free port of the loopback interface, and talks to it."""

import contextlib
import http.client
import json
import re
import subprocess


class Server(contextlib.AbstractContextManager):
    def __init__(self, *command, env=None, key=None):
        words = [*map(str, command), "--port", "0", *(["--api-key", key] if key else [])]
        self.process, self.key = subprocess.Popen(words, stderr=subprocess.PIPE, text=True, env=env), key
        said = ""
        for line in self.process.stderr:
            said += line
            if found := re.match(r"Listening on http://127.0.0.1:(\d+)", line):
                self.port = int(found[1])
                return
        raise AssertionError(said)

    def __exit__(self, *failure):
        self.process.terminate()
        said = self.process.communicate(timeout=120)[1]
        if self.process.returncode or "Vulkan validation" in said:
            raise AssertionError(f"hlx-serve exited with {self.process.returncode}:\n{said}")

    def send(self, path, body=None, key=None):
        """Returns the connection, without waiting for the answer. A body that is bytes goes as it is."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)
        text = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request(
            "GET" if body is None else "POST", path, text, {"Authorization": f"Bearer {key or self.key}"}
        )
        return connection

    def ask(self, path, body=None, key=None):
        """The status and the JSON, which for a stream is the list of its chunks."""
        with contextlib.closing(self.send(path, body, key)) as connection:
            response = connection.getresponse()
            return response.status, read_answer(response)


def read_answer(response):
    text = response.read().decode()
    if response.getheader("Content-Type") != "text/event-stream":
        return json.loads(text)
    *events, last = text.removesuffix("\n\n").split("\n\n")
    assert last == "data: [DONE]", text
    return [json.loads(event.removeprefix("data: ")) for event in events]
