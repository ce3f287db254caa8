"""Recognises TensorFlow graphs."""

from __future__ import annotations

import re
from pathlib import Path

from ...core.document import Document
from ...core.weights import LFS_SIGNATURE
from ...problems import IrlensError
from ...text import Text
from .format import SAVED_MODEL

# Label maps and configurations are told apart before TensorBoard is needed.
_NODE = re.compile(r"\bnode\b")
_OP = re.compile(r"""\bop\s*:\s*["']""")
_LENGTH = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
# What a damaged graph still starts with: its first node's name and op, the first entry of a
# MetaGraph's list of ops, or a node in text form.
_GRAPH_START = re.compile(
    rb"\n@\n@[\w./-]++\x12.[A-Z_]"
    rb"|\n@(?:\n@[ -~]*+)?\x12@\n@\n.[A-Z_]"
    rb"|(?:\s|#[^\n]*+)*+node\s*+\{".replace(b"@", _LENGTH),
    re.S,
)


def read_bytes(data: bytes, path: Path | None) -> Document | None:
    """Many kinds of file are called `.pb` or `.meta`, so those need a sign of being a graph."""
    has_sign = bool(
        _GRAPH_START.match(data)
        or data.startswith(LFS_SIGNATURE)
        or (path and path.name == SAVED_MODEL)
    )
    try:
        from .files.binary import BinaryGraph
    except IrlensError:
        # Nobody is asked to install TensorFlow for a file that is no graph.
        if has_sign:
            raise
        return None
    document = BinaryGraph(data, path)
    document.is_recognized = has_sign or document.is_intact
    return document


def read_text(text: Text, path: Path | None) -> Document | None:
    if not (_NODE.search(text.content) and _OP.search(text.content)):
        return None
    from .files.text import TextGraph

    document = TextGraph(text, path)
    return document if document.is_recognized else None
