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
from irlens.runtime.inputs.prepare import input_sets, prepare_inputs
from irlens.runtime.options import RunOptions
from support.command import assert_refused, irlens, irlens_json
from support.formats import tf_text
from support.formats.onnx_models import loaded
from support.networks.examples import EXAMPLES


@pytest.fixture
def given(tmp_path):
    """The value of the example's one input, [1,3,16,16], with these options."""
    model = load(EXAMPLES / "healthy.xml")
    Image.new("RGB", (20, 9), (200, 100, 50)).save(tmp_path / "a.png")
    np.save(tmp_path / "b.npy", np.full((1, 3, 16, 16), 7, np.float32))

    def prepare(file, **options):
        (value,) = prepare_inputs(
            model, RunOptions([file], folder=str(tmp_path), **options)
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
        return [each.files for each in input_sets(RunOptions(files, folder=str(tmp_path)))]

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
    part = prepare_inputs(model, RunOptions(), ends=find_outputs(model, "dense"))
    whole = prepare_inputs(model, RunOptions(shapes={"label": [1, 5]}))
    ((position, image),) = part.items()
    np.testing.assert_array_equal(image, whole[position])


def prepared(model, *files, **options):
    return prepare_inputs(model, RunOptions(files, folder=str(model.path.parent), **options))


def test_an_input_that_the_files_leave_out_is_refused(tmp_path):
    text = "g (float[2] l, float[2] r, float[2] s) => (float[2] y) { d = Sub(l, r) y = Mul(d, s) }"
    model = loaded(tmp_path, text)
    np.savez(tmp_path / "left.npz", l=np.ones(2))
    assert_refused(irlens("run", model.path, "--input", tmp_path / "left.npz"), "'r', 's'")
    assert simulate(model, {"l": np.ones(2)}).outputs[0].shape == (2,)


def test_inputs_that_follow_from_the_others_are_filled_in_and_named(tmp_path):
    inputs = "int64[B,T] ids, int64[B,T] attention_mask, int64[B,T] position_ids"
    body = "a = Add(ids, position_ids) y = Mul(a, attention_mask)"
    model = loaded(tmp_path, f"g ({inputs}) => (int64[B,T] y) {{ {body} }}")
    np.save(tmp_path / "ids.npy", np.full((3, 4), 7))
    _, mask, positions = prepared(model, "ids=ids.npy").values()
    assert (mask.tolist(), positions.tolist()) == ([[1] * 4] * 3, [[0, 1, 2, 3]] * 3)
    command = "run", model.path, "--input", f"ids={tmp_path / 'ids.npy'}"
    notes = irlens_json(*command)["notes"]
    assert "'attention_mask'" in notes[0]
    assert "'position_ids'" in notes[1]
    assert irlens(*command).stdout.splitlines()[-2:] == notes


@pytest.mark.parametrize("files", [("a.npy", "b.npy"), ("x=a.npy", "c.npz"), ("c.npz", "c.npz")])
def test_a_second_file_for_an_input_is_refused(files, tmp_path):
    model = loaded(tmp_path, "g (float[2] x) => (float[2] y) { y = Neg(x) }")
    np.save(tmp_path / "a.npy", np.ones(2))
    np.save(tmp_path / "b.npy", np.zeros(2))
    np.savez(tmp_path / "c.npz", x=np.ones(2))
    with pytest.raises(IrlensError, match=f"'x' is given twice.* {files[1]}"):
        prepared(model, *files)


@pytest.mark.parametrize(
    ("kind", "fitting", "changed"),
    [
        ("float", 0.1, 1e300),
        ("float", 2**24, 2**24 + 1),
        ("float16", 2048, 2049),
        ("uint8", 255.0, -1),
        ("uint4", 15, 16),
        ("int4", -8, 8),
        ("int64", 3.0, np.nan),
        ("bool", 1, 2),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_cast_that_changes_a_value_is_refused(kind, fitting, changed, tmp_path):
    model = loaded(tmp_path, f"g ({kind}[1] x) => ({kind}[1] y) {{ y = Identity(x) }}", 21)
    (value,) = prepare_inputs(model, RunOptions(), {"x": [fitting]}).values()
    assert value[0] == pytest.approx(fitting, rel=1e-7)
    with pytest.raises(IrlensError, match="do not fit"):
        prepare_inputs(model, RunOptions(), {"x": [changed]})


def test_a_mean_that_whole_pixels_cannot_take_is_refused(tmp_path):
    model = loaded(tmp_path, "g (uint8[1,3,8,8] x) => (uint8[1,3,8,8] y) { y = Identity(x) }")
    Image.new("RGB", (8, 8), (200, 100, 50)).save(tmp_path / "a.png")
    with pytest.raises(IrlensError, match="mean and scale give values from -78 to 72"):
        prepared(model, "a.png", mean={"": [128]})


def _palette():
    image = Image.new("P", (4, 4), 0)
    image.putpalette([0, 0, 0, 10, 20, 30])
    image.putpixel((3, 3), 1)
    return image


def _with_dot(mode, ground, dot):
    image = Image.new(mode, (16, 16), ground)
    image.putpixel((15, 15), dot)
    return image


@pytest.mark.parametrize(
    ("image", "name", "options", "pixel"),
    [
        (Image.new("F", (4, 4), 0.6), "f.tif", {}, [153] * 3),
        (Image.new("CMYK", (4, 4), (255, 0, 0, 0)), "c.tif", {}, [0, 255, 255]),
        (Image.new("LAB", (4, 4), (255, 128, 128)), "l.tif", {}, [255] * 3),
        (Image.new("1", (4, 4), 1), "b.png", {}, [255] * 3),
        (Image.new("RGBA", (4, 4), (0, 0, 0, 51)), "h.png", {}, [204] * 3),
        (_with_dot("RGBA", (0, 0, 0, 0), (0, 0, 0, 255)), "r.png", {}, [255] * 3),
        (_with_dot("LA", (0, 0), (0, 255)), "la.png", {}, [255] * 3),
        (_with_dot("L", 0, 9), "t.png", {"transparency": 0}, [255] * 3),
        (_with_dot("I;16", 0, 900), "t16.png", {"transparency": 0}, [255] * 3),
        (_with_dot("RGB", (1, 2, 3), (0, 0, 0)), "k.png", {"transparency": (1, 2, 3)}, [255] * 3),
        (_palette(), "p.png", {"transparency": 0}, [255] * 3),
        (_palette(), "p.gif", {"transparency": 0}, [255] * 3),
    ],
)
def test_an_image_is_read_as_a_viewer_shows_it(given, image, name, options, pixel, tmp_path):
    image.save(tmp_path / name, **options)
    assert given(name) == pytest.approx(pixel, abs=1)


@pytest.mark.parametrize(
    ("image", "name", "words"),
    [
        (Image.new("F", (4, 4), -3.5), "f.tif", "floats from -3.5 to -3.5"),
        (Image.new("F", (4, 4), float("nan")), "n.tif", "floats from nan"),
        (Image.new("I", (4, 4), 70000), "i.tif", "integers from 70000"),
        (_with_dot("LA", (0, 0), (255, 255)), "w.png", "white or transparent"),
    ],
)
def test_an_image_that_viewers_disagree_on_is_refused(given, image, name, words, tmp_path):
    image.save(tmp_path / name)
    with pytest.raises(IrlensError, match=words):
        given(name)


_POOL = "y = MaxPool<kernel_shape=[1,1]>"
_TO_NCHW = "Transpose<perm=[0,3,1,2]>"


@pytest.mark.parametrize(
    ("shape", "body", "axis", "is_guess"),
    [
        ("1,4,8,3", "y = Neg(x)", 3, True),
        ("1,3,8,4", "y = Neg(x)", 1, True),
        ("1,4,8,3", f"{_POOL}(x)", 1, False),
        ("1,3,3,3", f"n = Neg(x) {_POOL}(n)", 1, False),
        ("1,3,3,3", f"n = Neg(x) t = {_TO_NCHW}(n) {_POOL}(t)", 3, False),
        ("1,3,3,3", f"t = Transpose<perm=[0,1,3,2]>(x) {_POOL}(t)", 1, False),
        ("1,3,8,4", f"t = {_TO_NCHW}(x) {_POOL}(t)", 3, False),
        ("1,3,3,3", "y = Sub(x, mean)", 3, False),
        ("3,3,3", f"u = Unsqueeze(x, zero) t = {_TO_NCHW}(u) {_POOL}(t)", 2, False),
    ],
)
def test_the_channels_go_where_the_model_has_them(shape, body, axis, is_guess, tmp_path):
    constants = {"mean": np.ones(3, np.float32), "zero": np.zeros(1, np.int64)}
    model = loaded(tmp_path, f"g (float[{shape}] x) => (y) {{ {body} }}", **constants)
    Image.new("RGB", (16, 8), (200, 100, 50)).save(tmp_path / "a.png")
    inputs = prepared(model, "a.png")
    (value,) = inputs.values()
    assert (np.moveaxis(value, axis, -1)[..., :3] == [200, 100, 50]).all()
    assert len(inputs.notes) == is_guess


@pytest.mark.parametrize(
    ("shape", "body", "words"),
    [("1,3,3,3", "y = Neg(x)", "NCHW.*NHWC"), ("1,64,8,3", f"{_POOL}(x)", "channels first")],
)
def test_a_layout_in_doubt_is_refused(shape, body, words, tmp_path):
    model = loaded(tmp_path, f"g (float[{shape}] x) => (y) {{ {body} }}")
    Image.new("RGB", (16, 8)).save(tmp_path / "a.png")
    with pytest.raises(IrlensError, match=words):
        prepared(model, "a.png")
