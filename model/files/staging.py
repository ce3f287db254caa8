"""Puts new files in place all together or not at all, with the right owner and mode."""

from __future__ import annotations

import atexit
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple, Self

from ..problems import IrlensError

_PREFIX = ".irlens-"
# On Windows, a file would keep the private access list of the folder that it was made in.
_FOLDER_MODE = 0o700 if os.name == "posix" else 0o777
# Windows cannot replace an open or mapped file: access denied, sharing violation, mapped section.
_WINDOWS_IN_USE = (5, 32, 1224)
_OPEN: set[Staging] = set()


class _Draft(NamedTuple):
    path: Path
    original: Path | None
    """The file that it is a copy of, or was made from."""


class Staging:
    """A private folder beside `output`, which holds drafts of it and of its companion files.

    Leaving the `with` block without `commit` leaves the disk as it was. The folder belongs to the
    process that made it, so a worker that writes there can be killed at any time.
    """

    def __init__(self, output: Path) -> None:
        self._output = output
        self.folder = output.with_name(f"{_PREFIX}{secrets.token_hex(4)}.tmp")
        self._drafts: dict[Path, _Draft] = {}
        self._new_folders: list[Path] = []
        self._moves: list[tuple[Path, os.stat_result, Path]] = []
        """Each companion's place, its new file, and where its old file waits."""

    def __enter__(self) -> Self:
        _OPEN.add(self)
        try:
            with writing(self._output):
                self._make_parents(self._output)
                self.folder.mkdir(_FOLDER_MODE)
        except BaseException:
            self.discard()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.discard()

    def draft(self, target: Path, original: Path | None = None) -> Path:
        """Where to write what is to become `target`. Drafts lie to each other as targets do."""
        path = self.folder / target.relative_to(self._output.parent)
        self._drafts[target] = _Draft(path, original)
        return path

    def open(self, target: Path, original: Path | None = None) -> AbstractContextManager[BinaryIO]:
        path = self.draft(target, original)
        with writing(target):
            path.parent.mkdir(parents=True, exist_ok=True)
        return open_synced(path)

    def commit(self) -> None:
        """The output moves last: until then, `discard` puts the old companions back."""
        for target, draft in self._drafts.items():
            with writing(target):
                _set_access(draft, target)
        for target, draft in self._drafts.items():
            if target != self._output:
                with writing(target):
                    self._move_companion(draft.path, target)
        with writing(self._output):
            self._drafts[self._output].path.replace(self._output)

    def discard(self) -> None:
        """Can be repeated, and called at any point, also from a signal handler."""
        if self._moves and self._drafts[self._output].path.exists():
            for target, new, old in self._moves:
                with writing(target):
                    if old.exists():
                        old.replace(target)
                    elif target.exists() and os.path.samestat(target.stat(), new):
                        target.unlink()
        self._moves.clear()
        shutil.rmtree(self.folder, ignore_errors=True)
        for folder in reversed(self._new_folders):
            # One that holds a committed file stays.
            with suppress(OSError):
                folder.rmdir()
        _OPEN.discard(self)

    def _move_companion(self, draft: Path, target: Path) -> None:
        old = self.folder / f"{_PREFIX}old-{len(self._moves)}"
        self._make_parents(target)
        self._moves.append((target, draft.stat(), old))
        if target.exists():
            target.replace(old)
        draft.replace(target)

    def _make_parents(self, path: Path) -> None:
        for folder in reversed([*takewhile(lambda each: not each.exists(), path.parents)]):
            if not folder.exists():
                self._new_folders.append(folder)
                folder.mkdir(exist_ok=True)


@atexit.register
def discard_all() -> None:
    """For a process that ends without leaving its `with` blocks."""
    for staging in list(_OPEN):
        staging.discard()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Words a failure of the system, naming a draft as the file that it stands for."""
    try:
        yield
    except OSError as error:
        shown = Path(*(part for part in path.parts if not part.startswith(_PREFIX)))
        is_in_use = getattr(error, "winerror", None) in _WINDOWS_IN_USE
        advice = "; close any program that has it open" if is_in_use else ""
        raise IrlensError(f"cannot write {shown}: {error.strerror}{advice}") from None


@contextmanager
def open_synced(path: Path, mode: Literal["xb", "ab"] = "xb") -> Iterator[BinaryIO]:
    with writing(path), path.open(mode) as file:
        yield file
        # A full disk may show only now, which has to be before any other file is changed.
        file.flush()
        os.fsync(file.fileno())


def _set_access(draft: _Draft, target: Path) -> None:
    """A file keeps its owner, group and mode, and is no more readable than its original."""
    path, original = draft.path, draft.original and draft.original.stat()
    if target.exists():
        old = target.stat()
        if not _set_owner(path, old.st_uid, old.st_gid):
            raise IrlensError(
                f"cannot replace {target} without changing its owner or group; "
                "write to another name"
            )
        # This also copies access control lists.
        shutil.copystat(target, path)
        os.utime(path)
    elif original:
        _set_owner(path, path.stat().st_uid, original.st_gid)
    if original:
        new, allowed = path.stat(), original.st_mode | stat.S_IRWXU
        if new.st_gid != original.st_gid:
            # To the original, the members of this other group are just anybody.
            allowed = allowed & ~stat.S_IRWXG | (allowed & stat.S_IRWXO) << 3
        if new.st_mode & ~allowed:
            path.chmod(stat.S_IMODE(new.st_mode & allowed))


def _set_owner(path: Path, user: int, group: int) -> bool:
    status = path.stat()
    try:
        if (status.st_uid, status.st_gid) != (user, group):
            os.chown(path, user, group)
    except OSError:
        return False
    return True
