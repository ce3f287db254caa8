"""Fixes and rankings of real quantized models, judged on OpenVINO.

`IRLENS_QUANTIZED` names the folder of models that docs/quantization.md describes.
`IRLENS_NNCF_PYTHON` names a Python that has NNCF, if this one does not.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import openvino as ov
from tokenizers import Tokenizer

from .report import Row

_EXACT = {
    "INFERENCE_PRECISION_HINT": "f32",
    "KV_CACHE_PRECISION": "f32",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
}
_TOLERANCE, _MAX_KL = 0.15, 0.16
# Brute force is timed on so many matrices, spread over the model, and scaled to all of them.
_TIMED_MATRICES = 6
_OTHER_SENTENCES = (
    "Paris is known for its museums, and many people travel there in spring.",
    "The committee will meet again on Thursday to discuss the budget.",
    "Water boils at a lower temperature high in the mountains.",
    "My brother repaired the old bicycle and gave it to a neighbour.",
    "Could you send me the report before the end of the week?",
    "The function returns an empty list if no file matches the pattern.",
    "After the storm, the harbour was closed for two days.",
    "She has played the violin since she was six years old.",
)
_CORE = ov.Core()


class _Times(NamedTuple):
    wall: float
    cpu: float


def measure(folder: Path) -> Iterator[Row]:
    if not (root := os.environ.get("IRLENS_QUANTIZED")):
        raise SystemExit(__doc__)
    yield from miscalibrated(Path(root, "resnet"), folder)
    yield from outliers(Path(root, "minilm"), folder)
    yield from compressed(Path(root, "smollm"))


def miscalibrated(models: Path, folder: Path) -> Iterator[Row]:
    """Judged on the photos mirrored and shifted, which the fix has not seen."""
    photos = [np.load(path) for path in sorted((models / "samples").glob("*.npy"))]
    others = [np.roll(each[..., ::-1], 13, -1).copy() for each in photos]
    expected = _outputs(models / "ov.xml", others)

    def error(path: Path) -> float:
        pairs = zip(expected, _outputs(path, others))
        return 100 * float(np.mean([_relative(a - a.mean(), b - b.mean()) for a, b in pairs]))

    sound, count = error(models / "int8.xml"), _count_quantizers(models / "int8.xml")
    for name in ("int8_bad", "int8_narrow"):
        _fix(models / f"{name}.xml", out := folder / f"{name}.xml")
        yield Row(f"ResNet-50 {name}, fixed: error, to a sound INT8", error(out), sound, "%", 1.5)
        yield Row("Its quantizers removed, to all", count - _count_quantizers(out), count, "", 0.1)


def outliers(models: Path, folder: Path) -> Iterator[Row]:
    source, model, samples = models / "ov.xml", models / "int8_plain.xml", models / "samples"
    ours = _fix(model, out := folder / "minilm.xml")
    tokenizer = Tokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    tokenizer.enable_padding(length=24)
    encoded = map(tokenizer.encode, _OTHER_SENTENCES)
    feeds = [{"input_ids": [e.ids], "attention_mask": [e.attention_mask]} for e in encoded]
    triples = zip(_outputs(source, feeds), _outputs(out, feeds), feeds)
    valid = ((a, b, np.array(feed["attention_mask"]) > 0) for a, b, feed in triples)
    error = float(np.mean([_relative(a[mask], b[mask]) for a, b, mask in valid]))
    yield Row("MiniLM, fixed: error on other sentences", 100 * error, 100 * _TOLERANCE, "%", 1)
    python = os.environ.get("IRLENS_NNCF_PYTHON", sys.executable)
    peer = (
        python,
        "-P",
        Path(__file__).with_name("accuracy_control.py"),
        source,
        samples,
        str(_TOLERANCE),
    )
    *theirs, kept = json.loads(subprocess.check_output(peer).splitlines()[-1])
    removed = (_count_quantizers(model) - each for each in (_count_quantizers(out), kept))
    yield Row(
        "Its quantizers removed, to NNCF's accuracy control", next(removed), next(removed), "", 0.99
    )
    yield from _timings("Its time, to NNCF's", ours, _Times(*theirs), 1 / 3)


def compressed(models: Path) -> Iterator[Row]:
    source, model, prompts = (models / n for n in ("openvino_model.xml", "int4.xml", "prompts.txt"))
    answer, ours = _irlens("compare", source, model, "--prompt-file", prompts)
    ranking = [each for each in answer["quantizers"] if each["levels"] == 16]
    yield Row(
        "SmolLM2 INT4, a tenth restored: KL",
        1000 * restored_kl(models, ranking),
        1000 * _MAX_KL,
        "‰",
        1,
    )
    yield from _timings(
        "Its ranking, to each matrix alone", ours, brute_force(models, ranking), 0.5
    )


def restored_kl(models: Path, ranking: Sequence[dict[str, Any]]) -> float:
    """With a tenth of the weights in float, taken in the order of the ranking."""
    room, chosen = sum(each["size"] for each in ranking) / 10, set[str]()
    for each in ranking:
        if each["size"] <= room:
            room -= each["size"]
            chosen.add(each["layer"])
    source, feeds = (
        _CORE.read_model(models / "openvino_model.xml"),
        _prompts(models, _OTHER_SENTENCES),
    )
    mixed = _with_weights(_CORE.read_model(models / "int4.xml"), source, chosen)
    return _kl(_outputs(source, feeds), _outputs(mixed, feeds))


def brute_force(models: Path, ranking: Sequence[dict[str, Any]]) -> _Times:
    """Compiles the source with one matrix in INT4, runs the prompts, and takes the KL."""
    source, model = (_CORE.read_model(models / n) for n in ("openvino_model.xml", "int4.xml"))
    feeds = _prompts(models, (models / "prompts.txt").read_text().splitlines())
    expected, tried = _outputs(source, feeds), ranking[:: len(ranking) // _TIMED_MATRICES]
    started = time.perf_counter(), time.process_time()
    for each in tried:
        _kl(expected, _outputs(_with_weights(source, model, {each["layer"]}), feeds))
    scale = len(ranking) / len(tried)
    return _Times(
        scale * (time.perf_counter() - started[0]), scale * (time.process_time() - started[1])
    )


def _with_weights(model: ov.Model, other: ov.Model, names: Collection[str]) -> ov.Model:
    mixed, theirs = model.clone(), {node.friendly_name: node for node in other.get_ops()}
    for node in mixed.get_ops():
        if node.friendly_name in names:
            node.input(1).replace_source_output(theirs[node.friendly_name].input_value(1))
    return mixed.clone()


def _prompts(models: Path, texts: Sequence[str]) -> list[dict[str, Any]]:
    tokenizer = Tokenizer.from_file(str(models / "tokenizer.json"))
    return [
        {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "position_ids": np.arange(ids.size)[None],
            "beam_idx": np.zeros(1, np.int32),
        }
        for ids in (np.array([tokenizer.encode(text).ids]) for text in texts)
    ]


def _outputs(model: Path | ov.Model, feeds: Sequence[Any]) -> list[Any]:
    compiled = _CORE.compile_model(model, "CPU", _EXACT)
    arrays = ({k: np.array(v) for k, v in f.items()} if isinstance(f, dict) else f for f in feeds)
    return [compiled.create_infer_request().infer(each)[0] for each in arrays]


def _relative(expected: Any, actual: Any) -> float:
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def _kl(expected: Sequence[Any], actual: Sequence[Any]) -> float:
    """The mean over all tokens."""
    rows = (np.concatenate(each, 1)[0] for each in (expected, actual))
    shifted = (each - each.max(1, keepdims=True) for each in rows)
    ours, theirs = (each - np.log(np.exp(each).sum(1, keepdims=True)) for each in shifted)
    return float((np.exp(ours) * (ours - theirs)).sum(1).mean())


def _count_quantizers(path: Path) -> int:
    return path.read_text().count('type="FakeQuantize"')


def _fix(model: Path, out: Path) -> _Times:
    flags = ("--source", model.with_name("ov.xml"), "--input", model.with_name("samples"))
    answer, times = _irlens("fix", model, *flags, "--tolerance", _TOLERANCE, "--unsafe", "-o", out)
    assert answer["verifications"][0]["status"] == "verified", answer["verifications"]
    return times


def _irlens(*arguments: object) -> tuple[Any, _Times]:
    command = (sys.executable, "-m", "irlens.cli", *map(str, arguments), "--format", "json")
    started, before = time.perf_counter(), os.times()
    answer = subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return json.loads(answer), _Times(time.perf_counter() - started, cpu)


def _timings(work: str, ours: _Times, theirs: _Times, target: float) -> Iterator[Row]:
    yield Row(work, ours.wall, theirs.wall, "s", round(target, 2))
    yield Row("The same in CPU time", ours.cpu, theirs.cpu, "s", round(target, 2))
