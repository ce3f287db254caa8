"""Opening, typing, hover and completion on a large transformer, through a real server."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import openvino as ov

from .client import Client, megabytes, position
from .report import Row
from .transformer import save_transformer

LAYERS = 18_000
_PLACES = 8
_TYPOS = [
    ("aten::linear", "aten::linea"),
    ('transpose_a="false"', 'transpose_a="true"'),
    ('shape="32, 32"', 'shape="31, 32"'),
    ("<dim>32</dim>", "<dim>33</dim>"),
    ('type="Add"', 'type="Ad"'),
    ("</output>", "</outpu"),
    ("</layer>", ""),
    ("<layer ", "<lyer "),
]
_NEW_IDS = [('<layer id="', '<layer id="77')]
_LOST_EDGES = [("<edge ", "<edg ")]
_NEW_LAYERS = [("<layer ", '<layer id="777777" name="new" type="Relu" version="opset1"/><layer ')]


def measure(folder: Path) -> Iterator[Row]:
    path = save_transformer(folder / "large.xml", LAYERS)
    text = path.read_text()
    peer = median(milliseconds(lambda: ov.Core().read_model(path)) for _ in range(5))
    opened = [_open(path) for _ in range(3)]
    yield Row("Open, to full diagnostics", median(took for took, _ in opened), peer, "ms", 4)
    with Client() as client:
        assert client.open(path, text) == []
        yield Row("One edit to its diagnostics", _type(client, path, _TYPOS), peer, "ms", 0.02)
        yield Row("... an edit of a layer's id", _type(client, path, _NEW_IDS), peer, "ms", 0.1)
        yield Row("... an edge lost or added", _type(client, path, _LOST_EDGES), peer, "ms", 0.1)
        yield Row(
            "... a layer added or removed", _type(client, path, _NEW_LAYERS), peer, "ms", 0.15
        )
        small = save_transformer(folder / "other.xml", LAYERS // 100)
        client.open(small, small.read_text())
        edited, answered = _queue_heavy_edits(client, path, small)
        yield Row("Ten queued edits of the input's shape", edited, peer, "ms", 3)
        yield Row("... a hover in another file meanwhile", answered, peer, "ms", 0.1)
        for during in ("", ", during a run"):
            if during:
                command = {"command": "irlens.run", "arguments": [path.as_uri(), {"steps": 1000}]}
                client.notify("workspace/executeCommand", command | {"workDoneToken": 0}, id=0)
                client.wait(lambda message: "'report'" in str(message))
            for method in ("hover", "completion"):
                took = _ask(client, path, method)
                yield Row(f"{method.capitalize()}{during}", took, peer, "ms", 0.05)

    pinned = save_transformer(folder / "pinned.xml", LAYERS, (1, 16))
    with Client() as client:
        assert client.open(pinned, pinned.read_text())
        took = _type(client, pinned, _TYPOS)
        yield Row("One edit, in a file with over 600 findings", took, peer, "ms", 0.1)

    small = save_transformer(folder / "small.xml", LAYERS // 10)
    fewer = [_open(small) for _ in range(3)]
    for index, what, unit in ((0, "time to open", "ms"), (1, "memory", "MB")):
        more, less = (median(each[index] for each in runs) for runs in (opened, fewer))
        yield Row(f"Ten times the layers: {what}", more, less, unit, 12)


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    result = work()  # noqa: F841 (freeing it is not part of the work)
    return (time.perf_counter() - started) * 1000


def _open(path: Path) -> tuple[float, float]:
    """The time, and the server's peak memory."""
    text = path.read_text()
    with Client() as client:
        return milliseconds(lambda: client.open(path, text)), megabytes(client.process.pid)


def _places(text: str, anchor: str) -> list[dict[str, int]]:
    first, span = text.index(anchor), text.rindex(anchor) - text.index(anchor)
    starts = (first + span * (number + 1) // (_PLACES + 2) for number in range(_PLACES))
    return [position(text, text.index(anchor, start)) for start in starts]


def _type(client: Client, path: Path, typos: list[tuple[str, str]]) -> float:
    """Each typo and its undoing, at places all through the file."""
    text = path.read_text()
    return median(
        milliseconds(partial(client.change, path, place, len(old), new))
        for right, wrong in typos
        for place in _places(text, right)
        for old, new in ((right, wrong), (wrong, right))
    )


def _queue_heavy_edits(client: Client, path: Path, other: Path) -> tuple[float, float]:
    """The times until their diagnostics come, and until a hover after them is answered."""
    text, other_text = path.read_text(), other.read_text()
    place = position(text, text.index('shape="?,?"') + len('shape="?,'))
    hover = {
        "textDocument": {"uri": other.as_uri()},
        "position": position(other_text, other_text.index('MatMul" version')),
    }
    client.request("textDocument/hover", hover)
    started = time.perf_counter()
    *_, last = (client.send_change(path, place, 1, str(size)) for size in (*range(1, 10), 2))
    answered = milliseconds(lambda: client.request("textDocument/hover", hover))
    client.diagnostics(last)
    edited = (time.perf_counter() - started) * 1000
    client.change(path, place, 1, "?")
    return edited, answered


def _ask(client: Client, path: Path, method: str) -> float:
    def ask(place: dict[str, int]) -> None:
        params = {"textDocument": {"uri": path.as_uri()}, "position": place}
        assert client.request(f"textDocument/{method}", params)

    text = path.read_text()
    places = _places(text, 'MatMul" version') + _places(text, 'false" transpose_b')
    return median(milliseconds(partial(ask, place)) for place in places)
