"""Messages as they go over the wire, also those that no client library would send."""

import json
import subprocess

import pytest

from support.command import IRLENS
from support.networks.examples import EXAMPLES

START = {"id": "start", "method": "initialize", "params": {"capabilities": {}}}
URI = "untitled:Untitled-1"
TEXT = (EXAMPLES / "healthy.xml").read_text()


def converse(*messages):
    """All in one write, and what the server says until it has been shut down."""
    ending = [{"id": "end", "method": "shutdown"}, {"id": "late", "method": "shutdown"}]
    bodies = [
        each if isinstance(each, bytes) else json.dumps({"jsonrpc": "2.0", **each}).encode()
        for each in (*messages, *ending, {"method": "exit"})
    ]
    sent = b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies)
    command = [*IRLENS, "serve"]
    said = subprocess.run(command, input=sent, capture_output=True, timeout=60, check=True).stdout
    parts = said.split(b"Content-Length: ")[1:]
    return [json.loads(part.partition(b"\r\n\r\n")[2]) for part in parts]


def opening(uri=URI, text=TEXT):
    item = {"uri": uri, "languageId": "xml", "version": 1, "text": text}
    return {"method": "textDocument/didOpen", "params": {"textDocument": item}}


def rename(version, name):
    change = {"text": TEXT.replace('name="image"', f'name="{name}"')}
    params = {"textDocument": {"uri": URI, "version": version}, "contentChanges": [change]}
    return {"method": "textDocument/didChange", "params": params}


def hover(number, line=3):
    params = {"textDocument": {"uri": URI}, "position": {"line": line, "character": 5}}
    return {"id": number, "method": "textDocument/hover", "params": params}


def published(said):
    return [each["params"] for each in said if "publishDiagnostics" in each.get("method", "")]


def test_every_request_is_answered_with_its_code():
    command = {"command": "irlens.run", "arguments": ["file:///not/open.xml"]}
    said = converse(
        hover("early"),
        START,
        START | {"id": "again"},
        hover("wrong", line="three"),
        {"id": "bare", "method": "textDocument/hover"},
        {"id": "unknown", "method": "irlens/nothing"},
        {"id": "nameless"},
        b"{not json",
    )
    assert {each["id"]: each.get("error", {}).get("code") for each in said} == {
        "early": -32002,
        "start": None,
        "again": -32600,
        "wrong": -32602,
        "bare": -32602,
        "unknown": -32601,
        "nameless": -32600,
        None: -32700,
        "end": None,
        "late": -32600,
    }
    said = converse(
        START, opening(), {"id": 1, "method": "workspace/executeCommand", "params": command}
    )
    assert next(each for each in said if each.get("id") == 1)["error"]["code"] == -32602


def test_queued_edits_are_analysed_once_but_a_request_sees_its_own_text():
    edits = [rename(version, f"name{version}") for version in range(2, 12)]
    cancel = {"method": "$/cancelRequest", "params": {"id": 2}}
    said = converse(
        START, opening(), *edits[:3], hover(1), *edits[3:6], hover(2), cancel, *edits[6:]
    )
    assert [each["version"] for each in published(said)] == [4, 11]
    answers = {each.get("id"): each for each in said}
    assert answers[1]["result"]["contents"]["value"].startswith("name4: Parameter")
    assert answers[2]["error"]["code"] == -32800


@pytest.mark.parametrize("uri", [URI, "git:/models/m.xml?ref=HEAD"])
def test_a_text_without_a_folder_misses_no_weights(uri):
    assert published(converse(START, opening(uri)))[0]["diagnostics"] == []


def test_related_places_are_in_the_message_for_a_client_without_them():
    text = (EXAMPLES / "wrong-stride.xml").read_text()
    first, *_ = published(converse(START, opening(text=text)))[0]["diagnostics"]
    assert "relatedInformation" not in first and "\nLine 43: " in first["message"]
