"""Requests about a place in the open document, with their answers as pieces of its text."""

from lsprotocol import types

from .networks.examples import EXAMPLES

LOOP = """<net name="n" version="11"><layers>
<layer id="1" name="rows" type="Parameter" version="opset1"><data shape="2,4" element_type="f32"/>
<output><port id="0" precision="FP32"/></output></layer>
<layer id="2" name="loop" type="TensorIterator" version="opset1">
<port_map>
<input external_port_id="0" internal_layer_id="1"/>
<output external_port_id="1" internal_layer_id="3"/>
</port_map>
<back_edges><edge from-layer="3" to-layer="1"/></back_edges>
<input><port id="0"/></input><output><port id="1" precision="FP32"/></output>
<body><layers>
<layer id="1" name="state" type="Parameter" version="opset1"><data shape="2,4" element_type="f32"/>
<output><port id="0" precision="FP32"/></output></layer>
<layer id="2" name="step" type="Tanh" version="opset1">
<input><port id="0"/></input><output><port id="7" precision="FP32"/></output></layer>
<layer id="3" name="next" type="Result" version="opset1"><input><port id="0"/></input></layer>
</layers><edges>
<edge from-layer="1" from-port="0" to-layer="2" to-port="0"/>
<edge from-layer="2" from-port="7" to-layer="3" to-port="0"/>
</edges></body>
</layer>
<layer id="3" name="out" type="Result" version="opset1"><input><port id="0"/></input></layer>
</layers><edges>
<edge from-layer="1" from-port="0" to-layer="2" to-port="0" />
<edge from-layer="2" from-port="1" to-layer="3" to-port="0" />
</edges></net>
"""
HEALTHY = (EXAMPLES / "healthy.xml").read_text()
LEGACY = (EXAMPLES / "legacy-flatten.xml").read_text()


def document(editor):
    return types.TextDocumentIdentifier(editor.uri)


async def ask(editor, method, place=None, **more):
    """`place` is text of the document, with a | where the cursor is."""
    if place is not None:
        offset = editor.text.index(place.replace("|", "")) + place.index("|")
        more["position"] = editor.position(offset)
    params = types.METHOD_TO_TYPES[method][2](text_document=document(editor), **more)
    return await editor.client.protocol.send_request_async(method, params)


def text_of(editor, extent):
    return editor.text[editor.offset(extent.start) : editor.offset(extent.end)]


def line_of(editor, extent):
    return editor.text.split("\n")[extent.start.line].strip()


def everything(editor):
    return editor.range(0, len(editor.text))
