"""The part of `irlens check` in which a real engine loads the models."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from ..analyzers.config.loading import Config
from ..analyzers.engine.check import selected_rules
from ..analyzers.engine.evidence import Evidence
from ..model.core.model import Model
from ..model.text import plural
from .output.console import progress_bar

if TYPE_CHECKING:
    from ..runtime.load.messages import LoadResult
    from ..runtime.worker.client import Worker


class Loads:
    """Without a backend it imports nothing, since a plain check has to start quickly."""

    def __init__(self, flag: str | None) -> None:
        if flag:
            from ..runtime.backends.registry import find_loader

            find_loader(flag)
        self._flag = flag
        self._results: list[tuple[str, LoadResult]] = []
        self._passed_over = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if "_worker" in vars(self):
            self._worker.stop()

    @cached_property
    def _worker(self) -> Worker:
        from ..runtime.worker.client import Worker
        from .signals import clean_up_on_termination

        clean_up_on_termination()
        return Worker()

    def try_model(
        self, model: Model, config: Config, *, is_named: bool
    ) -> Evidence[LoadResult] | None:
        """A folder may hold other formats, and the settings' backend may be meant for runs."""
        name = config.options.backend
        if not name or all(rule.needs != "load" for rule in selected_rules(config.settings)):
            return None
        from ..runtime.backends.registry import choose_loader, find_backend
        from ..runtime.load.blame import load_and_blame

        if not find_backend(name).loads(model) and not (self._flag and is_named):
            self._passed_over += 1
            return None
        backend = choose_loader(model, name, is_required=True)
        with progress_bar("Loading") as show:
            result = load_and_blame(model, backend, lambda each: self._worker.call(each, show))
        self._results.append((str(model.path), result))
        return Evidence(model, result)

    @property
    def is_idle(self) -> bool:
        """Whether the flag names an engine that takes none of the models."""
        return bool(self._flag and self._passed_over and not self._results)

    def summarize(self) -> list[str]:
        counts = Counter(result.summary for _, result in self._results)
        sentences = [f"{said} {plural(count, 'model')}." for said, count in counts.items()]
        if sentences and self._passed_over:
            sentences.append(f"Not tried: {plural(self._passed_over, 'model')} of another format.")
        return sentences

    def to_json(self) -> dict[str, Any]:
        loads = [{"path": path} | result.to_json() for path, result in self._results]
        return {"loads": loads} if loads or self._flag else {}
