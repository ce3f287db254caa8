import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irlens.model.core.source import Scope, SourceLayer
from irlens.model.formats.textproto import Editor, Origin, TextProtoDocument, quote
from irlens.model.problems import Part
from irlens.model.text import Text, TextEdit, apply_edits

SAMPLE = """\
title: "net"  # node { in a comment
node {
  name: "a"
  shape { dim: 1 dim: 2 }
}
node {
  name: "b"
  sizes: [1, 2]
  pad: 1  # why
}
node: < name: 'c' "d"; kind: MAX >
node {
  name: "e"
}
"""


class Nodes(TextProtoDocument):
    siblings = ("node",)

    def interpret(self, earlier):
        self.nodes = [entry for entry in self.entries if entry.field.name == "node"]
        self.names = [entry.field.get("name") for entry in self.nodes]
        self.scope = Scope([SourceLayer(name, name, "") for name in self.names])

    def origin(self, path, position):
        return Origin(self.nodes[position], self.nodes[position].field)

    def part_field(self, path, position, part):
        return self.nodes[position].field.first(part.name)

    def patch(self, edits, weights):
        raise NotImplementedError


def read(content):
    return Nodes(Text(content), None)


def test_every_spelling_is_read_and_located():
    document = read(SAMPLE)
    assert (document.names, document.problems) == (["a", "b", "cd", "e"], [])
    assert [field.value for field in document.nodes[1].field.all("sizes")] == ["1", "2"]
    assert SAMPLE[slice(*document.locate((), 1, Part("attribute", "pad")))] == "pad: 1"
    assert document.layer_at(SAMPLE.index("MAX")) == ((), 2)
    assert document.layer_at(SAMPLE.index("comment")) is None


def test_all_bytes_survive_quoting():
    data = bytes(range(256))
    assert read(f"data: {quote(data)}").entries[0].field.data == data
    assert read(r'a: "\x41\n\303\251é"').entries[0].field.value == "A\néé"


@pytest.mark.parametrize(
    ("old", "new", "marked", "message"),
    [
        ("2 }\n}", "2 }\n", "node {", "this `node {` has no closing `}`"),
        ("dim: 2", 'dim: "2', '"2 }', "this string has no closing quote on its line"),
        ("dim: 1", "dim 1", "dim", "expected `:` or `{` after `dim`"),
        ("dim: 1", "dim:", "dim:", "expected a value after `dim:`"),
        ("2 }\n}", "2 }\n}}", "}", "this `}` closes nothing"),
        ("[1, 2]", "[1, 2", "pad", "expected `,` or `]` in the list `sizes`, found `pad`"),
        ("pad: 1", "a {" * 200, "a {", "expected at most 100 levels of nesting"),
    ],
)
def test_broken_text_costs_one_entry(old, new, marked, message):
    content = SAMPLE.replace(old, new)
    document = read(content)
    assert [(content[slice(*p.span)], p.message) for p in document.problems] == [(marked, message)]
    assert document.names == ["a", "b", "cd", "e"]


def test_an_edit_keeps_the_other_entries():
    before, at = read(SAMPLE), SAMPLE.index("pad")
    after = before.edited(TextEdit(at, at, "x: 1 "))
    assert [a is b for a, b in zip(before.nodes, after.nodes)] == [True, False, True, True]


PIECES = st.sampled_from([*"{}<>[]\"'#:,; \n\r\\", "", "node", "\nnode {", "a: 1", "\n  node {\n"])


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 12), PIECES), max_size=8))
def test_edits_give_what_a_fresh_read_gives(edits):
    def state(document):
        entries = [(document.start_of(e), e.text, e.root) for e in document.entries]
        return entries, document.problems

    document = read(SAMPLE)
    for start, length, piece in edits:
        size = len(document.text.content)
        document = document.edited(TextEdit(min(start, size), min(start + length, size), piece))
        assert state(document) == state(read(document.text.content))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("node", "path", "values", "old", "new"),
    [
        (0, "shape.dim", ["1", "3", "4"], "dim: 2", "dim: 3 dim: 4"),
        (0, "shape.dim", ["1"], " dim: 2", ""),
        (1, "sizes", ["1", "2", "3"], "[1, 2]", "[1, 2, 3]"),
        (1, "pad", [], "  pad: 1  # why\n", ""),
        (1, "more.axis", ["0"], "# why\n", "# why\n  more {\n    axis: 0\n  }\n"),
    ],
)
def test_changes_follow_the_layout(newline, node, path, values, old, new):
    document = read(SAMPLE.replace("\n", newline))
    editor, entry = Editor(document), document.nodes[node]
    editor.set_values(entry, entry.field, path, values)
    expected = SAMPLE.replace(old, new).replace("\n", newline)
    assert apply_edits(document.text.content, editor.edits) == expected
