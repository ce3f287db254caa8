"""Types at random into a real server, and asks it everything. See README.md beside this file."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("", "tests")]

from mutations import mutate_text

from benchmarks.client import Client, Message, position
from irlens.model.formats.loading import FORMATS, is_binary, read_document
from irlens.model.limits import LimitError

LARGEST_SEED = 60_000
MAX_SECONDS = 10
EDITS_PER_MODEL = 6
ABOUT_A_DOCUMENT = ("documentSymbol", "foldingRange", "codeLens")
ABOUT_A_PLACE = (
    "hover",
    "completion",
    "definition",
    "references",
    "prepareCallHierarchy",
    "rename",
)
ABOUT_A_RANGE = ("inlayHint", "codeAction")


def questions(uri: str, text: str, places: list[Message]) -> Iterator[tuple[str, Message]]:
    document = {"textDocument": {"uri": uri}}
    extras = {"context": {"includeDeclaration": True, "diagnostics": []}, "newName": "77"}
    whole = {"start": position(text, 0), "end": position(text, len(text))}
    for method in ABOUT_A_DOCUMENT:
        yield f"textDocument/{method}", document
    for method in ABOUT_A_RANGE:
        yield f"textDocument/{method}", document | extras | {"range": whole}
    for method in ABOUT_A_PLACE:
        for place in places:
            given = {} if method == "completion" else extras
            yield f"textDocument/{method}", document | given | {"position": place}
    for command in ("irlens.graph", "irlens.run"):
        yield "workspace/executeCommand", {"command": command, "arguments": [uri]}


def failures(client: Client, path: Path, text: str, random: Random) -> Iterator[str]:
    diagnostics = client.open(path, text)
    yield from (each["message"] for each in diagnostics if "defect" in each["message"])
    places = [position(text, random.randrange(len(text) + 1)) for _ in range(4)]
    places += [each["range"]["start"] for each in diagnostics[:3]]
    pending = list(questions(path.as_uri(), text, places))
    for method, params in pending:
        started = time.monotonic()
        answer = client.ask(method, params)
        error = answer.get("error", {})
        if error and (error["code"] != -32803 or "defect" in error["message"]):
            yield f"{method}: {error['message']}"
        if time.monotonic() - started > MAX_SECONDS:
            yield f"{method}: too slow"
        if method.endswith("codeAction"):
            pending += (("codeAction/resolve", each) for each in (answer.get("result") or ())[:5])


def main(found: Path, seconds: int, folders: list[Path]) -> None:
    files = (file for folder in folders for file in sorted(folder.resolve().rglob("*")))
    seeds = [
        file
        for file in files
        if file.suffix in FORMATS and not is_binary(file) and file.stat().st_size <= LARGEST_SEED
    ]
    found.mkdir(parents=True, exist_ok=True)
    random, seen, tried, deadline = Random(), set[str](), 0, time.monotonic() + seconds
    with Client() as client:
        while time.monotonic() < deadline:
            path = random.choice(seeds)
            text = path.read_text()
            for _ in range(EDITS_PER_MODEL):
                text = mutate_text(text, random)
                if not is_model(text, path):
                    break
                tried += 1
                for failure in set(failures(client, path, text, random)) - seen:
                    seen.add(failure)
                    (copy := found / f"{len(seen)}{path.suffix}").write_text(text)
                    print(f"{copy} from {path}: {failure}", flush=True)
            client.notify("textDocument/didClose", {"textDocument": {"uri": path.as_uri()}})
    print(f"{tried:,} texts, {len(seen)} failures")


def is_model(text: str, path: Path) -> bool:
    """About other text, the server says nothing at all."""
    try:
        document = read_document(text, path)
    except LimitError:
        return False
    return document is not None and document.is_recognized


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), [Path(folder) for folder in sys.argv[3:]])
