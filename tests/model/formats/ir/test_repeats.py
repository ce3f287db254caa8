"""The short way of reading repeated layers gives what the XML parser gives."""

import pytest

from irlens.model.formats.ir.syntax import markup
from irlens.model.formats.ir.syntax.elements import read_layer
from irlens.model.formats.ir.syntax.repeats import repeated_layer
from irlens.model.formats.ir.syntax.scanner import Kind, scan
from support.networks.examples import EXAMPLES
from support.shared import SHARED

CONSTANT = (
    '<layer id="7" name="w" type="Const" version="opset1">'
    '<data element_type="f32" shape="2" offset="16" size="8" />'
    '<output><port id="0" precision="FP32" names="a,b\\,c"><dim>2</dim></port></output></layer>'
)


def parsed(text):
    return read_layer(markup.parse(text)[0], is_legacy=False)


@pytest.mark.parametrize(
    "path",
    [EXAMPLES / "healthy.xml", *sorted(SHARED.glob("models/v11/b*/*.xml"))],
    ids=lambda p: p.stem,
)
def test_every_layer_of_a_model(path):
    text = path.read_text()
    pieces = [text[start:end] for kind, start, end in scan(text) if kind is Kind.LAYER]
    pairs = [(layer, piece) for piece in pieces if (layer := repeated_layer(piece))]
    assert len(pairs) > 0.9 * len(pieces)
    assert all(layer == parsed(piece) for layer, piece in pairs)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('name="w"', 'name="&lt;w"'),
        ('id="7"', 'id="007"'),
        ('offset="16"', 'offset="016"'),
        ("<data ", '<!-- offset="3" names="x" --><data '),
        ("<data ", '<data names="x" '),
        ("a,b", "a&amp;b"),
        ('type="Const"', 'type="Other"'),
    ],
)
def test_odd_spellings_are_read_rightly_or_left_to_the_parser(old, new):
    assert repeated_layer(CONSTANT) == parsed(CONSTANT)
    assert repeated_layer(text := CONSTANT.replace(old, new)) in (None, parsed(text))
