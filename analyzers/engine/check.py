"""Runs the rules and places their reports in the file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ...model.core.graph import Layer
from ...model.core.model import Model
from ...model.problems import AttributeProblem, IrlensError, Part, PortProblem, explain_bug
from ...model.text import Span, printable
from ..config.patterns import matches
from ..config.settings import Settings
from .context import Context
from .finding import Finding, Fix, Related
from .report import MAX_RELATED, Note, Report
from .rule import EvidenceKind, Rule, all_rules, find_rules

_MAX_IN_EDITOR = 100
_MAX_WITHOUT_FIX = 500
_MAX_MESSAGE_LENGTH = 2000
_BUG_RULE = "internal-error"
_ABOUT_LOADING = ("structure", "weights", "shape", "type", "version", "head", "device")
"""The categories whose errors say that an engine will not take the model."""


def check(
    model: Model,
    *,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    batch: int | None = None,
    device: str = "cpu",
    release: str | None = None,
) -> list[Finding]:
    """The model's static findings, in file order.

    `select` and `ignore` take names of rules or categories. With `batch`, whatever blocks that
    batch size is an error. `device` and `release` name what must load the model.
    """
    return run_rules(Context(model, Settings(select, ignore, batch, device, release)))


def run_rules(
    context: Context, *, using: EvidenceKind | None = None, for_editor: bool = False
) -> list[Finding]:
    """With `using`, only the rules that draw on a run, or on a comparison."""
    findings: list[Finding] = []
    bugs: dict[str, Report] = {}
    for rule in selected_rules(context.settings):
        if not rule.applies_to(context) or using not in (None, rule.uses):
            continue
        try:
            findings += _capped(context, rule, for_editor)
        except IrlensError:
            raise
        except Exception as error:
            # Rules that share an analysis all fail with it: once is enough.
            message = explain_bug(error, f"the rule {rule.name}")
            bugs.setdefault(repr(error), Report(None, message))
    if _BUG_RULE not in context.settings.ignore:
        findings += (_finding(context, all_rules()[_BUG_RULE], r) for r in bugs.values())
    if context.load:
        findings = _without_foretold(findings)
    return sorted(findings, key=lambda finding: finding.span.start)


def _without_foretold(findings: list[Finding]) -> list[Finding]:
    """Drops an engine's refusal where an error is on its layer or constants, or links to it."""
    refusals = [each for each in findings if all_rules()[each.rule].needs == "load"]
    others = [each for each in findings if each not in refusals]
    errors = [f for f in others if f.severity == "error" and f.category in _ABOUT_LOADING]
    named = {each.layer for error in errors for each in (error, *error.related)}

    def is_foretold(layer: Layer | None) -> bool:
        if layer is None:
            return bool(errors)
        constants = (each for each in layer.producers if each and each.is_constant)
        return any(each.name in named for each in (layer, *constants))

    return others + [each for each in refusals if not is_foretold(each.subject)]


def selected_rules(settings: Settings) -> list[Rule]:
    chosen = (_expand(settings.select) or set(all_rules())) - _expand(settings.ignore)
    return [rule for name, rule in all_rules().items() if name in chosen]


def _finding(context: Context, rule: Rule, report: Report) -> Finding:
    model, layer = context.model, report.layer
    severity, message = report.severity or rule.severity, report.message
    is_spared = rule.spares_dead_layers and not model.format.loads_unused_layers
    if severity == "error" and is_spared and layer and context.is_dead(layer):
        severity, message = "warning", f"{message} No output uses this layer, so it is not loaded."
    span = _locate(model, layer, report.at)
    line, column = _position(model, span)
    fix = _trusted_fix(context, report)
    return Finding(
        str(model.path or ""),
        rule.name,
        rule.category,
        severity,
        layer.name if layer else None,
        line,
        column,
        _shown(f"{layer.label}: {message}" if layer else message),
        fix.safety if fix else None,
        tuple(_relate(model, note) for note in report.related[:MAX_RELATED]),
        span,
        fix,
        layer,
    )


def _trusted_fix(context: Context, report: Report) -> Fix | None:
    """A safe fix rests on what its layers compute, which a fault in them puts in doubt."""
    fix = report.fix
    if fix is None or fix.safety != "safe":
        return fix
    layers = [each for each in (report.layer, *(note.layer for note in report.related)) if each]
    if any(map(_is_invalid, layers)):
        return None
    if not context.blame.suspected_of_typo.isdisjoint(layers):
        return replace(fix, safety="unsafe", may_hide_typo=True)
    return fix


def _is_invalid(layer: Layer) -> bool:
    problem = layer.lowered.problem
    return bool(layer.source.read_problems) or isinstance(problem, AttributeProblem | PortProblem)


def _unsuppressed(context: Context, rule: Rule) -> Iterator[Report]:
    ignores = context.settings.per_layer_ignores.items()
    patterns = [layers for layers, names in ignores if rule.name in names or rule.category in names]
    for report in rule.check(context):
        layer = report.layer
        if not (layer and any(matches(pattern, layer.name) for pattern in patterns)):
            yield report


def _capped(context: Context, rule: Rule, for_editor: bool) -> Iterator[Finding]:
    """Findings with a fix count only in an editor, which gets them anew at every keystroke."""
    count, most = 0, _MAX_IN_EDITOR if for_editor else _MAX_WITHOUT_FIX
    for report in _unsuppressed(context, rule):
        finding = _finding(context, rule, report)
        if for_editor or report.fix is None:
            count += 1
        if count > most:
            message = (
                f"this rule has more findings than the {most} that are shown. "
                "Fix these to see the rest."
            )
            yield _finding(context, rule, Report(None, message, severity=finding.severity))
            return
        yield finding


def _shown(message: str) -> str:
    if len(message) > _MAX_MESSAGE_LENGTH:
        message = (
            f"{message[: _MAX_MESSAGE_LENGTH // 2]} ... {message[-_MAX_MESSAGE_LENGTH // 2 :]}"
        )
    return printable(message)


def _expand(names: Iterable[str]) -> set[str]:
    return {rule.name for name in names for rule in find_rules(name)}


def _relate(model: Model, note: Note) -> Related:
    layer, span = note.layer, _locate(model, note.layer, note.at)
    message = _shown(f"{layer.label} {note.message}" if layer else note.message)
    return Related(layer.name if layer else None, _position(model, span)[0], message, span)


def _position(model: Model, span: Span) -> tuple[int | None, int | None]:
    if model.document.contents is not None:
        return None, None
    line, column = model.document.text.position(span.start)
    return line + 1, column + 1


def _locate(model: Model, layer: Layer | None, at: Part | Span | None) -> Span:
    if isinstance(at, Span):
        return at
    return model.locate(layer, at) if layer else model.document.locate_header()
