"""What every file format declares about itself."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from ..problems import IrlensError

if TYPE_CHECKING:
    from ..core.document import Document
    from ..core.dtypes import Array
    from ..core.model import Model
    from ..names import NameMapping
    from ..navigation import Navigator
    from ..quantization.scheme import Scheme
    from ..text import Text
    from .part import Part


class FileType(NamedTuple):
    expected: str
    """What such a file holds, to follow the word "expected"."""
    is_binary: bool = False


class InMemory(NamedTuple):
    """A model in the form in which an engine reads it without opening a file."""

    content: bytes
    weights: Array | None = None


@dataclass(frozen=True)
class Export:
    """A new model that is ready to be saved."""

    content: bytes
    notes: Sequence[str]
    """What could not be carried over, a sentence each."""
    write_weights: Callable[[BinaryIO], None] | None
    """Streams its weights from the files of the old model. None if `content` holds them all."""


class Format(ABC):
    """Methods import what they need when they are called, so a check loads one reader only."""

    file_types: Mapping[str, FileType]
    """By suffix."""
    folder_file: str | None = None
    """The file that stands for the model where users name a folder."""

    default_backend = "simulator"
    deployed_on: str | None = None
    """The backend that also verifies a fix, since it is the one that users deploy on."""
    is_current = True
    """False if it was made for engines that are gone, so that today's may refuse a sound model."""

    is_source = True
    """Whether it is a framework's own file, which a converter rewrites before a device sees it."""
    has_known_ops = True
    """False if the file does not say which definitions its layers follow."""
    has_edge_list = False
    """Whether edges join numbered layers. Otherwise each layer names its inputs."""
    declares_dims = False
    """Whether every port states its dims, which a fix must then keep true."""
    has_open_dims = True
    has_ordered_outputs = True
    """Whether a program can ask for an output by its number."""
    loads_unused_layers = False
    """Whether its engine refuses a faulty layer even if no output needs it."""
    checks_declared_types = False
    """Whether its engine refuses a declared element type that the layer does not give."""
    is_channels_last = False

    writable_ops: Collection[str] | None = None
    """The core ops that a fix can add, and "Constant" if it can add those; None for all."""
    infers_types = True
    """Whether a layer takes its element type from its inputs, so that a Convert changes it."""
    marks_precise = False
    """Whether a layer can be marked to stay in f32."""

    @abstractmethod
    def read(self, content: Text | bytes, path: Path | None) -> Document | None:
        """None for content that is not of this format."""

    def read_bytes(self, path: Path) -> bytes:
        """What `read` takes for a binary file. It need not hold the weights."""
        return path.read_bytes()

    @abstractmethod
    def navigator(self, model: Model) -> Navigator: ...

    def in_memory(self, model: Model) -> InMemory | None:
        """The model with its unsaved edits. None if an engine can only read it from files."""
        return None

    def name_mapping(self, model: Model) -> NameMapping | None:
        """The names that the layers had in their source, if a file beside the model lists them."""
        return None

    def can_excerpt(self, model: Model) -> bool:
        """Whether a part of the model can keep its layers as they are written, faults and all."""
        return False

    def excerpt(self, model: Model, part: Part) -> tuple[Path | None, str | bytes]:
        """A part that is supplied with nothing, and the path to read it at.

        It shares the model's weights, so it is for an engine to try and not to be saved.
        """
        raise NotImplementedError

    def ensure_exportable(self, model: Model, verb: str) -> None:
        """Raises unless `export_part` takes the model."""
        found = model.document.description
        raise IrlensError(f"cannot {verb} the model: expected IR or ONNX, found {found}")

    def export_part(self, model: Model, part: Part, path: Path) -> Export:
        """A part with only the weights that it needs, to be saved as `path`."""
        raise NotImplementedError

    def exported_weights(self, model: Model, path: Path) -> Path | None:
        """Where an `Export` that is made from the model, and saved as `path`, has its weights."""
        return None

    def quantization(self) -> Scheme:
        from ..quantization.scheme import Scheme

        return Scheme()

    def can_write(self, *ops: str) -> bool:
        return self.writable_ops is None or all(op in self.writable_ops for op in ops)
