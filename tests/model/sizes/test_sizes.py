"""Another length or image size. The expected values are those of the same network built for it."""

import numpy as np
import onnx
import onnxruntime
import openvino as ov
import pytest

from irlens.model import IrlensError
from irlens.model.edit.resizing import parse_open_shape
from support.fixing import fix_model, verdicts
from support.formats.onnx_models import parse, random
from support.networks.examples import findings
from support.oracles.openvino import CORE, EXACT

TABLE, POSITIONS, MATRIX = random(50, 8), random(16, 8, seed=1), random(8, 8, seed=2)
SUFFIXES = pytest.mark.parametrize("suffix", [".onnx", ".xml"])


def ints(*numbers):
    return np.array(numbers, np.int64)


def attention(length, *, causal=False, is_folded=True, declared=None):
    """As PyTorch's exporters write a block, with every size folded into constants."""
    size = declared or length
    lookup = "" if is_folded else "positions = Gather(all_positions, range)"
    text = f"""g (int64[1,{size}] ids, int64[1,{size}] attention_mask) => (float[1,{size},8] y) {{
        words = Gather(table, ids) {lookup} x = Add(words, positions)
        kept = Cast<to=9>(attention_mask) row = GatherND(kept, picks) allowed = And(visible, row)
        bias = Where(allowed, zero, low) q = MatMul(x, matrix)
        [split] heads = Reshape(q, heads_shape) t = Transpose<perm=[0,2,1,3]>(heads)
        flat = Reshape(t, flat_shape) turned = Transpose<perm=[0,2,1]>(flat)
        k = Reshape(turned, keys_shape) raw = MatMul(t, k) masked = Add(raw, bias)
        p = Softmax(masked) v = MatMul(p, t) back = Transpose<perm=[0,2,1,3]>(v)
        [join] y = Reshape(back, joined_shape) }}"""
    order = np.arange(length)
    weights = {
        "table": TABLE,
        "matrix": MATRIX,
        "picks": np.stack([0 * order, order], -1).reshape(1, 1, 1, length, 2),
        "visible": np.tri(length, dtype=bool)[None, None]
        if causal
        else np.ones((1, 1, length, 1), bool),
        "zero": np.float32(0),
        "low": np.float32(-1e9),
        "heads_shape": ints(1, length, 2, 4),
        "flat_shape": ints(-1, length, 4),
        "keys_shape": ints(1, 2, 4, length),
        "joined_shape": ints(1, length, -1),
    }
    if is_folded:
        return parse(text, positions=POSITIONS[None, :length], **weights)
    return parse(text, all_positions=POSITIONS, range=order[None], **weights)


def detector(height, width, declared=None):
    """Two levels, a top-down resize to fixed sizes, and one folded grid for both levels."""
    sides = [(height // stride, width // stride) for stride in (2, 4)]
    cells = [np.stack(np.mgrid[:h, :w][::-1]).reshape(1, 2, -1) + 0.5 for h, w in sides]
    strides = [np.full(h * w, stride) for (h, w), stride in zip(sides, (2, 4))]
    text = f"""g (float[1,3,{declared or f"{height},{width}"}] x) => (float[1,2,?] y) {{
        a = Conv<strides=[2,2], pads=[1,1,1,1]>(x, first)
        b = Conv<strides=[2,2], pads=[1,1,1,1]>(a, second)
        up = Resize(b, , , sizes) c = Add(a, up)
        [fine] f = Reshape(c, fine_shape) g = Reshape(b, coarse_shape)
        both = Concat<axis=2>(f, g) moved = Add(both, grid) y = Mul(moved, strides) }}"""
    return parse(
        text,
        first=random(2, 3, 3, 3),
        second=random(2, 2, 3, 3),
        sizes=ints(1, 2, *sides[0]),
        fine_shape=ints(1, 2, sides[0][0] * sides[0][1]),
        coarse_shape=ints(1, 2, -1),
        grid=np.concatenate(cells, 2).astype(np.float32),
        strides=np.concatenate(strides)[None].astype(np.float32),
    )


def vision_transformer(height, width, embeddings):
    h, w = height // 4, width // 4
    text = f"""g (float[1,3,{height},{width}] x) => (float[1,8] summary, float[1,8,{h},{w}] map) {{
        patches = Conv<strides=[4,4]>(x, kernel) flat = Reshape(patches, flat_shape)
        rows = Transpose<perm=[0,2,1]>(flat) tokens = Concat<axis=1>(first, rows)
        placed = Add(tokens, embeddings) summary = ReduceMean<axes=[1], keepdims=0>(placed)
        rest = Slice(placed, one, count, one) turned = Transpose<perm=[0,2,1]>(rest)
        map = Reshape(turned, map_shape) }}"""
    shapes = {"flat_shape": ints(1, 8, h * w), "map_shape": ints(1, 8, h, w)}
    ends = {"one": ints(1), "count": ints(h * w + 1)}
    weights = {"kernel": random(8, 3, 4, 4), "first": random(1, 1, 8), "embeddings": embeddings}
    return parse(text, **shapes, **ends, **weights)


def stored(model, folder, suffix):
    onnx.save(model, path := folder / "model.onnx")
    if suffix == ".xml":
        ov.save_model(CORE.read_model(path), path := path.with_suffix(suffix), False)
    return path


def on_engine(model, *inputs):
    if getattr(model, "suffix", "") == ".xml":
        return CORE.compile_model(model, "CPU", EXACT)(list(inputs)).to_tuple()
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(source)
    return session.run(None, {each.name: x for each, x in zip(session.get_inputs(), inputs)})


def assert_same(out, reference, *inputs):
    for actual, expected in zip(
        on_engine(out, *inputs), on_engine(reference, *inputs), strict=True
    ):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def resized(path, *shapes, **options):
    out = path.with_stem("out")
    return out, fix_model(path, out, shapes=dict(map(parse_open_shape, shapes)), **options)


def tokens(length, rows=1):
    ids = np.random.default_rng(length).integers(0, 50, (rows, length))
    return ids, (np.arange(length) < length - 1 - np.arange(rows)[:, None]).astype(np.int64)


@SUFFIXES
@pytest.mark.parametrize("causal", [False, True])
def test_any_length_up_to_that_of_a_folded_table(suffix, causal, tmp_path):
    out, driver = resized(stored(attention(10, causal=causal), tmp_path, suffix), "ids=1,?")
    assert verdicts(driver) == ["verified"]
    assert "holds 10 positions" in driver.summary()
    for length in (2, 7, 10):
        assert_same(out, attention(length, causal=causal), *tokens(length))
    if suffix == ".xml":
        assert [str(each.partial_shape) for each in CORE.read_model(out).inputs] == [
            "[1,1..10]"
        ] * 2


@SUFFIXES
def test_a_table_that_is_still_whole_allows_longer_inputs(suffix, tmp_path):
    path = stored(attention(10, is_folded=False), tmp_path, suffix)
    out, driver = resized(path, "ids=1,?")
    assert (verdicts(driver), "holds 16 positions" in driver.summary()) == (["verified"], True)
    assert_same(out, attention(16, is_folded=False), *tokens(16))
    with pytest.raises(IrlensError, match="can be at most 16, found 17"):
        resized(path, "ids=1,17")


@SUFFIXES
def test_a_fixed_length_leaves_no_open_dim_and_does_not_touch_the_batch(suffix, tmp_path):
    out, driver = resized(stored(attention(10), tmp_path, suffix), "ids=1,6")
    assert (verdicts(driver), driver.fixes_json()) == (["verified"], [])
    assert not CORE.read_model(out).is_dynamic()
    assert_same(out, attention(6), *tokens(6))


@SUFFIXES
@pytest.mark.parametrize("shape", ["ids=?,10", "ids=?,?"])
def test_each_row_of_a_batch_gets_its_own_mask(suffix, shape, tmp_path):
    out, driver = resized(stored(attention(10), tmp_path, suffix), shape)
    assert set(verdicts(driver)) == {"verified"}
    length = 10 if shape.endswith("10") else 6
    ids, mask = tokens(length, rows=3)
    rows = [on_engine(attention(length), ids[[row]], mask[[row]])[0] for row in range(3)]
    np.testing.assert_allclose(on_engine(out, ids, mask)[0], np.concatenate(rows), atol=1e-4)


def test_a_length_in_a_divisor_is_caught_by_the_padded_run(tmp_path):
    text = """g (int64[1,10] ids, int64[1,10] attention_mask) => (float[1,8] y) {
        words = Gather(table, ids) kept = Cast<to=1>(attention_mask) column = Unsqueeze(kept, last)
        masked = Mul(words, column) y = ReduceMean<axes=[1], keepdims=0>(masked) }"""
    out, driver = resized(
        stored(parse(text, table=TABLE, last=ints(2)), tmp_path, ".onnx"), "ids=1,?"
    )
    assert (verdicts(driver), out.exists()) == (["failed"], False)


def test_without_a_mask_or_causality_nothing_is_called_verified(tmp_path):
    text = """g (float[1,10,8] x) => (float[1,10,8] y) {
        t = Reshape(x, split) p = Softmax<axis=1>(t) y = Reshape(p, join) }"""
    model = parse(text, split=ints(1, 10, 2, 4), join=ints(1, 10, 8))
    _, driver = resized(stored(model, tmp_path, ".onnx"), "x=1,?,8")
    assert verdicts(driver) == ["not-run"]
    assert "nothing to be compared with" in driver.summary()


@SUFFIXES
@pytest.mark.parametrize("shape", ["x=1,3,20,16", "x=1,3,?,?"])
def test_a_detector_with_its_sides_swapped(suffix, shape, tmp_path):
    out, driver = resized(stored(detector(16, 20), tmp_path, suffix), shape)
    assert (verdicts(driver), driver.refusal) == (["not-run"], None)
    for sides in [(20, 16), (32, 24)][: 1 + ("?" in shape)]:
        assert_same(out, detector(*sides), random(1, 3, *sides))


@SUFFIXES
def test_position_embeddings_are_interpolated_only_if_that_is_allowed(suffix, tmp_path):
    embeddings = random(1, 13, 8)
    path = stored(vision_transformer(12, 16, embeddings), tmp_path, suffix)
    assert "--unsafe" in resized(path, "x=1,3,24,20")[1].refusal
    out, driver = resized(path, "x=1,3,24,20", unsafe=True)
    assert "interpolated" in driver.summary()
    cubic = """g (float[1,8,3,4] x) => (float[1,8,6,5] y) { y = Resize<mode="cubic">(x, , , to) }"""
    grid = embeddings[:, 1:].transpose(0, 2, 1).reshape(1, 8, 3, 4)
    (grid,) = on_engine(parse(cubic, to=ints(1, 8, 6, 5)), grid)
    wanted = np.concatenate([embeddings[:, :1], grid.reshape(1, 8, 30).transpose(0, 2, 1)], 1)
    assert_same(out, vision_transformer(24, 20, wanted), random(1, 3, 24, 20))


@SUFFIXES
def test_a_length_behind_an_open_dim_is_found_and_fixed(suffix, tmp_path):
    path = stored(attention(10, declared="length"), tmp_path, suffix)
    (found,) = findings(path, select=["size-baked"])
    assert (found.severity, found.fix) == ("warning", "safe")
    driver = fix_model(path, out := path.with_stem("out"), select=["size-baked"])
    assert (verdicts(driver), findings(out, select=["shape"])) == (["verified"], [])
    assert_same(out, attention(7), *tokens(7))


@SUFFIXES
def test_a_grid_behind_open_sides_is_found_and_fixed(suffix, tmp_path):
    def head(h, w, declared=None):
        text = f"""g (float[1,3,{declared or f"{4 * h},{4 * w}"}] x) => (float[1,?,?,2] y) {{
            a = Conv<strides=[4,4]>(x, kernel) t = Transpose<perm=[0,2,3,1]>(a)
            y = Add(t, grid) }}"""
        grid = np.stack(np.mgrid[:h, :w][::-1], -1)[None].astype(np.float32)
        return parse(text, kernel=random(2, 3, 4, 4), grid=grid)

    path = stored(head(5, 6, "height,width"), tmp_path, suffix)
    assert [each.layer for each in findings(path, select=["size-baked"])] == ["grid"]
    fix_model(path, out := path.with_stem("out"), select=["size-baked"])
    assert_same(out, head(9, 7), random(1, 3, 36, 28))


def test_an_open_axis_that_the_weights_decide_is_no_fault(tmp_path):
    text = "g (float[1,c,h,w] x) => (float[1,4] y) { f = Reshape(x, flat) y = MatMul(f, matrix) }"
    model = parse(text, flat=ints(1, 48), matrix=random(48, 4))
    assert findings(stored(model, tmp_path, ".onnx"), select=["shape"]) == []


def test_a_target_inside_a_branch(tmp_path):
    def branching(length):
        body = f"""() => (float[1,{length},2,4] r) {{
            s = Constant<value_ints=[1,{length},2,4]>() v = Reshape(x, s) r = {{}}(v) }}"""
        text = f"""g (float[1,{length},8] x, bool flag) => (float[1,{length},8] y) {{
            h = If(flag) <then_branch = a {body.replace("{}", "Neg")},
                          else_branch = b {body.replace("{}", "Sin")}>
            y = Reshape(h, join) }}"""
        return parse(text, join=ints(1, length, 8))

    out, driver = resized(stored(branching(10), tmp_path, ".onnx"), "x=1,?,8")
    assert verdicts(driver) == ["verified"]
    for flag in (False, True):
        assert_same(out, branching(4), random(1, 4, 8), np.array(flag))


def test_windows_that_do_not_fit_are_refused_on_their_layer(tmp_path):
    text = "g (float[1,12,8] x) => (float[3,4,8] y) { [windows] y = Reshape(x, target) }"
    path = stored(parse(text, target=ints(3, 4, 8)), tmp_path, ".onnx")
    (obstacle,) = resized(path, "x=1,10,8")[1].obstacles
    assert (obstacle.layer, "splits an axis by 4" in obstacle.message) == ("windows", True)
    out, _ = resized(path, "x=1,20,8")
    assert on_engine(out, random(1, 20, 8))[0].shape == (5, 4, 8)


@pytest.mark.parametrize("text", ["x=1,a", "=1", "x=5..2", "x=0", "x="])
def test_a_bad_shape_is_refused(text):
    with pytest.raises(IrlensError, match="expected a shape such as"):
        parse_open_shape(text)
