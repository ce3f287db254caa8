"""Keeps the files that a model names inside its folder."""

from __future__ import annotations

from pathlib import Path, PureWindowsPath


def named_file(model_path: Path | None, location: str) -> Path | None:
    """The file at a location that the model states. None if that leaves the model's folder."""
    # Windows' syntax covers both kinds of separator, and drives.
    written = PureWindowsPath(location)
    is_relative = written.parts and not written.anchor and ".." not in written.parts
    if model_path is None or not is_relative or "\0" in location:
        return None
    path = model_path.parent.joinpath(*written.parts)
    return path if stays_in_folder(model_path, path) else None


def stays_in_folder(model_path: Path, path: Path) -> bool:
    """Whether `path` lies in the model's folder, also after following symbolic links."""
    try:
        # A download cache links both the model and its data into one other folder.
        folders = (model_path.parent.resolve(), model_path.resolve().parent)
        return any(map(path.resolve().is_relative_to, folders))
    except (OSError, RuntimeError):
        return False
