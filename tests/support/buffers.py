"""Drives the server's `Buffer` in this process, as its handlers do."""

from lsprotocol import types

from irlens.server.backlog import Change
from irlens.server.buffer import Buffer


def open_buffer(path, text, encoding="utf-16", choices=()):
    buffer = Buffer(types.TextDocumentItem(path.as_uri(), "", 1, text), encoding)
    buffer.choices = dict(choices)
    buffer.adopt(buffer.analyzed())
    return buffer


def change_buffer(buffer, edits):
    buffer.backlog.add(Change(buffer.version + 1, edits))
    buffer.adopt(buffer.analyzed())
