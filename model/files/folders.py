"""Writes a folder that is given away as a whole, after drafts of it have been tried."""

from __future__ import annotations

import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import numpy as np

from ..core.dtypes import Array
from ..core.model import Model
from .destinations import check_new_folder
from .saving import holder_of_weights
from .staging import Staging, open_synced, writing


class NewFolder:
    """Leaving the `with` block without `commit` leaves the disk as it was."""

    def __init__(self, main_file: Path, origin: Model) -> None:
        """The folder is that of `main_file`. Nothing in it is more readable than `origin`."""
        check_new_folder(main_file.parent)
        self.main_file = main_file
        self._original = holder_of_weights(origin)
        self._staging = Staging(main_file)

    def __enter__(self) -> Self:
        self._staging.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._staging.discard()

    def scratch(self, name: str) -> Path:
        """A new private folder, which a worker or another program may write to."""
        path = self._staging.folder.absolute() / name
        with writing(self.main_file.parent):
            path.mkdir()
        return path

    def remove(self, scratch: Path) -> None:
        """A scratch folder, or a file in one."""
        if scratch.is_dir():
            shutil.rmtree(scratch, ignore_errors=True)
        else:
            with writing(scratch):
                scratch.unlink(missing_ok=True)

    def commit(self, files: list[Path]) -> None:
        """Moves these files, of which one has the name of `main_file`, out of a scratch folder."""
        for file in files:
            target = self.main_file.with_name(file.name)
            with writing(target):
                file.replace(self._staging.draft(target, self._original))
        self._staging.commit()


def write_text(path: Path, text: str) -> None:
    with open_synced(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """As `numpy.savez`, which takes some names for its own options."""
    with open_synced(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            # Only zeros shrink enough to be worth the time.
            are_zeros = array.dtype.kind in "biuf" and not array.any()
            archive.compression = zipfile.ZIP_DEFLATED if are_zeros else zipfile.ZIP_STORED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def write_scratch_array(path: Path, array: Array) -> None:
    """Does not wait for the disk. A process that is killed meanwhile leaves no half of it."""
    draft = path.with_suffix(".part")
    with writing(path):
        with draft.open("wb") as file:
            np.lib.format.write_array(file, array, allow_pickle=False)
        draft.replace(path)
