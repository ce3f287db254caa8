"""What a run's values depend on besides the model, so that a change of it outdates them."""

from __future__ import annotations

from pathlib import Path

from ..runtime.inputs.prepare import split_argument
from ..runtime.options import RunOptions


def stamp_of(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size


class Conditions:
    def __init__(self, settings: RunOptions, used: RunOptions, *, is_compared: bool) -> None:
        """`used` has the arguments of the command over the `settings`."""
        self._used, self._is_compared = used, is_compared
        self._then = self._facts(settings)

    def change(self, settings: RunOptions) -> str | None:
        """As a clause, such as "the precision has changed"."""
        now = self._facts(settings)
        return next((f"{name} has changed" for name in now if now[name] != self._then[name]), None)

    def __str__(self) -> str:
        return repr(self._then)

    def _facts(self, settings: RunOptions) -> dict[str, object]:
        used, folder = self._used, Path(self._used.folder)
        files = [folder / split_argument(each, folder)[1] for each in used.files]
        files += [Path(used.prompt_file)] if used.prompt_file else []
        given = settings.files, settings.prompts, settings.prompt_file, settings.tokenizer
        facts = {
            "the precision": settings.precision,
            "the backend": settings.backend,
            "the input": (*given, settings.shapes, settings.seed, settings.steps, settings.step),
            "an input file": [*map(stamp_of, files)],
            "the preparation of images": (settings.mean, settings.scale, settings.color_order),
        }
        if self._is_compared:
            facts["the source"] = settings.source, used.source and stamp_of(Path(used.source))
            facts["the tolerance"] = settings.tolerance
        return facts
