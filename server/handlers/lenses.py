"""Offers the server's commands: as code lenses, and as source actions where there are none."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from lsprotocol import types

from ...analyzers.engine.finding import Finding
from ...model.core.graph import Layer
from ...model.text import printable
from ...runtime.backends.registry import BACKENDS
from ..actions.fix_all import FIX_ALL
from ..actions.offers import RUN_KIND, ActionRequest
from ..actions.quick_fixes import fix_command
from ..buffer import Buffer
from ..core import Server

# In a larger model, only layers with a finding get a lens.
_MAX_LAYERS = 300
_MAX_LENSES_ON_FINDINGS = 50
_MAX_FIXES = 500


def register(server: Server) -> None:
    server.query(types.TEXT_DOCUMENT_CODE_LENS)(_lenses)
    server.action_sources.append(_actions)


def _lenses(buffer: Buffer, params: types.CodeLensParams) -> list[types.CodeLens]:
    navigator, model = buffer.navigator, buffer.require_model()
    if len(model.graph.lowered) <= _MAX_LAYERS:
        layers = list(filter(_can_end_run, navigator.written(model.top)))
    else:
        blamed = dict.fromkeys(finding.subject for finding in buffer.findings)
        layers = list(islice(filter(_can_end_run, filter(None, blamed)), _MAX_LENSES_ON_FINDINGS))
    offers = [(model.document.locate_header().start, command) for command in _whole(buffer)]
    # VS Code offers no code actions in a read-only editor.
    fixable = [each for each in buffer.findings if each.offered_fix] if buffer.is_view else []
    if sum(each.fix == "safe" for each in fixable) > 1:
        whole = types.Command("Apply all safe fixes", command=FIX_ALL, arguments=[buffer.uri])
        offers.append((offers[0][0], whole))
    offers += [(each.span.start, _fix(buffer, each)) for each in fixable[:_MAX_FIXES]]
    offers += [(navigator.extent(each).start, _up_to(buffer, each, "here")) for each in layers]
    positions = ((buffer.positions.position(at), command) for at, command in offers)
    return [types.CodeLens(types.Range(at, at), command) for at, command in positions]


def _actions(server: Server, request: ActionRequest) -> Iterator[types.CodeAction]:
    buffer, layer, context = request.buffer, request.layer, request.context
    is_invoked = context.trigger_kind == types.CodeActionTriggerKind.Invoked
    lacks_lenses = server.supports("text_document", "code_lens") is None
    if request.wants(RUN_KIND) and (context.only or (is_invoked and lacks_lenses)):
        commands = _whole(buffer)
        if layer and _can_end_run(layer):
            commands.insert(1, _up_to(buffer, layer, f"'{printable(layer.name)}'"))
        commands += _on_engine(buffer)
        yield from (types.CodeAction(each.title, RUN_KIND, command=each) for each in commands)


def _fix(buffer: Buffer, finding: Finding) -> types.Command:
    assert finding.offered_fix is not None
    lead = "Fix" if finding.fix == "safe" else "Unsafe fix"
    return fix_command(buffer, finding, f"{lead}: {printable(finding.offered_fix.title)}")


def _whole(buffer: Buffer) -> list[types.Command]:
    source = buffer.config.options.source
    compare = f"Compare with {printable(Path(source).name)}" if source else "Compare"
    return [
        types.Command(title="Run", command="irlens.run", arguments=[buffer.uri]),
        types.Command(title=compare, command="irlens.compare", arguments=[buffer.uri, {}]),
    ]


def _on_engine(buffer: Buffer) -> list[types.Command]:
    """For editors that have no palette to choose a command from."""
    model = buffer.require_model()
    if not any(kind().loads(model) for kind in BACKENDS):
        return []
    titles = {"irlens.check": "Check with the engine", "irlens.profile": "Profile"}
    if model.format.deployed_on and model.format.can_excerpt(model):
        titles["irlens.reduce"] = "Reduce to a reproducer"
    return [
        types.Command(title, command=name, arguments=[buffer.uri]) for name, title in titles.items()
    ]


def _up_to(buffer: Buffer, layer: Layer, place: str) -> types.Command:
    arguments = [buffer.uri, {"output": [layer.name]}]
    return types.Command(title=f"Run up to {place}", command="irlens.run", arguments=arguments)


def _can_end_run(layer: Layer) -> bool:
    source = layer.source
    is_step = bool(source.name and source.inputs and source.outputs)
    return is_step and layer.view.owner is None and not layer.is_constant
