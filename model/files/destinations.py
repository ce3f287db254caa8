"""Decides which files a write may create or replace. Nothing here changes the disk.

Commands ask before their long work, and `saving.py` asks again just before it writes.
"""

from __future__ import annotations

import filecmp
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from ..core.model import Model
from ..formats.loading import load, read_document
from ..formats.registry import FOLDER_FILES, suffix_of
from ..problems import IrlensError
from .staging import writing

REPORT_SUFFIXES = (".html", ".htm")
RECORDING_SUFFIXES = (".npz",)

ANOTHER_NAME = "choose another name"
_USE_OUT = "write the result elsewhere with `irlens fix -o`"


class CopyPlan(NamedTuple):
    """What a copy of a model needs beside its own file."""

    weights: Path | None
    """Where its weights go; None if it has none."""
    data_files: dict[Path, Path]
    """The original of each data file that has to be written, by its new path."""
    locations: dict[Path, str]
    """The new name of each original data file whose name the copy cannot keep."""


def files_of(model: Model) -> list[Path]:
    return [file for file in (model.path, model.weights.path, *model.document.data_files()) if file]


def files_at(path: Path) -> Iterator[Path]:
    """`path` and, if it is a model, its other files. It is read only once they are asked for."""
    yield path
    if model := _model_at(path):
        yield from files_of(model)


def check_output(path: Path, suffixes: Sequence[str], inputs: Iterable[Path] = ()) -> None:
    """For a file without companions. `inputs` are all the files that the command reads."""
    with writing(path):
        _check_suffix(path, suffixes)
        _check_not_inputs([path], inputs)
        check_replaceable(path)


def check_replaceable(path: Path, advice: str = ANOTHER_NAME) -> None:
    with writing(path):
        if path.is_symlink():
            raise IrlensError(
                f"{path} is a symbolic link, and the file behind it may be shared; {advice}"
            )
        if path.exists() and not path.is_file():
            raise IrlensError(f"cannot write {path}: it is a folder or a device; {advice}")
        # The superuser may write anything, but the mode still says what the owner wants.
        if path.exists() and not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
            raise IrlensError(f"{path} is read-only; make it writable, or {advice}")
        if os.name == "posix" and path.exists() and os.geteuid() not in (0, path.stat().st_uid):
            raise IrlensError(f"replacing {path} would take it from its owner; {advice}")
        folder = next(each for each in path.absolute().parents if os.path.lexists(each))
        # Once that folder is made, the path would lead to files that these checks did not see.
        if ".." in path.absolute().relative_to(folder).parts:
            raise IrlensError(f"cannot write {path}: the folder before its '..' does not exist")
        if not folder.is_dir():
            raise IrlensError(f"cannot write {path}: {folder} is not a folder")
        if not os.access(folder, os.W_OK):
            raise IrlensError(f"cannot write {path}: the folder {folder} is read-only")


def check_in_place(path: Path) -> None:
    check_replaceable(path, _USE_OUT)


def plan_copy(model: Model, path: Path, inputs: Iterable[Path] = ()) -> CopyPlan:
    """For the model in its own format. `inputs` are what the command reads besides the model."""
    assert model.path is not None
    weights = model.weights
    if weights.state == "unreadable":
        raise IrlensError(f"cannot copy the model: {weights.explain_absence()}")
    with writing(path):
        _check_suffix(path, [suffix_of(model.path)])
        folder_file = model.format.folder_file
        if (path.name == folder_file) != (model.path.name == folder_file):
            raise IrlensError(
                f"TensorFlow expects a SavedModel, and nothing else, to be FOLDER/{folder_file}; "
                f"found {path} for a {model.document.description}"
            )
        weights_path = weights.path and path.with_suffix(weights.path.suffix)
        data_files, locations = _place_data_files(model, path)
        _check_model_files(model, path, weights_path, data_files, inputs)
        _check_no_strangers(model, path, locations)
        if weights_path and weights.state == "missing":
            if weights_path.exists() and weights_path.stat().st_size:
                raise IrlensError(
                    f"{model.path} has no weights file, so {path} would be paired with the "
                    f"older {weights_path}; remove that, or {ANOTHER_NAME}"
                )
            weights_path = None
    return CopyPlan(weights_path, data_files, locations)


def plan_export(origin: Model, path: Path, inputs: Iterable[Path] = ()) -> Path | None:
    """For a new model that is made from `origin`. Returns where any weights of it go."""
    weights = origin.format.exported_weights(origin, path) if path.name else None
    with writing(path):
        _check_suffix(path, list(origin.format.file_types))
        if origin.weights.path:
            _check_model_files(origin, path, weights, [], inputs)
        else:
            _check_model_files(origin, path, None, [weights] if weights else [], inputs)
    return weights


def check_new_folder(folder: Path) -> None:
    """For a folder that is written as a whole, and so must hold nothing of anyone else's."""
    with writing(folder):
        if os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
            raise IrlensError(f"{folder} exists and is not an empty folder; {ANOTHER_NAME}")
    check_replaceable(folder / "file")


def free_name(path: Path, mark: str) -> Path:
    """A name beside `path`, such as model-fixed.xml, whose stem no file there has."""
    with writing(path):
        taken = {file.stem.lower() for file in path.parent.iterdir()}
    stems = (f"{path.stem}-{mark}" if n == 1 else f"{path.stem}-{mark}-{n}" for n in count(1))
    stem = next(stem for stem in stems if stem.lower() not in taken)
    if path.name in FOLDER_FILES:
        return path.with_name(stem) / path.name
    return path.with_name(stem + suffix_of(path))


def _check_suffix(path: Path, suffixes: Sequence[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise IrlensError(f"expected the name of a file that ends in {suffixes[0]}, found {path}")


def _check_not_inputs(targets: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Files are compared, not names, which links and case-blind file systems make unreliable."""
    existing = {_identity(target): target for target in targets if target.exists()}
    for file in filter(os.path.exists, inputs if existing else ()):
        if target := existing.get(_identity(file)):
            raise IrlensError(f"writing {target} would replace the input {file}; {ANOTHER_NAME}")


def _check_model_files(
    origin: Model,
    path: Path,
    weights: Path | None,
    data_files: Iterable[Path],
    inputs: Iterable[Path],
) -> None:
    """The user named only `path`. Any other file is replaced only if it is a part of that one."""
    companions = [weights, *data_files] if weights else list(data_files)
    _check_not_inputs([path, *companions], chain(files_of(origin), inputs))
    check_replaceable(path)
    if taken := [each for each in companions if os.path.lexists(each)]:
        owned = _companions_of(path, origin)
        for companion in taken:
            if companion not in owned:
                raise IrlensError(
                    f"{path} needs the name {companion}, but that is taken by a file that does "
                    f"not belong to it; move that file, or {ANOTHER_NAME} or folder"
                )
        _check_not_shared(path, taken, weights)
    for companion in companions:
        check_replaceable(companion)


def _companions_of(path: Path, origin: Model) -> list[Path]:
    """The files that belong to the model which is at `path` now."""
    old = _model_at(path)
    if old is None:
        return []
    files, weights = old.document.data_files(), old.weights
    if weights.path and weights.state != "missing":
        # An earlier copy of damaged weights does not fit its model either.
        is_copy = origin.weights.path and _has_same_bytes(origin.weights.path, weights.path)
        if not weights.file_size or is_copy or old.document.fits(weights):
            return [*files, weights.path]
    return files


def _check_not_shared(path: Path, companions: Sequence[Path], weights: Path | None) -> None:
    """Models in one folder can use the same data file, and m.xml and m.XML the same weights."""
    has_data_files = any(each != weights for each in companions)
    for other in sorted(path.parent.iterdir()):
        is_candidate = has_data_files or other.stem == path.stem
        if is_candidate and other.suffix.lower() == path.suffix.lower():
            model = None if other.exists() and other.samefile(path) else _model_at(other)
            if shared := model and set(companions).intersection(files_of(model)):
                raise IrlensError(
                    f"writing {path} would replace {min(shared)}, which {other} uses too; "
                    f"{ANOTHER_NAME} or folder"
                )


def _place_data_files(model: Model, path: Path) -> tuple[dict[Path, Path], dict[Path, str]]:
    """A copy names the same files as its original, so one in another folder needs them there."""
    assert model.path is not None
    copies: dict[Path, Path] = {}
    locations: dict[Path, str] = {}
    for source in filter(Path.is_file, model.document.data_files()):
        name = source.relative_to(model.path.parent)
        # Engines refuse data behind a link that leaves the model's folder, as a cache's links do.
        if os.path.realpath(path.parent / name) != str(path.parent.resolve() / name):
            number = f".{len(locations) + 1}" if locations else ""
            name = locations[source] = f"{path.name}{number}.data"
        target = path.parent / name
        if target == path:
            raise IrlensError(f"{path} is the name of the model's data file; {ANOTHER_NAME}")
        if target.is_symlink() or not _has_same_bytes(source, target):
            copies[target] = source
    return copies, locations


def _check_no_strangers(model: Model, path: Path, locations: dict[Path, str]) -> None:
    """In its new place, the copy must find no data but that of its original."""
    own = model.document.data_files()
    if not own:
        return
    assert model.path is not None
    names = (file.relative_to(model.path.parent) for file in own if file.is_file())
    expected = {path.parent / name for name in (*names, *locations.values())}
    document = model.document.with_data_locations(locations)
    moved = read_document(document.content, path)
    for file in moved.data_files() if moved else ():
        if file.exists() and file not in expected:
            raise IrlensError(
                f"{path} would be paired with {file}, which is not the data of {model.path}; "
                f"{ANOTHER_NAME} or folder"
            )


def _model_at(path: Path) -> Model | None:
    try:
        return load(path)
    except IrlensError:
        return None


def _has_same_bytes(first: Path, second: Path) -> bool:
    are_files = first.is_file() and second.is_file()
    return are_files and (first.samefile(second) or filecmp.cmp(first, second, shallow=False))


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
