"""`irlens fix`."""

import re
from random import Random

import numpy as np
import pytest

from irlens.cli.output.unified_diff import unified_diff
from irlens.model.problems import IrlensError
from support.command import assert_refused, irlens, irlens_json
from support.fixing import fix_model, verdicts
from support.networks.examples import EXAMPLES, contents, example
from support.networks.numerics import build
from support.oracles.openvino import CORE, random, run_openvino

HEALTHY = EXAMPLES / "healthy.xml"


def test_fix_writes_a_model_that_takes_a_batch_and_then_has_nothing_to_do(tmp_path):
    original, out = EXAMPLES / "pinned-batch.xml", tmp_path / "out.xml"
    fixes = irlens_json("fix", original, "-o", out)["fixes"]
    assert fixes == [{"rule": "batch-pinned-reshape", "layer": "flatten", "verified": True}]
    batch = random(3, 3, 16, 16)
    singles = [run_openvino(original, [sample[None]])[0] for sample in batch]
    np.testing.assert_allclose(run_openvino(out, [batch], 3)[0], np.concatenate(singles), atol=1e-6)

    before = contents(tmp_path)
    assert irlens_json("fix", out, "--in-place")["fixes"] == []
    assert contents(tmp_path) == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_fix_keeps_the_encoding_and_the_line_endings(tmp_path, encoding):
    path = example("misspelt-type", tmp_path)
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert irlens("fix", path, "--in-place", "--unsafe").returncode == 0
    assert path.read_bytes() == HEALTHY.read_text().replace("\n", "\r\n").encode(encoding)


def test_fix_never_harms_its_input(tmp_path):
    path = example("pinned-batch", tmp_path)
    path.with_suffix(".bin").rename(tmp_path / "shared.dat")
    path.with_suffix(".bin").symlink_to(tmp_path / "shared.dat")
    before = contents(tmp_path)
    assert_refused(irlens("fix", path), "-o OUT")
    assert_refused(irlens("fix", path, "-o", path), "would replace the input")
    assert_refused(irlens("fix", path, "-o", path / "m.xml"), "is not a folder")
    assert_refused(irlens("fix", path, "--in-place"), "symbolic link")
    assert '+\t\t\t<data element_type="i64"' in irlens("fix", path, "--diff").stdout
    assert contents(tmp_path) == before


def test_precision_fixes_the_overflow_that_a_run_shows(tmp_path):
    x = np.linspace(-400, 400, 32, dtype=np.float32).reshape(4, 8)
    path = build(tmp_path, "s = Mul(x, x)  r = Sqrt(s)  y = Neg(r)", x, "ir")
    flags = ("--input", tmp_path / "input.npy", "--precision", "f16", "--in-place")
    fixes = irlens_json("fix", path, *flags)["fixes"]
    assert fixes == [{"rule": "overflow", "layer": "s", "verified": True}]
    nodes = CORE.read_model(path).get_ops()
    kept = {node.friendly_name for node in nodes if "DisablePrecisionConversion_0" in node.rt_info}
    assert kept == {"s", "r"}


def test_a_new_size_is_not_called_verified_because_its_batch_is():
    assert verdicts(fix_model(HEALTHY, shapes={"image": (2, 3, 16, 16)})) == ["verified"]
    assert verdicts(fix_model(HEALTHY, shapes={"image": (2, 3, 15, 15)})) == ["not-run"]


def test_a_shape_gives_way_to_an_open_batch_but_not_to_another_number():
    shapes = {"image": (2, 3, 15, 15)}
    (stage,) = fix_model(HEALTHY, batch="dynamic", shapes=shapes).stages
    assert stage.changes == ["image: Change the input from [1,3,16,16] to [?,3,15,15]"]
    with pytest.raises(IrlensError, match="--batch is 4, but --shape has a batch of 2"):
        fix_model(HEALTHY, batch=4, shapes=shapes)


def patched(lines, diff):
    result, taken = [], 0
    for line in diff[2:]:
        if header := re.match(r"@@ -(\d+),\d+ \+(\d+),", line):
            result += lines[taken : (taken := int(header[1]) - 1)]
            assert len(result) == int(header[2]) - 1
            continue
        if line[0] != "+":
            assert lines[taken] == line[1:]
            taken += 1
        if line[0] != "-":
            result.append(line[1:])
    return result + lines[taken:]


def test_a_diff_turns_the_one_text_into_the_other():
    chance, before = Random(0), HEALTHY.read_text().splitlines()
    assert list(unified_diff(before, before, "m")) == []
    for _ in range(30):
        after = before.copy()
        for at in chance.choices(range(len(before)), k=chance.randrange(1, 9)):
            after[at : at + chance.randrange(4)] = chance.choices(before, k=chance.randrange(3))
        assert patched(before, list(unified_diff(before, after, "m"))) == after


def test_outputs_that_stay_off_in_16_bits_do_not_pass(tmp_path):
    """f16 has three digits, so no layer is to blame for missing the sixth."""
    x = random(8, 8)
    path = build(tmp_path, "a = Sin(x)  b = Cos(a)  y = Tanh(b)", x, "ir")
    flags = ("fix", path, "--input", tmp_path / "input.npy", "--precision", "f16", "--diff")
    assert "Nothing to fix" in irlens(*flags).stderr
    result = irlens(*flags, "--tolerance", "1e-6")
    assert result.returncode == 1
    assert "off against the original in f32" in result.stderr
    assert "Nothing to fix" not in result.stderr


def test_a_model_that_still_differs_from_its_source_does_not_pass(tmp_path):
    x = random(4, 8)
    (tmp_path / "source").mkdir()
    source = build(tmp_path / "source", "a = Sin(x)  y = Mul(a, x)", x)
    path = build(tmp_path, "y = Softsign(x)", x, "ir")
    result = irlens("fix", path, "--source", source, "--unsafe", "--diff")
    assert result.returncode == 1
    assert "Not fixed" in result.stderr and "Nothing to fix" not in result.stderr
