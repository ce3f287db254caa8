"""A small editor: it keeps the text, and talks to a real `irlens serve` process."""

import asyncio
import re
from pathlib import Path

from lsprotocol import types

LINE_START = re.compile(r"(?<=\n)|(?<=\r)(?!\n)")


class Editor:
    def __init__(self, client):
        self.client = client
        self.texts, self.versions = {}, {}
        self.uri = None
        # lsprotocol takes every code action that has a command for a bare command.
        converter = client.protocol._converter
        converter.register_structure_hook(
            types.Command | types.CodeAction,
            lambda action, _: converter.structure(action, types.CodeAction),
        )

        @client.feature(types.WORKSPACE_APPLY_EDIT)
        def apply_edit(params):
            self.apply(params.edit)
            return types.ApplyWorkspaceEditResult(applied=True)

    @property
    def text(self):
        return self.texts[self.uri]

    async def open(self, path, text=None, uri=None):
        self.uri = uri or Path(path).as_uri()
        self.texts[self.uri] = Path(path).read_bytes().decode() if text is None else text
        self.versions[self.uri] = 1
        item = types.TextDocumentItem(self.uri, "xml", 1, self.text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return await self.diagnostics()

    async def diagnostics(self):
        """The latest ones, or None. The server answers in order, so a request is a barrier."""
        await self.hover_at(0)
        await asyncio.sleep(0)
        published = self.client.diagnostics.get(self.uri)
        return None if published is None else list(published)

    async def type(self, anchor, old, new):
        """Replaces the first `old` after `anchor`."""
        at = self.text.index(old, self.text.index(anchor))
        self.change([types.TextEdit(self.range(at, at + len(old)), new)])
        return await self.diagnostics()

    def change(self, edits):
        changes = []
        ordered = sorted(enumerate(edits), key=lambda e: (self.offset(e[1].range.start), e[0]))
        for _, edit in reversed(ordered):
            start, end = self.offset(edit.range.start), self.offset(edit.range.end)
            self.texts[self.uri] = self.text[:start] + edit.new_text + self.text[end:]
            changes.append(types.TextDocumentContentChangePartial(edit.range, edit.new_text))
        self.versions[self.uri] += 1
        document = types.VersionedTextDocumentIdentifier(self.versions[self.uri], self.uri)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, changes))

    def apply(self, edit):
        if edit.changes:
            self.change(edit.changes[self.uri])
        for change in edit.document_changes or ():
            assert change.text_document.version == self.versions[self.uri]
            self.change(change.edits)

    def save(self, path):
        Path(path).write_bytes(self.text.encode())

    async def hover(self, layer):
        return await self.hover_at(self.text.index(f'name="{layer}"'))

    async def hover_at(self, offset):
        params = types.HoverParams(types.TextDocumentIdentifier(self.uri), self.position(offset))
        hover = await self.client.text_document_hover_async(params)
        return hover and hover.contents.value

    async def actions(self, diagnostic):
        context = types.CodeActionContext([diagnostic])
        params = types.CodeActionParams(
            types.TextDocumentIdentifier(self.uri), diagnostic.range, context
        )
        offered = await self.client.text_document_code_action_async(params)
        fixes = [action for action in offered if action.kind == types.CodeActionKind.QuickFix]
        return [action for action in fixes if action.diagnostics[0].code == diagnostic.code]

    async def fix(self, diagnostic):
        """Picks the diagnostic's one quick fix, as a user would."""
        (action,) = await self.actions(diagnostic)
        action = await self.client.code_action_resolve_async(action)
        if action.edit:
            self.apply(action.edit)
        if action.command:
            await self.execute(action.command.command, *action.command.arguments)
        return await self.diagnostics()

    async def execute(self, command, *arguments):
        params = types.ExecuteCommandParams(command, list(arguments))
        return await self.client.workspace_execute_command_async(params)

    async def run(self, **options):
        return await self.execute("irlens.run", self.uri, *([options] if options else []))

    def layer_of(self, diagnostic):
        """The name of the layer in whose text a diagnostic starts."""
        at = self.offset(diagnostic.range.start)
        start = self.text.rindex("<layer ", 0, at + len("<layer "))
        assert "</layer>" not in self.text[start:at]
        return re.compile(r' name="([^"]*)"').search(self.text, start)[1]

    def position(self, offset):
        before = LINE_START.split(self.text[:offset])
        return types.Position(len(before) - 1, len(before[-1].encode("utf-16-le")) // 2)

    def range(self, start, end):
        return types.Range(self.position(start), self.position(end))

    def offset(self, position):
        lines = LINE_START.split(self.text)
        head = lines[position.line].encode("utf-16-le")[: 2 * position.character]
        return sum(map(len, lines[: position.line])) + len(head.decode("utf-16-le"))


def errors(diagnostics):
    return [d for d in diagnostics if d.severity == types.DiagnosticSeverity.Error]


def with_code(diagnostics, code):
    return [d for d in diagnostics if d.code == code]


def shown_statistics(hover):
    """The numbers of the last run in a hover; without one, those of its last weights."""
    hover = hover.partition("**Weights**")[0] if "Last run" in hover else hover
    found = re.findall(r"\b(min|max|mean|std|NaN|Inf) ([-+.e\d,]+)", hover)
    return {name: float(number.replace(",", "")) for name, number in found}
