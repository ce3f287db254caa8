"""The example models, as they are or with a typo typed into them."""

import shutil
from pathlib import Path

from irlens.analyzers import check
from irlens.model import load

from ..shared import PROJECT

EXAMPLES = PROJECT / "examples"


def copy_model(path, folder):
    """A writable copy of a model and its weights."""
    for file in (Path(path), Path(path).with_suffix(".bin")):
        if file.exists():
            shutil.copyfile(file, Path(folder) / file.name)
    return Path(folder) / Path(path).name


def example(name, folder, *changes):
    """A copy of an example. Each change is (old, new), or (anchor, old, new) for a later one."""
    path = copy_model(EXAMPLES / f"{name}.xml", folder)
    text = path.read_text()
    for *anchor, old, new in changes:
        at = text.index(old, text.index(*anchor) if anchor else 0)
        text = text[:at] + new + text[at + len(old) :]
    path.write_text(text)
    return path


def findings(path, **options):
    """The findings on a file, but for the one that every legacy file gets."""
    return [f for f in check(load(path), **options) if f.rule != "legacy-version"]


def blamed(path, **options):
    return [(f.rule, f.severity, f.layer) for f in findings(path, **options)]


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def tree(folder):
    """Every file and folder below `folder`, with each file's bytes."""
    paths = Path(folder).rglob("*")
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in paths}
