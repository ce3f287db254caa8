"""`compare`, for tests and scripts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..model.core.model import Model
from ..model.formats.loading import load
from .config.loading import Config, find_config
from .engine.finding import Finding

if TYPE_CHECKING:
    from ..runtime.compare.messages import CompareVerdict, Comparison, Divergence
    from ..runtime.worker.client import OnProgress


@dataclass(frozen=True)
class CompareResult:
    """`assert result.verdict == "agree", result.summary` makes a test of it."""

    verdict: CompareVerdict
    summary: str
    first_divergence: Divergence | None = field(repr=False)
    """With the `layer` to blame, its `module` in a recording of PyTorch, and any proven `cause`."""
    first_differing_token: int | None
    findings: Sequence[Finding] = field(repr=False)
    comparison: Comparison = field(repr=False)
    """Every pair of tensors, and every step."""
    model: Model | None = field(repr=False)
    """The one that the findings are on."""

    def to_json(self) -> dict[str, Any]:
        return self.comparison.to_json() | {"findings": [f.to_json() for f in self.findings]}


def compare(
    reference: str | PathLike[str], candidate: str | PathLike[str] | None = None, **options: Any
) -> CompareResult:
    """As `irlens compare`. Each side is a model or an `.npz`; `options` are keys of the settings.

    A decoder that is named alone is held against one pass over its whole text. Raises
    `IrlensError` if the two cannot be compared.
    """
    sides = Path(reference), None if candidate is None else Path(candidate)
    values = {key: _plain(value) for key, value in options.items()}
    return compare_files(*sides, find_config(blamed_path(*sides)).overridden(values))


def blamed_path(reference: Path, candidate: Path | None) -> Path | None:
    """The model whose settings apply. None for two recordings."""
    from ..runtime.compare.messages import is_recording

    return next((p for p in (candidate, reference) if p and not is_recording(str(p))), None)


def compare_files(
    reference: Path,
    candidate: Path | None,
    config: Config,
    on_progress: OnProgress | None = None,
) -> CompareResult:
    # `check` imports this package, and has to start quickly.
    from ..runtime.compare.messages import CompareRequest, CompareSetup, is_recording
    from ..runtime.worker.client import Worker
    from ..runtime.worker.protocol import ModelSource
    from .fixes.verify_comparison import comparison_findings

    setup = CompareSetup(
        str(reference) if candidate else "",
        config.options,
        str(candidate) if is_recording(str(candidate)) else None,
        are_steps_chosen="steps" in config.given,
    )
    # The worker starts up while the model is read.
    with Worker() as worker:
        model = (path := blamed_path(reference, candidate)) and load(path)
        result = worker.call(CompareRequest(setup, model and ModelSource.of(model)), on_progress)
    findings = comparison_findings(model, result, config.settings) if model else []
    first, token = next(iter(result.divergences), None), result.steps.first_differing_token
    return CompareResult(result.verdict, result.summary, first, token, findings, result, model)


def _plain(value: Any) -> Any:
    """Paths become text, as a settings file has them."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return fspath(value) if isinstance(value, PathLike) else value
