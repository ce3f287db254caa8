"""Reads a model file with the format that its suffix names."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from ..core.document import Document
from ..core.model import Model
from ..limits import FIELDS, LAYERS, TAGS, Limit, LimitError
from ..problems import IrlensError
from ..text import Text
from .foreign import SIGNATURE_LENGTH, identify
from .ir.format import IR
from .registry import FOLDER_FILES, SUFFIXES, file_type, reader_of

MAX_TEXT_BYTES = 256 * 2**20
MAX_PROTOBUF_BYTES = 2**31 - 1

_TELLING_LENGTH = 1 << 16
"""The start of a text that is too large says whether it is a model at all."""
_LAYER_START = re.compile(r"<layer\s")
_ENTRY_START = re.compile(r"(?:node|layers?)\s*+\{")
# The only declarations that OpenVINO's parser follows. Under any other, it reads UTF-8.
_DECLARES_LATIN_1 = re.compile(
    r"""<\?xml\s[^>]*?encoding\s*=\s*["'](?i:iso-8859-1|latin1)["']""", re.A
)
_DECLARATION_LENGTH = 200


class NotAModelError(IrlensError):
    """The file is readable, but in no format that irlens knows."""


def load(path: str | os.PathLike[str]) -> Model:
    """Reads the model at `path`. Faults in it are no error here: `check` reports them.

    Raises `IrlensError` if the file cannot be read or is no model at all.
    """
    path = Path(path)
    with _reading(path):
        path = next((path / name for name in FOLDER_FILES if (path / name).is_file()), path)
        _refuse_foreign(path)
    content, encoding = read_content(path)
    try:
        document = read_document(content, path, encoding) if content else None
    except LimitError as error:
        raise LimitError(f"{path} is too large: {error}") from None
    if document is None:
        raise NotAModelError(
            f"{path} is not a model: expected {file_type(path).expected}, found {_sketch(content)}"
        )
    return Model(path, document, document.open_weights(path))


def _refuse_foreign(path: Path) -> None:
    """Before the file is read, which may be many gigabytes."""
    if not _size(path):
        return
    with path.open("rb") as file:
        kind = identify(path, file.read(SIGNATURE_LENGTH))
    if kind:
        # In a folder, a file that poses as a model is not passed over.
        raise (IrlensError if path.suffix.lower() in SUFFIXES else NotAModelError)(
            f"{path} is {kind.what}, which irlens does not read. {kind.advice}"
        )


def read_document(
    content: str | bytes, path: Path | None, encoding: str | None = None
) -> Document | None:
    """Text that an editor or another process has decoded gets the encoding that it declares."""
    if isinstance(content, bytes):
        return reader_of(path).read(content, path)
    try:
        enforce_limits(content, path)
    except LimitError:
        if _starts_like_a_model(content, path):
            raise
        return None
    encoding = encoding or ("latin-1" if _DECLARES_LATIN_1.match(content) else "utf-8")
    return reader_of(path).read(Text(content, encoding), path)


def read_content(path: Path) -> tuple[str | bytes, str | None]:
    """What `read_document` takes: the bytes of a binary format, else text and its encoding."""
    return (read_binary(path), None) if file_type(path).is_binary else read_text(path)


def read_binary(path: Path) -> bytes:
    with _reading(path):
        if _size(path) > MAX_PROTOBUF_BYTES:
            raise LimitError(
                f"{path} is too large: protobuf holds at most 2 GB. "
                "Save the model with its weights in files of their own"
            )
        return reader_of(path).read_bytes(path)


def read_text(path: Path) -> tuple[str, str]:
    """A file's text with its line endings as they are, and the encoding to write it back in."""
    with _reading(path):
        if _size(path) > MAX_TEXT_BYTES:
            with path.open(encoding="utf-8", errors="replace") as file:
                is_model = _starts_like_a_model(file.read(_TELLING_LENGTH), path)
            raise (LimitError if is_model else NotAModelError)(
                f"{path} is too large: irlens reads up to {MAX_TEXT_BYTES >> 20} MB of text. "
                "If it holds weights, name the model's own file"
            )
        data = path.read_bytes()
        encoding = _encoding_of(data)
        return data.decode(encoding, "surrogateescape"), encoding


def _encoding_of(data: bytes) -> str:
    if _DECLARES_LATIN_1.match(data[:_DECLARATION_LENGTH].decode("latin-1")):
        return "latin-1"
    # Python's "utf-16" would write it back in the machine's byte order.
    if data.startswith("\ufeff<".encode("utf-16-be")):
        return "utf-16-be"
    return json.detect_encoding(data)


def enforce_limits(text: str, path: Path | None) -> None:
    """Counts without parsing, so that the refusal is quick."""
    is_xml = reader_of(path) in IR
    limit, marks, start = (TAGS, "<", _LAYER_START) if is_xml else (FIELDS, ":{,", _ENTRY_START)
    Limit(MAX_TEXT_BYTES, "characters").enforce(len(text))
    limit.enforce(sum(map(text.count, marks)))
    LAYERS.enforce(sum(1 for _ in islice(start.finditer(text), LAYERS.maximum + 1)))


def _starts_like_a_model(text: str, path: Path | None) -> bool:
    return read_document(text[:_TELLING_LENGTH], path) is not None


def _size(path: Path) -> int:
    if path.exists() and not path.is_file():
        raise IrlensError(f"cannot read {path}: expected a file, found a folder or a device")
    return path.stat().st_size


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise IrlensError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise NotAModelError(f"{path} is not a model: expected text, found binary data") from None


def _sketch(content: str | bytes) -> str:
    if not content.strip():
        return "an empty file"
    if isinstance(content, bytes) or not "".join(content[:256].split()).isprintable():
        return "binary data"
    return f"text that starts {content.strip()[:24]!r}"
