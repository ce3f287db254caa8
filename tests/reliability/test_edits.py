"""After any edits, an open document says what a fresh open of the same text says."""

import re
from random import Random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from lsprotocol import types

from irlens.model.text import TextEdit, apply_edits
from irlens.server.handlers.sync import to_diagnostic
from support.buffers import change_buffer, open_buffer
from support.networks.examples import EXAMPLES
from support.typist import SAMPLES, next_edits

UNIT_BYTES = {"utf-8": 1, "utf-16": 2}


def disguised(text, ending):
    return re.sub("conv|state", r"\g<0>😀é", text).replace("\n", ending)


def position(text, offset, encoding):
    *lines, last = re.split(r"\r\n?|\n", text[:offset])
    units = (len(last.encode(encoding)) - len("".encode(encoding))) // UNIT_BYTES[encoding]
    return types.Position(len(lines), units)


def on_whole_line_endings(text, edit):
    """The protocol has no position between a CR and its LF."""
    start, end = (at - (text[at - 1 : at + 1] == "\r\n") for at in edit[:2])
    return TextEdit(start, end, edit.replacement)


def typed(text, edits, encoding):
    """The text after the edits, and the changes that an editor sends for them."""
    changes = []
    for edit in edits:
        edit = on_whole_line_endings(text, edit)
        extent = types.Range(*(position(text, at, encoding) for at in edit[:2]))
        changes.append(types.TextDocumentContentChangePartial(extent, edit.replacement))
        text = apply_edits(text, [edit])
    return text, changes


def undoing(text, earlier):
    """The smallest edit that gives the earlier text back."""
    pairs = (zip(text, earlier), zip(reversed(text), reversed(earlier)))
    shorter = min(len(text), len(earlier))
    head, tail = (next((n for n, (a, b) in enumerate(p) if a != b), shorter) for p in pairs)
    head -= "\r" in text[head - 1 : head]
    tail = min(tail, shorter - head)
    tail -= tail > 0 and text[-tail] == "\n"
    return TextEdit(head, len(text) - tail, earlier[head : len(earlier) - tail])


def opened(name, text, encoding, choices):
    return open_buffer(EXAMPLES / name, text, encoding, choices)


def said(buffer):
    """The diagnostics with their fixes, and the shapes and sources that hovers show."""
    layers = [
        (
            layer.key,
            str(layer.lowered.inputs),
            str(layer.lowered.outputs),
            layer.view.graph.sources[layer.position],
            buffer.model.locate(layer),
        )
        for layer in (buffer.model.layers() if buffer.model else ())
    ]
    findings = [
        (to_diagnostic(buffer, f), f.offered_fix and f.offered_fix.title) for f in buffer.findings
    ]
    return findings, layers


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=25, derandomize=True, deadline=None, phases=[Phase.generate])
@given(
    seed=st.integers(0, 2**32),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(list(UNIT_BYTES)),
    choices=st.sampled_from([{}, {}, {"batch": 4}, {"device": "myriad"}]),
)
def test_edits_give_the_diagnostics_of_a_fresh_open(name, seed, ending, encoding, choices):
    random, text = Random(seed), disguised(SAMPLES[name], ending)
    buffer, history = opened(name, text, encoding, choices), []
    for _ in range(8):
        if history and random.random() < 0.35:
            edits = [undoing(text, history.pop())]
        else:
            history.append(text)
            edits = next_edits(text, random)
        text, changes = typed(text, edits, encoding)
        change_buffer(buffer, changes)

        assert buffer.positions.text.content == text
        assert said(buffer) == said(opened(name, text, encoding, choices))
        for finding in buffer.findings:
            assert finding.rule != "internal-error"
            start = to_diagnostic(buffer, finding).range.start
            assert start == position(text, finding.span.start, encoding)


async def test_a_real_server_follows_edits(editor):
    random, seen = Random(1), set()
    path = EXAMPLES / "pinned-batch.xml"
    await editor.open(path, disguised(SAMPLES[path.name], "\r\n"))
    for _ in range(4):
        for _ in range(3):
            text, changes = typed(editor.text, next_edits(editor.text, random), "utf-16")
            for change in changes:
                editor.change([types.TextEdit(change.range, change.text)])
        edited = await editor.diagnostics()
        assert edited == await editor.open(path, text)
        seen |= {diagnostic.code for diagnostic in edited}
    assert len(seen) > 2
