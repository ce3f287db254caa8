"""The files that a command reads, none of which it may write."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from ..analyzers.config.loading import Config
from ..model.files.destinations import files_at
from ..runtime.inputs.prepare import input_sets, split_argument


def input_files(config: Config, *models: Path | None) -> Iterator[Path]:
    """Those of the flags and the settings, and of `models`. It is lazy, since it reads models."""
    folder = Path(config.options.folder)
    for options in input_sets(config.options):
        yield from (folder / split_argument(each, folder)[1] for each in options.files)
    yield from map(Path, filter(None, (config.options.prompt_file, config.options.tokenizer)))
    for path in filter(None, (*models, config.options.source)):
        yield from files_at(Path(path))
