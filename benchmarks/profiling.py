"""`python -m benchmarks.profiling MODEL.xml` sets `irlens profile` beside `benchmark_app -pc`."""

from __future__ import annotations

import csv
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

# One interruption spoils a mean, so the two take turns and each node gets its least time.
_ROUNDS, _RUNS_IN_ROUND = 6, 4


def measure(path: Path, folder: Path) -> Iterator[str]:
    rounds = [(_own_counters(path), _peer_counters(path, folder)) for _ in range(_ROUNDS)]
    own, theirs = (
        {name: min(each[name] for each in side if name in each) for name in side[0]}
        for side in zip(*rounds)
    )
    both = [name for name in own if name in theirs and own[name][0] == theirs[name][0]]
    ours, peers = np.array([(own[name][1], theirs[name][1]) for name in both]).T
    yield f"Nodes: {len(own)} and {len(theirs)}; {len(both)} have the same name and kernel"
    yield f"Their sum: {ours.sum():.1f} ms and {peers.sum():.1f} ms"
    yield f"Median ratio of a node's times: {np.median(ours / peers):.2f}"
    yield f"Correlation of the times: {np.corrcoef(ours, peers)[0, 1]:.3f}"


def _own_counters(path: Path) -> dict[str, tuple[str, float]]:
    command = [sys.executable, "-m", "irlens.cli", "profile", path, "--format", "json"]
    nodes = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["nodes"]
    return {node["name"]: (node["kernel"], node["ms"]) for node in nodes}


def _peer_counters(path: Path, folder: Path) -> dict[str, tuple[str, float]]:
    """The kernel and the milliseconds of each node that ran."""
    peer = [Path(sys.executable).with_name("benchmark_app"), "-m", path, "-hint", "latency", "-pc"]
    peer += ["-ip", "f32", "-api", "sync", "-niter", str(_RUNS_IN_ROUND)]
    peer += ["-report_type", "detailed_counters"]
    environment = os.environ | {"OPENVINO_TELEMETRY_OPTOUT": "1"}
    subprocess.run(peer, cwd=folder, env=environment, capture_output=True, check=True)
    with (folder / "benchmark_detailed_counters_report.csv").open() as file:
        rows = [row for row in csv.reader(file, delimiter=";") if "EXECUTED" in "".join(row[1:2])]
    return {name: (kernel, float(ms)) for name, _, _, kernel, ms, *_ in rows}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(*measure(Path(sys.argv[1]).absolute(), Path(scratch)), sep="\n")
