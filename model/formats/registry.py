"""The list of formats."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from .caffe.format import CAFFE
from .format import FileType, Format
from .ir.format import LEGACY_IR, MODERN_IR, UNVERSIONED_IR
from .onnx.format import ONNX
from .tensorflow.format import TENSORFLOW

FORMATS = (MODERN_IR, LEGACY_IR, UNVERSIONED_IR, ONNX, TENSORFLOW, CAFFE)
_BY_SUFFIX = {suffix: each for each in reversed(FORMATS) for suffix in each.file_types}
SUFFIXES = tuple(_BY_SUFFIX)
FOLDER_FILES = tuple(each.folder_file for each in FORMATS if each.folder_file)
_DEFAULT_SUFFIX = ".xml"


def formats_that(has_ability: Callable[[Format], bool]) -> tuple[Format, ...]:
    return tuple(filter(has_ability, FORMATS))


def suffix_of(path: Path | None) -> str:
    """The suffix that decides how a file is read. One that no format has is taken for IR's."""
    suffix = path.suffix.lower() if path else ""
    return suffix if suffix in _BY_SUFFIX else _DEFAULT_SUFFIX


def reader_of(path: Path | None) -> Format:
    """The format that reads the file. The document may turn out to be another version of it."""
    return _BY_SUFFIX[suffix_of(path)]


def file_type(path: Path | None) -> FileType:
    return reader_of(path).file_types[suffix_of(path)]
