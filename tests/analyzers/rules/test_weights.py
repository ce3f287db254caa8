import numpy as np
import pytest

from irlens.model import load
from support.networks.examples import blamed, example, findings
from support.oracles.openvino import random, save_ir


@pytest.fixture
def legacy(tmp_path):
    return example("legacy-flatten", tmp_path)


def test_a_missing_file_is_one_warning(tmp_path):
    path = example("pinned-batch", tmp_path)
    path.with_suffix(".bin").unlink()
    assert blamed(path) == [("weights-missing", "warning", None)]


def test_a_git_lfs_pointer(legacy):
    legacy.with_suffix(".bin").write_text("version https://git-lfs.github.com/spec/v1\nsize 9\n")
    assert blamed(legacy, select=["weights"]) == [("weights-lfs-pointer", "error", None)]


@pytest.mark.parametrize(("kept", "layer"), [(0, "conv"), (0.5, "dense"), (0.99, "dense")])
def test_a_truncated_file_is_blamed_on_the_first_constant_that_it_lacks(legacy, kept, layer):
    data = legacy.with_suffix(".bin").read_bytes()
    legacy.with_suffix(".bin").write_bytes(data[: int(len(data) * kept)])
    (finding,) = findings(legacy, select=["weights"])
    assert (finding.rule, finding.layer) == ("weights-truncated", layer)
    assert "download" in finding.message


def test_an_fp16_file_beside_an_fp32_model(legacy):
    weights = legacy.with_suffix(".bin")
    np.fromfile(weights, np.float32).astype(np.float16).tofile(weights)
    (finding,) = findings(legacy, select=["weights"])
    assert finding.rule == "weights-precision"
    assert "bytes of FP16" in finding.message


def test_an_fp32_file_beside_an_fp16_model(legacy):
    text = legacy.read_text().replace("FP32", "FP16").replace('"432"', '"216"')
    legacy.write_text(text.replace('"1280"', '"640"'))
    assert blamed(legacy, select=["weights"]) == [("weights-precision", "error", None)]

    # Unused bytes at the end are no fault, even if they double the file.
    halves = np.fromfile(legacy.with_suffix(".bin"), np.float32).astype(np.float16)
    np.tile(halves, 2).tofile(legacy.with_suffix(".bin"))
    assert blamed(legacy, select=["weights"]) == []


def test_a_moved_offset(tmp_path):
    path = example("healthy", tmp_path, ('offset="432"', 'offset="400"'))
    assert blamed(path) == [("weights-overlap", "warning", "conv2/weights")]


def test_an_offset_far_out_shows_without_the_file(tmp_path):
    path = example("healthy", tmp_path, ('offset="432"', 'offset="43200"'))
    path.with_suffix(".bin").unlink()
    (finding,) = findings(path, ignore=["weights-missing"])
    assert (finding.rule, finding.layer) == ("weights-offset", "conv2/weights")
    assert 'the gap at offset="432"' in finding.message


def test_a_shape_read_from_the_wrong_bytes_is_blamed_on_its_constant(tmp_path):
    path = example("pinned-batch", tmp_path)
    (reshape,) = (layer for layer in load(path).layers() if layer.source.type == "Reshape")
    target = reshape.producers[1]
    offset = target.source.blobs["data"].offset
    example("pinned-batch", tmp_path, (f'offset="{offset}"', f'offset="{offset - 4}"'))
    assert blamed(path, ignore=["batch"]) == [("weights-overlap", "error", target.name)]


def test_a_scalar_that_moves_onto_its_neighbour(tmp_path):
    path = save_ir(
        lambda x: (x * np.float32([2]) + np.float32([3])) * np.float32([5]),
        random(4),
        folder=tmp_path,
    )
    (moved,) = (
        layer for layer in load(path).layers() if layer.source.attributes.get("offset") == "4"
    )
    path.write_text(path.read_text().replace('offset="4"', 'offset="0"'))
    assert blamed(path, select=["weights"]) == [("weights-offset", "warning", moved.name)]
