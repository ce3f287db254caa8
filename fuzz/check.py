"""Fuzzes `check` and the fixes with atheris. See README.md beside this file."""

from __future__ import annotations

import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from random import Random

import atheris

sys.path.append(str(Path(__file__).parents[1] / "tests"))

with atheris.instrument_imports(include=["irlens"]):
    from irlens.analyzers.config.settings import Settings
    from irlens.analyzers.engine.check import run_rules
    from irlens.analyzers.engine.context import Context
    from irlens.analyzers.engine.rule import all_rules
    from irlens.model import Model
    from irlens.model.formats.caffe import document as _caffe  # noqa: F401
    from irlens.model.formats.loading import FORMATS, is_binary, read_document
    from irlens.model.formats.tensorflow.files import text as _tensorflow  # noqa: F401
    from irlens.model.ops import all_ops
    from irlens.model.problems import IrlensError

    all_rules()
    all_ops()

from google.protobuf.message import DecodeError
from mutations import mutate_message, mutate_text
from onnx import ModelProto
from tensorboard.compat.proto.graph_pb2 import GraphDef

MAX_CPU_SECONDS = 3
LARGEST_SEED = 12_000
SETTINGS = (
    Settings(),
    Settings(batch=3),
    Settings(device="myriad", release="2021.4"),
    Settings(device="npu"),
)

WORK, *FOLDERS = (Path(argument) for argument in sys.argv[1:] if not argument.startswith("-"))
SEEDS = [
    file
    for folder in FOLDERS
    for file in sorted(folder.rglob("*"))
    if file.suffix in FORMATS and file.stat().st_size <= LARGEST_SEED
]


class Hang(BaseException):
    """Not an `Exception`, which the code under test would catch."""


def hang(*_: object) -> None:
    raise Hang


def seed_of(data: bytes) -> Path:
    """The first two bytes of an input name the model whose format and weights it takes."""
    return SEEDS[int.from_bytes(data[:2]) % len(SEEDS)]


def mutate(data: bytes, most: int, seed: int) -> bytes:
    random, path = Random(seed), seed_of(data)
    head, content = data[:2], data[2:]
    if random.random() < 0.15:
        return head + atheris.Mutate(content, most - 2)
    if not is_binary(path):
        text = mutate_text(content.decode(errors="replace"), random)
        return (head + text.encode())[:most]
    with suppress(DecodeError, ValueError, TypeError, IndexError):
        message = (ModelProto if path.suffix == ".onnx" else GraphDef).FromString(content)
        mutate_message(message, random)
        content = message.SerializeToString()
    return (head + content)[:most]


def check(path: Path, content: bytes) -> None:
    text = content.decode(errors="surrogateescape")
    if (document := read_document(content if is_binary(path) else text, path)) is None:
        return
    model = Model(path, document, document.open_weights(path))
    for finding in run_rules(Context(model, SETTINGS[len(content) % len(SETTINGS)]))[:5]:
        if finding.rule == "internal-error":
            raise AssertionError(finding.message.partition("irlens")[2][:80])
        if finding.offered_fix:
            with suppress(IrlensError):
                model.edited(finding.offered_fix.edits())


def attempt(data: bytes) -> None:
    """Keeps one input for each place that fails, and goes on."""
    path = seed_of(data)
    signal.setitimer(signal.ITIMER_VIRTUAL, MAX_CPU_SECONDS)
    try:
        with suppress(IrlensError):
            check(path, data[2:])
    except (Exception, Hang) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1 - isinstance(error, Hang)]
        place = f"{Path(frame.filename).stem}-{frame.lineno}"
        name = f"{type(error).__name__}-{path.stem if isinstance(error, AssertionError) else place}"
        (WORK / f"{name}{path.suffix}").write_bytes(data[2:])
        (WORK / f"{name}.txt").write_text(f"{path}\n{traceback.format_exc()}", errors="replace")
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


if __name__ == "__main__":
    (corpus := WORK / "corpus").mkdir(parents=True, exist_ok=True)
    for number, file in enumerate(SEEDS):
        (corpus / f"seed-{number}").write_bytes(number.to_bytes(2) + file.read_bytes())
    signal.signal(signal.SIGVTALRM, hang)
    flags = [argument for argument in sys.argv if argument.startswith("-")]
    defaults = [f"-max_len={2 * LARGEST_SEED}", f"-artifact_prefix={WORK}/"]
    atheris.Setup([sys.argv[0], str(corpus), *defaults, *flags], attempt, custom_mutator=mutate)
    atheris.Fuzz()
