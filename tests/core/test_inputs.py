"""Images with their preprocessing, files of arrays, and folders of inputs."""

import zipfile

import ml_dtypes
import numpy as np
import pytest
from PIL import Image

from irlens.model import load
from irlens.model.names import find_outputs
from irlens.model.problems import IrlensError
from irlens.runtime import simulate
from irlens.runtime.inputs import InputOptions, input_sets, prepare_inputs
from support import tf_text
from support.models import EXAMPLES


@pytest.fixture
def given(tmp_path):
    """The value of the example's one input, [1,3,16,16], with these options."""
    model = load(EXAMPLES / "healthy.xml")
    Image.new("RGB", (20, 9), (200, 100, 50)).save(tmp_path / "a.png")
    np.save(tmp_path / "b.npy", np.full((1, 3, 16, 16), 7, np.float32))

    def prepare(file, **options):
        (value,) = prepare_inputs(
            model, InputOptions([file], folder=str(tmp_path), **options)
        ).values()
        return value[0, :, 3, 5].tolist()

    return prepare


@pytest.mark.parametrize(
    ("options", "pixel"),
    [
        ({}, [200, 100, 50]),
        ({"color_order": "bgr"}, [50, 100, 200]),
        ({"mean": {"": [150]}, "scale": {"": [100]}}, [0.5, -0.5, -1]),
        ({"mean": {"": [1, 2, 3]}, "color_order": "bgr"}, [49, 98, 197]),
        ({"scale": {"": [1], "image": [2, 4, 5]}}, [100, 25, 10]),
    ],
)
def test_images_are_preprocessed_and_arrays_are_not(given, options, pixel):
    assert given("a.png", **options) == pixel
    assert given("b.npy", **options) == [7, 7, 7]


@pytest.mark.parametrize(
    ("mean", "words"),
    [({"": [1, 2]}, "1 or 3 numbers as its mean, found 2"), ({"x": [1]}, "no input called 'x'")],
)
def test_a_mean_that_does_not_fit_is_refused(given, mean, words):
    with pytest.raises(IrlensError, match=words):
        given("a.png", mean=mean)


@pytest.mark.parametrize("name", ["deep.png", "deep.pgm", "deep.tiff"])
def test_16_bit_grey_is_scaled_and_not_cut_off(given, name, tmp_path):
    Image.fromarray(np.full((4, 4), 257 * 100, np.uint16)).save(tmp_path / name)
    assert given(name) == [100, 100, 100]


def test_files_without_usable_arrays_are_refused(given, tmp_path):
    image = np.zeros((1, 3, 16, 16), np.float32)
    np.save(tmp_path / "raw.npy", image.astype(ml_dtypes.bfloat16))
    np.savez(tmp_path / "empty.npz")
    np.savez_compressed(packed := tmp_path / "damaged.npz", image=image)
    (tmp_path / "archive.npy").write_bytes(data := packed.read_bytes())
    packed.write_bytes(data[:59] + b"\xff" * 4 + data[63:])
    with zipfile.ZipFile(tmp_path / "text.npz", "w") as archive:
        archive.writestr("image", "no array")
    for name, words in (
        ("raw.npy", "save it as float32"),
        ("empty.npz", "holds no array"),
        ("damaged.npz", r"written by numpy\.savez"),
        ("archive.npy", r"written by numpy\.save"),
        ("text.npz", "found no array"),
    ):
        with pytest.raises(IrlensError, match=words):
            given(name)


def test_a_single_inference_takes_the_first_file_of_a_folder(given):
    assert given(".") == [200, 100, 50]


def test_folders_give_one_set_for_each_file(tmp_path):
    for name in (
        "l/2.npy",
        "l/1.PNG",
        "l/.hidden.png",
        "l/notes.txt",
        "r/a.jpg",
        "r/b.jpg",
        "s/a.npz",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def sets(*files):
        return [each.files for each in input_sets(InputOptions(files, folder=str(tmp_path)))]

    assert sets("x=l", "k=k.npy", "y=r") == [
        ["x=l/1.PNG", "k=k.npy", "y=r/a.jpg"],
        ["x=l/2.npy", "k=k.npy", "y=r/b.jpg"],
    ]
    assert sets() == [()]
    with pytest.raises(IrlensError, match="2 in x=l and 1 in s"):
        sets("x=l", "s")
    with pytest.raises(IrlensError, match="found none"):
        sets(".")


def test_only_the_inputs_that_the_chosen_layers_need_are_generated(tmp_path):
    unshaped = tf_text.node("label", "Placeholder", dtype=tf_text.FLOAT)
    loss = tf_text.node("loss", "Sub", "dense", "label", T=tf_text.FLOAT)
    model = tf_text.load_text(tmp_path, unshaped + tf_text.classifier() + loss)
    with pytest.raises(IrlensError, match="'label' has no fixed rank"):
        simulate(model, backend="simulator")
    assert simulate(model, outputs=["dense"], backend="simulator").outputs[0].shape == (1, 5)
    # Stopping early changes no value.
    part = prepare_inputs(model, InputOptions(), ends=find_outputs(model, "dense"))
    whole = prepare_inputs(model, InputOptions(shapes={"label": [1, 5]}))
    ((position, image),) = part.items()
    np.testing.assert_array_equal(image, whole[position])
