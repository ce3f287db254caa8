"""The `irlens` command, in a process of its own."""

import json
import subprocess
import sys

IRLENS = [sys.executable, "-m", "irlens.cli"]


def irlens(*arguments, **options):
    command = [*IRLENS, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, **options)
    assert "Traceback" not in result.stderr, result.stderr
    assert "bug in irlens" not in result.stderr, result.stderr
    return result


def irlens_json(*arguments, status=0):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    result = irlens(*arguments, "--format", "json")
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout, parse_constant=refuse)


def assert_refused(result, *words):
    """One line on stderr with these words in it, and the status for a job that cannot be done."""
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1), result
    assert all(word in result.stderr for word in words), result.stderr
