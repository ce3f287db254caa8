"""An edit updates only what it touches."""

from hypothesis import given, settings
from hypothesis import strategies as st

from irlens.model import Model, load
from irlens.model.text import Text, TextEdit
from support.networks.examples import EXAMPLES


@settings(derandomize=True)
@given(
    st.text("a\r\n", max_size=8), st.integers(0, 8), st.integers(0, 3), st.text("a\r\n", max_size=3)
)
def test_the_line_index_follows_edits(content, start, length, replacement):
    start = min(start, len(content))
    text = Text(content).edited(TextEdit(start, min(start + length, len(content)), replacement))
    lines = [
        text.content[slice(*text.line_span(n))]
        for n in range(text.position(len(text.content))[0] + 1)
    ]
    assert lines == text.content.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def test_an_edit_redoes_only_what_it_touched():
    old = load(EXAMPLES / "healthy.xml")
    at = old.document.text.content.index("ReLU")
    new = Model(old.path, old.document.edited(TextEdit(at, at + 4, "Tanh")), old.weights, old)
    reread = [b.name for a, b in zip(old.graph.scope.layers, new.graph.scope.layers) if a is not b]
    redone = [b.source.name for a, b in zip(old.graph.lowered, new.graph.lowered) if a is not b]
    assert (reread, redone) == (["conv1/relu"], ["conv1/relu", "conv2"])
    assert new.graph.wiring is old.graph.wiring
