"""Reads and writes NumPy's `.npy` and `.npz` files. Nothing in them is pickled."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from ...model.core.dtypes import Array
from ...model.files.saving import replacing
from ...model.problems import IrlensError

MANIFEST_KEY = "__irlens__"
"""In the recording of a module, the text that says what the other arrays are."""
# A header is parsed as Python, and an encrypted archive gives a RuntimeError.
_READ_ERRORS = (ValueError, TypeError, EOFError, SyntaxError, TokenError, RuntimeError)


def read_npy(file: str, folder: str = "") -> Array:
    with _opened(file, folder, "an array written by numpy.save") as stream:
        return _checked(np.lib.format.read_array(stream), file)


def read_npz(
    file: str, folder: str = "", only: str = "", choose: Callable[[list[str]], Iterable[str]] = iter
) -> Iterator[tuple[str, Array]]:
    """Each chosen array with its name, read when it is asked for; or just the one called `only`."""
    with (
        _opened(file, folder, "arrays written by numpy.savez") as stream,
        np.lib.npyio.NpzFile(stream) as archive,
    ):
        if not archive or (only and only not in archive):
            raise IrlensError(f"{file} holds no array" + (f" called '{only}'" if only else ""))
        for name in [only] if only else choose(archive.files):
            yield name, _checked(archive[name], f"'{name}' in {file}")


def npz_keys(file: str, folder: str = "") -> list[str]:
    with (
        _opened(file, folder, "arrays written by numpy.savez") as stream,
        np.lib.npyio.NpzFile(stream) as archive,
    ):
        return list(archive)


@contextmanager
def writing_npz(path: Path) -> Iterator[Callable[[str, Array], None]]:
    """Gives a function that adds one array, so that none has to be kept."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:

        def write(name: str, array: Array) -> None:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)

        yield write


@contextmanager
def _opened(file: str, folder: str, expected: str) -> Iterator[IO[bytes]]:
    try:
        with Path(folder, file).open("rb") as stream:
            yield stream
    except OSError as error:
        raise IrlensError(f"cannot read {file}: {error.strerror or error}") from None
    except (*_READ_ERRORS, zipfile.BadZipFile, zlib.error):
        raise IrlensError(f"cannot read {file}: expected {expected}") from None


def _checked(array: Array | bytes, place: str) -> Array:
    """An archive gives the bytes of a member that is no array. bfloat16 is saved as raw bytes."""
    if isinstance(array, bytes) or array.dtype.kind not in "biufSU":
        found = "no array" if isinstance(array, bytes) else f"the type {array.dtype}"
        raise IrlensError(
            f"cannot read {place}: expected real numbers or text, found {found}; save it as float32"
        )
    return array
