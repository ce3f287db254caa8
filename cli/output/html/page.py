"""Puts the page together and writes it."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from ....analyzers.analyses.counterparts import compared_layer
from ....analyzers.engine.finding import Finding
from ....model.core.model import Model
from ....model.files.saving import replacing
from ....model.text import plural
from ....runtime.compare.messages import Comparison, is_recording
from ....runtime.formatting import format_number
from ....runtime.inputs.prepare import has_images, input_sets, name_inputs
from ....runtime.options import RunOptions
from ....runtime.profile.messages import Profile
from ....runtime.quantization.messages import QuantizationResult
from ....runtime.worker.protocol import RunResult
from ..findings import describe_notes, summarize
from ..profile_report import TOTAL_HEADINGS, describe_fates, module_totals
from . import tables
from .charts import error_chart, range_chart
from .markup import Markup, tag
from .profile_tables import PROFILE_HEADINGS, node_rows, total_rows
from .quantizers import ranking_table, restoring_curve
from .tables import Row

_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)
_VERDICT_STYLES = {"agree": "good", "differ": "error", "inconclusive": "warning"}
_OPEN_FINDINGS = 10
_HISTOGRAMS = "A histogram runs from min to max; its heights are the square roots of the counts."


def write_run_report(
    path: Path, model: Model, result: RunResult, findings: Sequence[Finding]
) -> None:
    metrics = [each for each in result.metrics if each.total is None]
    headings = (*tables.LAYER_HEADINGS, *(each.heading for each in metrics))
    rows = tables.layer_rows(result.layers, metrics)
    name = model.path.name if model.path else "a model"
    facts = {
        "Model": f"{name}, {model.document.description}",
        "Values": result.method,
        "Input": _describe_inputs(result.options),
    }
    stop = f"The run stopped early: {result.failure}"
    _write(
        path,
        f"Run of {name}",
        facts,
        tag("p", stop, class_="verdict error") if result.failure else "",
        *(tag("p", note, class_="hint") for note in result.notes),
        _findings(findings, rows) if findings or not result.failure else "",
        _section("Ranges against the FP16 limit", "", range_chart(tables.series(rows))),
        _section("Layers", _HISTOGRAMS, _table(headings, rows, findings)),
    )


def write_comparison_report(
    path: Path, comparison: Comparison, findings: Sequence[Finding]
) -> None:
    pairs, setup = comparison.pairs, comparison.setup
    rows = [tables.pair_row(pair) for pair in pairs]
    facts = {
        "Reference": comparison.reference,
        "Candidate": comparison.candidate,
        "Input": _describe_inputs(setup.options),
    }
    if (setup.recording or is_recording(setup.reference)) and not setup.options.has_inputs:
        facts["Input"] = f"from the recording if it holds any, else {facts['Input']}"
    cards = [tables.output_card(pair, pair.output) for pair in pairs if pair.output]
    _write(
        path,
        "Comparison",
        facts,
        tag("p", comparison.summary, class_=f"verdict {_VERDICT_STYLES[comparison.verdict]}"),
        *(tag("p", note, class_="hint") for note in comparison.notes),
        _findings(findings, rows),
        *_quantizer_sections(comparison.quantization),
        _section(
            "Error by depth",
            "The relative L2 difference of each pair. The top lane holds those that no number "
            "measures: NaN or Inf on one side, or other shapes.",
            error_chart(pairs),
        ),
        _section(
            "Ranges against the FP16 limit",
            "The candidate's values.",
            range_chart(tables.series(rows)),
        ),
        _section("Outputs", "", tag("div", *cards, class_="cards")) if cards else "",
        _section(
            "Pairs",
            "The reference is the grey second line of a cell, and the outline in a histogram. "
            + _HISTOGRAMS,
            _table(tables.PAIR_HEADINGS, rows, findings),
            _unpaired("reference", comparison.unpaired_reference),
            _unpaired("candidate", comparison.unpaired_candidate),
        ),
    )


def write_profile_report(
    path: Path, model: Model, profile: Profile, findings: Sequence[Finding]
) -> None:
    name, rows = model.path.name if model.path else "a model", node_rows(model, profile)
    facts = {
        "Model": f"{name}, {model.document.description}",
        "Engine": profile.engine,
        "Input": _describe_inputs(profile.options),
    }
    totals = {"type": profile.by_type(), "module": module_totals(profile)}
    _write(
        path,
        f"Profile of {name}",
        facts,
        tag("p", profile.summary, class_="verdict plain"),
        *(
            tag("p", note, class_="hint")
            for note in (describe_fates(model, profile), *profile.notes)
        ),
        _findings(findings, rows),
        *(
            _section(
                f"By {kind}", "", _table((kind, "", *TOTAL_HEADINGS), total_rows(profile, own), ())
            )
            for kind, own in totals.items()
            if len(own) > 1
        ),
        _section(
            "Nodes",
            "The slowest first, each with the layers that were fused into it.",
            _table(PROFILE_HEADINGS, rows, findings),
        ),
    )


def _quantizer_sections(result: QuantizationResult | None) -> list[Markup]:
    if result is None or not result.quantizers:
        return []
    table = ranking_table(result, {fault.key for fault in result.faults})
    return [
        _section("Quantizers", f"{result.baseline} Clipped values are red.", table),
        _section(
            "Error against layers restored",
            "Simulated on the input that is shown, with no other change to the model.",
            restoring_curve(result),
        ),
    ]


def _write(path: Path, title: str, facts: Mapping[str, str], *sections: str) -> None:
    style = Markup(Path(__file__).with_name("style.css").read_text("utf-8"))
    listed = (tag("div", tag("dt", name), tag("dd", fact)) for name, fact in facts.items())
    footer = f"Written by irlens {version('irlens')}. Simulated values are not a device's."
    page = tag(
        "html",
        tag("head", _HEAD, tag("title", f"{title} - irlens"), tag("style", style)),
        tag("body", tag("h1", title), tag("dl", *listed), *sections, tag("footer", footer)),
        lang="en",
    )
    with replacing(path) as file:
        file.write(f"<!DOCTYPE html>\n{page}\n".encode())


def _section(heading: str, hint: str, *parts: str) -> Markup:
    return tag("section", tag("h2", heading), hint and tag("p", hint, class_="hint"), *parts)


def _table(headings: Sequence[str], rows: Sequence[Row], findings: Sequence[Finding]) -> Markup:
    keys = {row.key for row in rows}
    marked = filter(None, (_row_key(finding, keys) for finding in findings))
    return tables.long_table(headings, rows, set(marked))


def _row_key(finding: Finding, keys: Container[str | None]) -> str | None:
    layer = finding.subject and compared_layer(finding.subject, keys)
    return layer.key if layer else None


def _findings(findings: Sequence[Finding], rows: Sequence[Row]) -> Markup:
    numbers = {row.key: number for number, row in reversed(list(enumerate(rows, 1)))}
    items = [_finding(f, f.subject and numbers.get(_row_key(f, numbers) or "")) for f in findings]
    shown, rest = items[:_OPEN_FINDINGS], items[_OPEN_FINDINGS:]
    more = tag("details", tag("summary", plural(len(rest), "more finding")), *rest) if rest else ""
    return _section("Findings", f"{summarize(findings).capitalize()}.", *shown, more)


def _finding(finding: Finding, row: int | None) -> Markup:
    place = Path(finding.path).name + (f":{finding.line}" if finding.line else "")
    head = tag(
        "header",
        tag("span", finding.severity, class_=f"badge {finding.severity}"),
        tag("code", finding.rule),
        tag("span", place, class_="hint"),
        tag("a", f"row {row:,}", href=f"#row-{row}") if row else "",
    )
    notes = (tag("small", note) for note in describe_notes(finding))
    return tag("article", head, tag("p", finding.message), *notes)


def _unpaired(side: str, names: Sequence[str]) -> str:
    summary = tag("summary", f"{plural(len(names), 'tensor')} of the {side} without a partner")
    return tag("details", summary, tag("p", ", ".join(names), class_="hint")) if names else ""


def _describe_inputs(options: RunOptions) -> str:
    """Without folders, which are nobody's business in a bug report."""
    if not options.has_inputs:
        return f"generated with seed {options.seed}"
    parts = [name_inputs(options)]
    if (count := len(input_sets(options))) > 1:
        parts.append(f"{count:,} inferences")
    if has_images(options):
        parts.append(options.color_order.upper())
        for label, values in (("mean", options.mean), ("scale", options.scale)):
            for name, numbers in values.items():
                listed = ", ".join(format_number(float(number)) for number in numbers)
                parts.append(f"{label} of {name} {listed}" if name else f"{label} {listed}")
    return "; ".join(parts)
