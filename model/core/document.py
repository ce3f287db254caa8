"""A model file that has been read: the contract between a format and everything else."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..edit.edits import Edit, Patch
from ..formats.format import Format
from ..inference.dialect import Dialect
from ..problems import IrlensError, Part
from ..text import Span, Text, TextEdit, merge_edits
from .source import LayerPath, Scope, SyntaxProblem
from .weights import Weights


class Document(ABC):
    """Immutable. Only a `LimitError` stops reading: what was not understood is in `problems`."""

    format: Format
    text: Text
    scope: Scope
    dialect: Dialect
    problems: Sequence[SyntaxProblem]
    description: str
    """The format and its version, such as "IR v11"."""
    version: int | None = None
    stated_version: str | None = None
    """The version as it is written, which need not be a number."""
    contents: bytes | None = None
    """What `Format.read_bytes` gave for a binary file. Its `text` is then only a view of it."""
    is_recognized: bool = True
    """False if nothing in the file, or in the text after an edit, looks like a model."""

    @property
    def content(self) -> str | bytes:
        """What `read_document` takes."""
        return self.text.content if self.contents is None else self.contents

    def to_bytes(self) -> bytes:
        """The file, in the encoding that it was read in."""
        return self.text.to_bytes() if self.contents is None else self.contents

    def open_weights(self, path: Path | None) -> Weights:
        """The file that the blobs of the model at `path` lie in."""
        return Weights()

    def fits(self, weights: Weights) -> bool:
        """Whether these are the model's own weights, as far as the two files tell."""
        return False

    def data_files(self) -> list[Path]:
        """The files in the model's folder that it refers to by name."""
        return []

    def outside_data(self) -> str | None:
        """The name of a data file that is not in the model's folder.

        Such a model must not be given to an engine that opens the files itself.
        """
        return None

    def fused_names(self, position: int) -> list[str]:
        """The names of the source's layers that a converter has merged into this one."""
        return []

    def with_data_locations(self, locations: Mapping[Path, str]) -> Document:
        """The document with other names for some of its `data_files`."""
        if locations:
            raise IrlensError(
                f"the copy would reach its {min(locations).name} through a symbolic link; "
                "choose another folder"
            )
        return self

    @abstractmethod
    def edited(self, edit: TextEdit) -> Document:
        """The document after an edit. Layers that it did not touch keep their identity."""

    def patched(self, patch: Patch) -> Document:
        return self.edited(merge_edits(self.text.content, patch.edits))

    @abstractmethod
    def locate(self, path: LayerPath, position: int, part: Part) -> Span:
        """Where a part of a layer is written; the layer's head if that part is not."""

    @abstractmethod
    def locate_edge(self, path: LayerPath, number: int) -> Span: ...

    @abstractmethod
    def locate_header(self, attribute: str = "") -> Span:
        """Where findings about the file as a whole go."""

    @abstractmethod
    def layer_at(self, offset: int) -> tuple[LayerPath, int] | None:
        """The innermost layer whose text holds `offset`."""

    @abstractmethod
    def patch(self, edits: Sequence[Edit], weights: Weights) -> Patch:
        """The change of text that makes all the edits. Raises `IrlensError` if there is none."""

    @property
    def is_intact(self) -> bool:
        """Whether all the text was read, so that what is absent is really missing."""
        return all(problem.is_tolerated for problem in self.problems)

    def ensure_intact(self, verb: str) -> None:
        """Refuses a job on a model that is only partly known, since its result would be a guess."""
        if broken := next((p for p in self.problems if not p.is_tolerated), None):
            line = self.text.position(broken.span.start)[0] + 1
            place = f"line {line} is broken: " if self.contents is None else ""
            raise IrlensError(f"cannot {verb} the model: {place}{broken.message}")
