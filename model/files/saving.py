"""Writes models and other outputs, so that a refusal or a failure loses nothing.

`destinations.py` says where a write may go, and `staging.py` puts its files there together.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..core.model import Model
from ..core.weights import Weights
from ..formats.format import Export
from ..formats.loading import read_content
from ..problems import IrlensError
from .destinations import (
    ANOTHER_NAME,
    check_in_place,
    check_output,
    check_replaceable,
    plan_copy,
    plan_export,
)
from .staging import Staging, open_synced, writing


@contextmanager
def replacing(path: Path, advice: str = ANOTHER_NAME) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only once it is complete."""
    check_replaceable(path, advice)
    with Staging(path) as staging:
        with staging.open(path) as file:
            yield file
        staging.commit()


@contextmanager
def drafting(path: Path, suffixes: Sequence[str], inputs: Iterable[Path]) -> Iterator[Path]:
    """The name under which a worker writes what becomes `path`, if it writes anything."""
    check_output(path, suffixes, inputs)
    with Staging(path) as staging:
        draft = staging.draft(path)
        yield draft
        if draft.exists():
            check_replaceable(path)
            staging.commit()


@contextmanager
def drafting_export(origin: Model, path: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """As `drafting`, for a model that is made from `origin`, with its weights."""
    weights_path = plan_export(origin, path, inputs)
    weights = Weights.open(origin.weights.path)
    with Staging(path) as staging:
        draft = staging.draft(path, origin.path)
        yield draft
        if draft.exists():
            if weights_path and draft.with_name(weights_path.name).exists():
                staging.draft(weights_path, holder_of_weights(origin))
            _check_unchanged(weights)
            plan_export(origin, path)
            staging.commit()


def write_export(origin: Model, export: Export, draft: Path) -> None:
    """`draft` is from `drafting_export`, or lies in a `NewFolder`'s scratch folder."""
    if export.write_weights and (weights := origin.format.exported_weights(origin, draft)):
        with open_synced(weights) as file:
            export.write_weights(file)
    with open_synced(draft) as file:
        file.write(export.content)


def holder_of_weights(model: Model) -> Path | None:
    files = (model.weights.path, *model.document.data_files(), model.path)
    return next((file for file in files if file and file.is_file()), None)


def save_copy(model: Model, path: Path) -> None:
    """Writes the model, with a copy of its weights if it has any, under another name."""
    plan, weights = plan_copy(model, path), model.weights
    with Staging(path) as staging:
        with staging.open(path, model.path) as file:
            file.write(model.document.with_data_locations(plan.locations).to_bytes())
        for target, source in plan.data_files.items():
            with staging.open(target, source) as file:
                _copy(source, file)
        if plan.weights:
            _stage_weights(staging, weights, plan.weights)
        staging.commit()


def save_in_place(original: Model, changed: Model) -> None:
    """Replaces the file that `original` was read from, provided that it still holds that."""
    path = original.path
    assert path is not None
    check_in_place(path)
    with Staging(path) as staging:
        with staging.open(path) as file:
            file.write(changed.document.to_bytes())
        if read_content(path)[0] != original.document.content:
            raise _changed_meanwhile(path)
        _check_unchanged(original.weights)
        with appending(changed.weights):
            staging.commit()


@contextmanager
def appending(weights: Weights) -> Iterator[None]:
    """Adds `weights.appended` to the file, and takes it back if the block is refused."""
    path = weights.path
    if not weights.appended or path is None:
        yield
        return
    check_in_place(path)
    with writing(path):
        if path.stat().st_size != weights.file_size:
            raise _changed_meanwhile(path)
        if path.stat().st_nlink > 1:
            # Its other names keep the old file.
            with Staging(path) as staging:
                _stage_weights(staging, Weights.open(path), path)
                staging.commit()
    try:
        with open_synced(path, "ab") as file:
            file.write(weights.appended)
        yield
    except IrlensError:
        with writing(path):
            os.truncate(path, weights.file_size)
        raise


def _stage_weights(staging: Staging, weights: Weights, target: Path) -> None:
    assert weights.path is not None
    with staging.open(target, weights.path) as file:
        _copy(weights.path, file)
        file.write(weights.appended)
    _check_unchanged(weights)


def _copy(source: Path, file: BinaryIO) -> None:
    with source.open("rb") as data:
        shutil.copyfileobj(data, file)


def _check_unchanged(weights: Weights) -> None:
    """What was verified, and what offsets refer to, is the file as it was read."""
    if weights.path and Weights.open(weights.path).stamp != weights.stamp:
        raise _changed_meanwhile(weights.path)


def _changed_meanwhile(path: Path) -> IrlensError:
    return IrlensError(f"{path} changed after it was read, so nothing was written; try again")
