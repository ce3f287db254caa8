"""Helpers for the modules that offer code actions."""

from __future__ import annotations

from collections.abc import Sequence

from lsprotocol import types

from ...analyzers.engine.finding import Finding
from ..buffer import Buffer

FIX_KIND = "quickfix"
FIX_ALL_KIND = "source.fixAll.irlens"
IGNORE_KIND = "quickfix.irlens.ignore"
ANY_BATCH_KIND = "refactor.rewrite.irlens.anyBatch"
ANY_SIZE_KIND = "refactor.rewrite.irlens.anySize"
REDUCE_KIND = "quickfix.irlens.reduce"
RUN_KIND = "source.irlens.run"
KINDS = (FIX_KIND, IGNORE_KIND, REDUCE_KIND, FIX_ALL_KIND, ANY_BATCH_KIND, ANY_SIZE_KIND, RUN_KIND)


class ActionRequest:
    """A request for code actions, with what lies at its range."""

    def __init__(self, buffer: Buffer, params: types.CodeActionParams) -> None:
        self.buffer = buffer
        self.context = params.context
        self._span = buffer.positions.span(params.range)
        self.layer = buffer.navigator.layer_at(self._span.start)
        self.findings = [finding for finding in buffer.findings if self._is_near(finding)]

    def wants(self, kind: str) -> bool:
        """Kinds form a tree: to ask for `source` is to ask for `source.fixAll` too."""
        only = [getattr(each, "value", each) for each in self.context.only or ()]
        return not only or any(f"{kind}.".startswith(f"{each}.") for each in only)

    def _is_near(self, finding: Finding) -> bool:
        """An action is offered on its finding, in the indent before it, and in its whole layer."""
        if self.layer is not None and finding.subject == self.layer:
            return True
        if finding.span.end < self._span.start:
            return False
        text, start, end = self.buffer.positions.text, finding.span.start, self._span.end
        line_start = start - text.position(start)[1]
        return start <= end or (line_start <= end and text.content[line_start:start].isspace())


def command_action(
    title: str,
    kind: str,
    command: str,
    arguments: Sequence[object],
    diagnostic: types.Diagnostic | None = None,
) -> types.CodeAction:
    call = types.Command(title=title, command=command, arguments=arguments)
    return types.CodeAction(title, kind, diagnostic and [diagnostic], command=call)
