"""Converts between parsed text fields and protobuf messages."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from google.protobuf import text_format
from google.protobuf.descriptor import FieldDescriptor

from ....core.source import SyntaxProblem
from ...textproto import Editor, Field, Origin, Spec, quote
from ..protos import Message

_FLOATS = (FieldDescriptor.TYPE_FLOAT, FieldDescriptor.TYPE_DOUBLE)
_STRINGS = (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_BYTES)


def fill(message: Message, field: Field) -> SyntaxProblem | None:
    """Reads all that it can of a field's children into `message`. Gives the first problem."""
    if field.raw is not None:
        return _misfit(field, "`{`")
    problems = [_set(message, child) for child in field.children]
    return next(filter(None, problems), None)


def _set(message: Message, field: Field) -> SyntaxProblem | None:
    known = message.DESCRIPTOR.fields_by_name
    if (schema := known.get(field.name)) is None:
        close = get_close_matches(field.name, list(known), 1)
        advice = f"; did you mean `{close[0]}`?" if close else ""
        return SyntaxProblem(
            field.head, f"{message.DESCRIPTOR.name} has no field `{field.name}`{advice}"
        )
    if schema.message_type is None:
        try:
            value = _scalar(schema, field)
            if schema.is_repeated:
                getattr(message, field.name).append(value)
            else:
                setattr(message, field.name, value)
        except (TypeError, ValueError):
            return _misfit(field, _expectation(schema))
        return None
    target = getattr(message, field.name)
    if _is_map(schema):
        item = target.GetEntryClass()()
        problem = fill(item, field)
        if schema.message_type.fields_by_name["value"].message_type:
            target[item.key].CopyFrom(item.value)
        else:
            target[item.key] = item.value
        return problem
    if schema.is_repeated:
        return fill(target.add(), field)
    target.SetInParent()
    return fill(target, field)


def _scalar(schema: Any, field: Field) -> Any:
    if field.raw is None or field.is_string != (schema.type in _STRINGS):
        raise ValueError
    if field.is_string:
        return field.data if schema.type == schema.TYPE_BYTES else field.value
    raw = "".join(field.raw.split())
    if schema.enum_type:
        return text_format.ParseEnum(schema, raw)
    if schema.type == schema.TYPE_BOOL:
        return text_format.ParseBool(raw)
    if schema.type in _FLOATS:
        return text_format.ParseFloat(raw)
    return text_format.ParseInteger(raw, is_signed=not raw.isdecimal(), is_long=True)


def _expectation(schema: Any) -> str:
    if schema.enum_type:
        return f"a {schema.enum_type.name} such as {schema.enum_type.values[1].name}"
    if schema.type in _STRINGS:
        return "a string in quotes"
    if schema.type == schema.TYPE_BOOL:
        return "true or false"
    return "a number" if schema.type in _FLOATS else "an integer that fits the field"


def _misfit(field: Field, expected: str) -> SyntaxProblem:
    found = (field.raw or "{")[:40]
    return SyntaxProblem(field.head, f"expected {expected} for `{field.name}`, found `{found}`")


def _is_map(schema: Any) -> bool:
    return schema.message_type is not None and schema.message_type.GetOptions().map_entry


def _items(message: Message, schema: Any) -> list[Any]:
    """A field's values, one for each time that the text states it."""
    value = getattr(message, schema.name)
    if _is_map(schema):
        return [value.GetEntryClass()(key=key, value=value[key]) for key in sorted(value)]
    if schema.is_repeated:
        return list(value)
    return [value] if any(field == schema for field, _ in message.ListFields()) else []


def _spelled(schema: Any, value: Any) -> str:
    if schema.enum_type:
        return schema.enum_type.values_by_number[value].name
    if schema.type in _STRINGS:
        return quote(value)
    return f"{value:.9g}" if schema.type == schema.TYPE_FLOAT else str(value).lower()


def _specs(message: Message) -> list[Spec]:
    return [
        (schema.name, _specs(item) if schema.message_type else _spelled(schema, item))
        for schema, _ in message.ListFields()
        for item in _items(message, schema)
    ]


class Rewriter:
    """Changes the text of a message only where a new version of it differs."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor

    def rewrite(self, place: Origin, old: Message, new: Message) -> None:
        if old == new:
            return
        entry, parent = place
        for schema in old.DESCRIPTOR.fields:
            before, after, name = _items(old, schema), _items(new, schema), schema.name
            places = [Origin(entry, field) for field in parent.all(name)]
            if before == after:
                continue
            if schema.message_type is None:
                self._editor.set_values(entry, parent, name, [_spelled(schema, v) for v in after])
            elif not places:
                self._editor.append(entry, parent, [(name, _specs(item)) for item in after])
            elif _is_map(schema):
                by_key = {str(item.key): item for item in before}
                # A key of 0 is not written.
                before = [by_key[each.field.get("key", "0")] for each in places]
                self.rewrite_items(name, places, before, after, "key")
            else:
                self.rewrite_items(
                    name, places, before, after, "name" if name == "node_def" else ""
                )

    def rewrite_items(
        self, name: str, places: Sequence[Origin], old: Sequence[Any], new: Sequence[Any], key: str
    ) -> None:
        """Pairs the items of a repeated field by their field `key`; without one, by position."""
        before, after = (
            {getattr(item, key) if key else at: (at, item) for at, item in enumerate(items)}
            for items in (old, new)
        )
        fresh: list[Spec] = []
        for identity, (_, item) in after.items():
            if identity not in before:
                fresh.append((name, _specs(item)))
                continue
            at, earlier = before[identity]
            self._editor.insert_before(*places[at], fresh)
            self.rewrite(places[at], earlier, item)
            fresh = []
        for identity, (at, _) in before.items():
            if identity not in after and fresh:
                self._editor.replace(*places[at], fresh)
                fresh = []
            elif identity not in after:
                self._editor.remove(*places[at])
        self._editor.insert_after(*places[-1], fresh)
