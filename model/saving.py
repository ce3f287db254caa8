"""Writes files so that a failure, at any point, loses nothing."""

from __future__ import annotations

import filecmp
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import BinaryIO

from .formats import read_text
from .model import Model
from .problems import IrlensError
from .weights import Weights


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only once it is complete."""
    target = path.resolve()
    draft = target.with_name(f".irlens-{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            _settle(file)
        if target.is_file():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise IrlensError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if draft.exists():
            draft.unlink()


def append_weights(weights: Weights) -> None:
    """Adds `weights.appended` to the file, provided that it still is the file that was read."""
    path = weights.path
    if not weights.appended or path is None:
        return
    if path.is_symlink():
        raise IrlensError(
            f"the fix needs a new constant, but {path.name} is a symbolic link and may be shared; "
            "replace it with a copy, or write the model elsewhere with `irlens fix -o`"
        )
    try:
        with path.open("r+b", buffering=0) as file:
            if file.seek(0, os.SEEK_END) != weights.file_size:
                raise IrlensError(f"{path.name} changed while the fix was prepared; try again")
            try:
                while (written := file.tell() - weights.file_size) < len(weights.appended):
                    file.write(weights.appended[written:])
                os.fsync(file.fileno())
            except OSError:
                file.truncate(weights.file_size)
                raise
    except OSError as error:
        raise IrlensError(f"cannot write {path}: {error.strerror}") from None


def save_in_place(model: Model) -> None:
    assert model.path is not None
    text = _encoded(model)
    with replacing(model.path) as file:
        file.write(text)
        _settle(file)
        append_weights(model.weights)


def save_copy(model: Model, path: Path) -> None:
    """Writes the model, with a copy of its weights if it has any, under another name."""
    weights = model.weights

    def copy_weights(file: BinaryIO) -> None:
        assert weights.path is not None
        with weights.path.open("rb") as source:
            shutil.copyfileobj(source, file)
        file.write(weights.appended)

    _copy_data_files(model, path)
    has_file = weights.state in ("present", "lfs-pointer")
    save_new(model, path, _encoded(model), copy_weights if has_file else None)


def _copy_data_files(model: Model, path: Path) -> None:
    """A model in another folder needs the files that it names there too."""
    assert model.path is not None
    check_destination(model, path)
    for source in filter(Path.is_file, model.document.data_files()):
        target = path.parent / source.relative_to(model.path.parent)
        try:
            if target.exists() and (target.samefile(source) or filecmp.cmp(source, target, False)):
                continue
            if target.exists() or target == path:
                raise IrlensError(
                    f"the model needs its own {target}, but that name is taken; "
                    "choose another folder"
                )
            if path.parent.is_dir():
                target.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise IrlensError(f"cannot write {target}: {error.strerror}") from None
        with replacing(target) as file, source.open("rb") as data:
            shutil.copyfileobj(data, file)


def save_new(
    origin: Model, path: Path, text: bytes, write_weights: Callable[[BinaryIO], None] | None
) -> None:
    """Writes a model that was made from `origin`, whose own files are never replaced."""
    weights_path = check_destination(origin, path)
    with replacing(path) as file:
        file.write(text)
        _settle(file)
        if write_weights:
            with replacing(weights_path) as weights_file:
                write_weights(weights_file)


def check_destination(origin: Model, path: Path) -> Path:
    """Refuses a name that would harm `origin`, and returns the name of the new weights file."""
    if path.is_dir() or path.suffix in (".bin", ".caffemodel"):
        raise IrlensError(f"expected the name of a model file to write, found {path}")
    weights_path = path.with_suffix(origin.weights.path.suffix if origin.weights.path else ".bin")
    files = (origin.path, origin.weights.path, *origin.document.data_files())
    own = [file for file in files if file and file.exists()]
    is_beside = origin.weights.path is not None or path.suffix == ".xml"
    for target in (path, weights_path) if is_beside else (path,):
        if target.exists() and any(target.samefile(file) for file in own):
            raise IrlensError(f"writing {target} would replace the input; choose another name")
    return weights_path


def free_name(path: Path, mark: str) -> Path:
    """A name beside `path`, such as model-fixed.xml, that no model or weights file has."""
    names = (path.with_stem(f"{path.stem}-{mark}{f'-{n}' * (n > 1)}") for n in count(1))
    return next(n for n in names if not n.exists() and not n.with_suffix(".bin").exists())


def _settle(file: BinaryIO) -> None:
    """A full disk may show only now, which has to be before any other file is changed."""
    file.flush()
    os.fsync(file.fileno())


def _encoded(model: Model) -> bytes:
    assert model.path is not None
    if model.document.contents is not None:
        return model.document.contents
    return model.document.text.content.encode(read_text(model.path)[1], "surrogateescape")
