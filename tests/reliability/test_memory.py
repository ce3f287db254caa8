"""A server runs for days, so an edit must leave nothing behind."""

import gc
import tracemalloc

import pytest
from lsprotocol import types

from support.buffers import change_buffer, open_buffer
from support.networks.examples import EXAMPLES

TYPOS = [
    ('strides="2, 2"', 'strides="2, {}"'),
    ('name="conv2"', 'name="conv{}"'),
    ("</output>", "</out{}"),
    ('to-layer="3"', 'to-layer="3{}"'),
    ('shape="1,3,16,16"', 'shape="1,3,16,{}"'),
]


@pytest.mark.slow
def test_ten_thousand_edits_leave_memory_flat():
    path = EXAMPLES / "pinned-batch.xml"
    text = path.read_text()
    buffer = open_buffer(path, text)

    def edit(numbers):
        for number in numbers:
            right, wrong = TYPOS[number % len(TYPOS)]
            start = buffer.positions.position(text.index(right))
            for old, new in ((right, typo := wrong.format(number % 500)), (typo, right)):
                end = types.Position(start.line, start.character + len(old))
                change = types.TextDocumentContentChangePartial(types.Range(start, end), new)
                change_buffer(buffer, [change])

    edit(range(500))
    gc.collect()
    before = len(gc.get_objects())
    edit(range(500, 4900))
    # The server collects cycles rarely, so a cycle that held a document would be a leak too.
    gc.disable()
    tracemalloc.start()
    try:
        edit(range(4900, 5000))
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert kept < 40 * len(text)
    gc.collect()
    assert len(gc.get_objects()) - before < 2000
    assert buffer.positions.text.content == text
