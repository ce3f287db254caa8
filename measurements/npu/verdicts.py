"""Asks the NPU compiler about many models, with as few processes as its crashes allow."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

# Windows limits the length of a command line.
MAX_BATCH = 250
_VERDICT = re.compile(r"^(compiles|refused)\t([^\t\r\n]+)\t?([^\r\n]*)", re.MULTILINE)


def find_refusals(
    command: Sequence[str], folder: Path, names: Sequence[str]
) -> Iterator[tuple[str, str | None]]:
    """Each model's name with the compiler's words, or with None if it compiles.

    `command` gets the files in `folder` as arguments, and answers as compile.py does.
    """
    done = 0
    while batch := names[done : done + MAX_BATCH]:
        files = [f"{name}.xml" for name in batch]
        output = subprocess.run(
            [*command, *files], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ).stdout.decode(errors="replace")
        answers, end = list(_VERDICT.finditer(output)), 0
        if not answers and f"compiling\t{files[0]}" not in output:
            raise SystemExit(f"{command[0]} gave no verdict:\n{output}")
        for name, answer in zip(batch, answers):
            log, end = output[end : answer.start()], answer.end()
            yield name, _shorten(f"{log} {answer[3]}") if answer[1] == "refused" else None
        done += len(answers)
        if len(answers) < len(batch):
            yield batch[len(answers)], f"crash: {_shorten(output[end:])}"
            done += 1


def _shorten(log: str) -> str:
    noise = r"compiling\t\S+|\[ERROR\] [\d:.]+ \[[\w-]+\]|Exception from \S+|Compilation failed\.?"
    noise += r"|vclAlloc\w+ result: \w+ - \[NPU_VCL\] Compiler returned msg:"
    return " ".join(re.sub(noise, "", log).split())[:400]
