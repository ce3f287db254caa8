"""Renews the table of the NPU compiler's verdicts, and the verdicts that the tests hold it against.

    python -m measurements.npu table -- python ABSOLUTE/compile.py 4000
    python -m measurements.npu held-out -- python ABSOLUTE/compile.py 4000

The command after `--` gets the names of IR files in its working folder, and answers as compile.py.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import openvino as ov

from .catalog import all_probes
from .probes import Probe
from .verdicts import find_refusals

PROJECT = Path(__file__).parents[2]
TABLE = PROJECT / "analyzers/devices/npu/verdicts.txt"
HELD_OUT = PROJECT / "tests/analyzers/devices/npu_held_out.txt"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["table", "held-out"])
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()
    renew = renew_table if arguments.what == "table" else renew_held_out
    with tempfile.TemporaryDirectory() as folder:
        renew(arguments.command, Path(folder))


def renew_table(command: Sequence[str], folder: Path) -> None:
    probes = list(all_probes())
    plain = _compile(command, folder, [each for each in probes if each.condition == "plain"])
    variations = [p for p in probes if p.condition != "plain" and plain[p.op, "plain"]]
    verdicts = plain | _compile(command, folder, variations)
    lines = ["# Written by measurements/npu. An op, the cases that were refused, and those taken."]
    for op in sorted({op for op, _ in verdicts}):
        cases = {case: compiles for (name, case), compiles in verdicts.items() if name == op}
        refused = " ".join(case for case, compiles in cases.items() if not compiles)
        taken = " ".join(case for case, compiles in cases.items() if compiles)
        lines.append(f"{op} | {refused} | {taken}".rstrip())
    TABLE.write_text("\n".join(lines) + "\n")


def renew_held_out(command: Sequence[str], folder: Path) -> None:
    """Keeps the choice of tests, since the others were used to build the profile."""
    sys.path.insert(0, str(PROJECT / "tests"))
    from support.formats.onnx_cases import collect_cases, convert

    names = HELD_OUT.read_text().split()[::2]
    cases = {case.name: case for case in collect_cases() if case.name in names}
    for name, case in cases.items():
        convert(case.model, folder / f"{name}.xml")
    refusals = find_refusals(command, folder, sorted(cases))
    lines = (f"{name} {'compiles' if said is None else 'refused'}\n" for name, said in refusals)
    HELD_OUT.write_text("".join(lines))


def _compile(
    command: Sequence[str], folder: Path, probes: Sequence[Probe]
) -> dict[tuple[str, str], bool]:
    names = [f"probe{index}" for index in range(len(probes))]
    for name, probe in zip(names, probes):
        ov.save_model(probe.build(), folder / f"{name}.xml", compress_to_fp16=False)
    verdicts = {}
    for probe, (_, said) in zip(probes, find_refusals(command, folder, names)):
        verdicts[probe.op, probe.condition] = said is None
        if said is not None:
            print(f"{probe.op} {probe.condition}: {said}", flush=True)
    return verdicts


if __name__ == "__main__":
    main()
