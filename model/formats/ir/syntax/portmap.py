"""What the port maps of legacy and modern IR have in common."""

from __future__ import annotations

from ....core.attributes import parse_attribute
from ....core.graph import Output
from ....core.source import Record, Scope, SourceLayer
from ....ops.control import Slicing
from ....problems import AttributeProblem, Part, PortProblem


def body_of(layer: SourceLayer, tag: str) -> Scope:
    if tag not in layer.bodies:
        raise PortProblem(f"expected a <{tag}> with layers and edges, found none")
    return layer.bodies[tag]


def entries(layer: SourceLayer, group: str, tag: str) -> list[Record]:
    return [record for record in layer.records.get(group, ()) if record.tag == tag]


def number(record: Record, name: str) -> int:
    text = record.attributes.get(name)
    try:
        return parse_attribute(name, text or "", int)
    except AttributeProblem:
        found = "none" if text is None else f'"{text[:40]}"'
        raise AttributeProblem(
            f"expected a whole number as '{name}' in {_place(record)}, found {found}", part=Part()
        ) from None


def slicing_of(record: Record) -> Slicing | None:
    if "axis" not in record.attributes:
        return None
    slicing = Slicing(**{n: number(record, n) for n in Slicing._fields if n in record.attributes})
    if slicing.stride == 0 or slicing.part_size < 1:
        raise AttributeProblem(
            f"expected a stride other than 0 and a part_size of 1 or more in {_place(record)}, "
            f"found {slicing.stride} and {slicing.part_size}",
            part=Part(),
        )
    return slicing


def find_layer(scope: Scope, record: Record, name: str) -> int:
    """The position of the body's layer whose id is in the record's attribute `name`."""
    position = scope.positions.get(str(number(record, name)))
    if position is None:
        raise bad_entry(record, name, "the id of a layer of the body")
    return position


def find_output(scope: Scope, position: int, port_id: str) -> Output | None:
    ids = [port.id for port in scope.layers[position].outputs]
    return Output(position, ids.index(port_id)) if port_id in ids else None


def bad_entry(record: Record, name: str, expected: str, found: str = "") -> PortProblem:
    return PortProblem(
        f"expected {expected} as '{name}' in {_place(record)}, "
        f"found {record.attributes[name]}{found and f', {found}'}"
    )


def _place(record: Record) -> str:
    return "a back edge" if record.tag == "edge" else f"an <{record.tag}> of the port map"
