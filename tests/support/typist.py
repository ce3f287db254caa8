"""Random edits to the text of a model, from a mistyped key to a moved layer."""

import re

from irlens.model.text import TextEdit

from .asking import HEALTHY, LEGACY, LOOP
from .formats import caffe_nets, tf_text
from .formats.caffe_nets import layer
from .networks.examples import EXAMPLES

_CAFFE = caffe_nets.net(
    layer("Convolution", "convolution_param { num_output: 4 kernel_size: 2 }", "x", "conv"),
    layer("ReLU", "", "conv", "conv", name="relu"),
    layer("Pooling", "pooling_param { pool: MAX kernel_size: 1 }", "conv", "pool"),
    layer("Eltwise", "", "conv pool", "sum"),
    layer("Reshape", "reshape_param { shape { dim: 2 dim: 80 } }", "sum", "flat"),
    layer("InnerProduct", "inner_product_param { num_output: 3 }", "flat", "dense"),
)
SAMPLES = {
    "healthy.xml": HEALTHY,
    "pinned-batch.xml": (EXAMPLES / "pinned-batch.xml").read_text(),
    "legacy-flatten.xml": LEGACY,
    "loop.xml": LOOP,
    "graph.pbtxt": tf_text.classifier(),
    "net.prototxt": _CAFFE,
}
"""By file name. Those among the examples have their weights there."""

_KEYS = ("", "", "1", "-", ",", '"', "<", ">", "/", "&", " ", "\r\n", "\r", "\n", "😀", "é")
_SNIPPETS = (
    *("<!--", "-->", "</layer>", '<layer id="3">', "<body><layers>", "</layers>", "<dim>2</dim>"),
    *("</net>", "{", "}", "#", ":", "[", "\nlayer {", "\nnode {"),
)
_BLOCKS = (
    r"(?s)<layer .*?</layer>",
    r"(?s)<layer (?:(?!<layer ).)*?</layer>",
    r"<edge [^>]*>",
    r"(?s)<port [^>/]*>.*?</port>",
    r"<dim>[^<]*</dim>",
    r"(?ms)^(?:layer|node) \{.*?^\}\s*",
    r'(?:bottom|top|input): "[^"]*"',
)
_VALUES = (
    r'<layer id="([^"]*)"',
    r'(?:-layer|-port|port id)="([^"]*)"',
    r'(?<!<net )name="([^"]*)"',
    r'(?: type=|op: |type: )"([^"]*)"',
    r'(?:precision|element_type)="([^"]*)"',
    r'version="([^"]*)"',
    r'(?:offset|size)="([^"]*)"',
    r'(?:name|bottom|top|input): "([^"]*)"',
)


def next_edits(text, random):
    """One action of a user, as edits of which each refers to the result of the one before."""
    action = random.choice(
        [_typo, _typo_in_tag, _number, _number, _borrow, _borrow, _block, _block]
    )
    return action(text, random) or _typo(text, random)


def _typo(text, random):
    start = random.randrange(len(text) + 1)
    end = min(start + random.choice([0, 0, 1, 1, 9, 400]), len(text))
    return [TextEdit(start, end, random.choice(_KEYS + _SNIPPETS))]


def _typo_in_tag(text, random):
    if tags := list(re.finditer(r"</?(?:layer|edge)\b.", text)):
        start = random.randrange(*random.choice(tags).span())
        return [TextEdit(start, start + random.randrange(2), random.choice(_KEYS))]


def _number(text, random):
    numbers = [found.span() for found in re.finditer(r"\b\d+\b", text)]
    new = random.choice(["0", "1", "2", "3", "7", "16", "-1", "99"])
    return numbers and [TextEdit(*random.choice(numbers), new)]


def _matches(patterns, text, random):
    kinds = [found for pattern in patterns if (found := list(re.finditer(pattern, text)))]
    return kinds and random.choice(kinds)


def _borrow(text, random):
    """Gives an id, a name or a type the value of another, or a new one."""
    if found := _matches(_VALUES, text, random):
        new = random.choice([*(each[1] for each in found), "7", "😀"])
        return [TextEdit(*random.choice(found).span(1), new)]


def _block(text, random):
    """Deletes, duplicates or moves a layer, an edge or a port, or adds a layer with a new id."""
    if found := _matches(_BLOCKS, text, random):
        block, at = random.choice(found), random.choice(random.choice(found).span())
        cut, paste = TextEdit(*block.span(), ""), TextEdit(at, at, block[0])
        renamed = re.sub(r'(id=|name: |top: )"', r'\1"9', block[0], count=2)
        move = sorted([cut, paste], reverse=True)
        return random.choice([[cut], [paste], move, [paste._replace(replacement=renamed)]])
