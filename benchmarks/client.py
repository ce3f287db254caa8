"""The least that an editor does, so that the timings are the server's."""

from __future__ import annotations

import itertools
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

Message = dict[str, Any]


class Client:
    def __init__(self) -> None:
        command = [sys.executable, "-m", "irlens.cli", "serve"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._numbers = itertools.count(1)
        self.request("initialize", {"capabilities": {}})
        self.notify("initialized", {})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self.process.communicate()

    def notify(self, method: str, params: Message, **more: Any) -> None:
        assert self.process.stdin is not None
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def ask(self, method: str, params: Message) -> Message:
        self.notify(method, params, id=(number := next(self._numbers)))
        return self.wait(lambda message: message.get("id") == number and "method" not in message)

    def request(self, method: str, params: Message) -> Any:
        answer = self.ask(method, params)
        assert "error" not in answer, answer["error"]
        return answer["result"]

    def wait(self, is_wanted: Callable[[Message], bool]) -> Message:
        stream, length = self.process.stdout, 0
        assert stream is not None
        while line := stream.readline():
            if line.startswith(b"Content-Length"):
                length = int(line.split()[1])
            elif line == b"\r\n" and is_wanted(message := json.loads(stream.read(length))):
                return message
        raise EOFError("the server has ended")

    def open(self, path: Path, text: str) -> list[Message]:
        document = {"uri": path.as_uri(), "languageId": "xml", "version": 0, "text": text}
        self.notify("textDocument/didOpen", {"textDocument": document})
        return self.diagnostics(0)

    def change(self, path: Path, start: Message, length: int, text: str) -> list[Message]:
        return self.diagnostics(self.send_change(path, start, length, text))

    def send_change(self, path: Path, start: Message, length: int, text: str) -> int:
        """Replaces characters within one line. Returns the new version."""
        version, end = next(self._numbers), start | {"character": start["character"] + length}
        change = {"range": {"start": start, "end": end}, "text": text}
        document = {"uri": path.as_uri(), "version": version}
        self.notify(
            "textDocument/didChange", {"textDocument": document, "contentChanges": [change]}
        )
        return version

    def diagnostics(self, version: int) -> list[Message]:
        message = self.wait(lambda message: message.get("params", {}).get("version") == version)
        return message["params"]["diagnostics"]


def megabytes(pid: int) -> float:
    """A process's peak memory. Linux only."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def position(text: str, offset: int) -> Message:
    line_start = text.rfind("\n", 0, offset) + 1
    return {"line": text.count("\n", 0, offset), "character": offset - line_start}
