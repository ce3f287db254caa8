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

# benchmark_app gives means, which one interruption spoils, so each node gets the least of several.
_ROUNDS, _RUNS_IN_ROUND = 8, 4


def measure(path: Path, folder: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "irlens.cli", "profile", path, "--format", "json"]
    nodes = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["nodes"]
    rounds = [_peer_counters(path, folder) for _ in range(_ROUNDS)]
    theirs = {name: min(each[name] for each in rounds if name in each) for name in rounds[0]}
    both = [node for node in nodes if node["name"] in theirs]
    same = sum(node["kernel"] == theirs[node["name"]][0] for node in both)
    ours, peers = np.array([(node["ms"], theirs[node["name"]][1]) for node in both]).T
    yield f"Nodes: {len(nodes)} and {len(theirs)}; {same} have the same name and kernel"
    yield f"Their sum: {ours.sum():.1f} ms and {peers.sum():.1f} ms"
    yield f"Median ratio of a node's times: {np.median(ours / peers):.2f}"
    yield f"Correlation of the times: {np.corrcoef(ours, peers)[0, 1]:.3f}"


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
