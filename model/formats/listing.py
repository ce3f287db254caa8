"""A binary model as readable text, one line per layer, on which findings and hover are placed."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property

from ..core.document import Document
from ..core.graph import Graph, Layer, View
from ..core.source import LayerPath, SyntaxProblem
from ..core.weights import LFS_SIGNATURE, Weights
from ..edit.edits import Patch
from ..inference.propagation import Inference
from ..problems import IrlensError, Part
from ..text import Span, Text, TextEdit, printable

_MAX_VALUE_LENGTH = 60
_INDENT = "    "
_ORIGIN_ADVICE = "Check where the file came from."

_Place = tuple[LayerPath, int]


class BinaryDocument(Document):
    """A subclass sets `contents`, `scope`, `dialect`, `problems` and `description`."""

    @abstractmethod
    def with_contents(self, contents: bytes) -> BinaryDocument:
        """Reads other bytes as if they were at the same path."""

    def patched(self, patch: Patch) -> BinaryDocument:
        return self if patch.contents is None else self.with_contents(patch.contents)

    def edited(self, edit: TextEdit) -> Document:
        raise IrlensError("this text is a view of a binary file, and cannot be edited")

    @cached_property
    def text(self) -> Text:  # pyright: ignore[reportIncompatibleVariableOverride]
        lines = [f"# {self.description}", *(line for _, line in self._lines)]
        return Text("".join(f"{printable(line)}\n" for line in lines))

    def locate(self, path: LayerPath, position: int, part: Part) -> Span:
        start, end = self.text.line_span(self._line_of.get((path, position), 0))
        return Span(start + len(_INDENT) * len(path), end)

    def locate_edge(self, path: LayerPath, number: int) -> Span:
        graph = self._graphs.get(path)
        if graph is None:
            return self.locate_header()
        return self.locate(path, graph.wiring.position[graph.scope.edges[number].to_layer], Part())

    def locate_header(self, attribute: str = "") -> Span:
        return self.text.line_span(0)

    def layer_at(self, offset: int) -> _Place | None:
        line = self.text.position(offset)[0]
        return self._lines[line - 1][0] if 0 < line <= len(self._lines) else None

    @cached_property
    def _lines(self) -> list[tuple[_Place, str]]:
        return list(_list(View(self._graphs[()])))

    @cached_property
    def _graphs(self) -> dict[LayerPath, Graph]:
        top = View(Inference(self.dialect, Weights()).graph(self.scope))
        return {view.path: view.graph for view in top.walk()}

    @cached_property
    def _line_of(self) -> dict[_Place, int]:
        return {place: line for line, (place, _) in enumerate(self._lines, 1)}


def explain_unreadable(
    contents: bytes, expected: str, is_damaged: bool, text_advice: str = _ORIGIN_ADVICE
) -> SyntaxProblem:
    """Why bytes are not what is `expected`. `is_damaged` says that they start as if they were."""
    start = contents[:256]
    if contents.startswith(LFS_SIGNATURE):
        found = "a Git LFS pointer. Run `git lfs pull`."
    elif start.isascii() and b"".join(start.split()).decode().isprintable():
        found = f"text that starts {start.decode().strip()[:24]!r}. {text_advice}"
    elif is_damaged:
        found = (
            f"{len(contents):,} bytes that are cut short or damaged. "
            "Copy, download or export the file again."
        )
    else:
        found = f"data of another kind. {_ORIGIN_ADVICE}"
    return SyntaxProblem(Span(0, 0), f"expected {expected}, found {found}")


def _list(view: View) -> Iterator[tuple[_Place, str]]:
    for layer in view.layers():
        yield (view.path, layer.position), _INDENT * len(view.path) + _line(layer)
        for name, body in layer.lowered.bodies.items():
            yield from _list(View(body, layer, name))


def input_labels(layer: Layer) -> list[str]:
    return [
        "?" if not fed else layer.view.layer(fed.layer).name + (f":{fed.port}" if fed.port else "")
        for fed in layer.view.graph.sources[layer.position]
    ]


def _line(layer: Layer) -> str:
    source, inputs = layer.source, input_labels(layer)
    attributes = [
        f"{name}={value if len(value) <= _MAX_VALUE_LENGTH else value[:_MAX_VALUE_LENGTH] + '...'}"
        for name, value in source.attributes.items()
    ]
    outputs = ", ".join(map(str, layer.lowered.outputs))
    call = f"{source.name} = {source.type}({', '.join(inputs + attributes)})"
    return f"{call} -> {outputs}" if outputs else call
