"""The probes of each op. The first of an op is the plain one, which the others vary."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .probes import (
    FLOATS,
    NUMBERS,
    RANKS,
    SHAPE,
    Input,
    Probe,
    shape_of_rank,
    with_no_elements,
    with_open_dims,
    with_types,
    with_varying_operands,
)

X = Input(SHAPE)
ANY_TYPE = (*NUMBERS, "boolean")
SOME_TYPES = ("bf16", "f64", "i32", "i64")
WINDOW = {"strides": [1, 1], "pads_begin": [0, 0], "pads_end": [0, 0], "dilations": [1, 1]}
Operands = Callable[[Sequence[int]], Sequence[Any]]


def all_probes() -> Iterator[Probe]:
    for family in (_boundary, _arithmetic, _movement, _layers, _sequences, _detection, _others):
        yield from family()


def _weights(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(1, 3, shape)


def _indices(*shape: int) -> Input:
    return Input(shape, "i64")


def _sweep(probe: Probe, types: Sequence[str] = (), opens: bool = False) -> Iterator[Probe]:
    yield probe
    yield from with_types(probe, types)
    yield from with_varying_operands(probe)
    if opens:
        yield from with_open_dims(probe)


def _once(op: str, *operands: Any, opset: int = 16, **attributes: Any) -> Iterator[Probe]:
    return _sweep(Probe(op, operands, attributes, opset))


def _any_rank(
    op: str,
    operands: Operands,
    types: Sequence[str] = NUMBERS,
    opens: bool = True,
    dtype: str = "f32",
    **attributes: Any,
) -> Iterator[Probe]:
    plain = Probe(op, operands(SHAPE), attributes, dtype=dtype)
    yield from _sweep(plain, [each for each in types if each != dtype], opens)
    for rank in RANKS:
        yield plain.varied(f"rank={rank}", operands=operands(shape_of_rank(rank)))


def _unary(shape: Sequence[int]) -> list[Input]:
    return [Input(shape)]


def _binary(shape: Sequence[int]) -> list[Input]:
    return [Input(shape), Input(shape)]


def _and(*constants: Any) -> Operands:
    return lambda shape: [Input(shape), *constants]


def _boundary() -> Iterator[Probe]:
    narrow = ("i4", "u4", "u2", "u1", "nf4", "f4e2m1", "f8e4m3", "f8e5m2", "f8e8m0", "string")
    yield from _any_rank("Parameter", _unary, (*ANY_TYPE, *narrow), False)
    yield from _any_rank("Result", _unary, (), False)
    yield from _any_rank("Convert", _unary, (), destination_type="f16")
    for target in ("f4e2m1", "f8e4m3", "f8e5m2", "f8e8m0"):
        yield Probe("Convert", [X]).setting(destination_type=target)
    types = ("f32", *ANY_TYPE, "i4", "u4")
    for source in types:
        for target in (each for each in types if each != source):
            condition = f"type={source}&destination_type={target}"
            yield Probe("Convert", [X], {"destination_type": target}, 16, source, None, condition)


def _arithmetic() -> Iterator[Probe]:
    for op in ("Abs", "Negative", "Sign", "Relu", "Floor", "Ceiling", "Sqrt"):
        yield from _any_rank(op, _unary)
    for op in ("Exp", "Log", "Erf", "Tanh", "Sigmoid", "Sin", "Cos"):
        yield from _any_rank(op, _unary, SOME_TYPES)
    for op in ("Swish", "HSwish", "SoftPlus"):
        yield from _any_rank(op, _unary, FLOATS)
    rare = """Acos Acosh Asin Asinh Atan Atanh Cosh Sinh HSigmoid Mish SoftSign IsNaN IsInf
        IsFinite"""
    for op in rare.split():
        yield from _sweep(Probe(op, [X]), ("bf16", "f64"))
    yield from _sweep(Probe("Tan", [Input((3, 4, 5))]), FLOATS)
    yield Probe("Tan", [X], condition="batch=1&rank=4")
    yield Probe("Swish", [X, Input(())], condition="varying=1")
    yield from _any_rank("Gelu", _unary, FLOATS, approximation_mode="ERF")
    yield from _any_rank("Clamp", _unary, min=0.0, max=6.0)
    yield from _any_rank("Round", _unary, SOME_TYPES, mode="half_to_even")
    yield from _any_rank("PRelu", _and([0.1]), SOME_TYPES)
    yield from _sweep(Probe("Elu", [X], {"alpha": 1.0}), FLOATS)
    yield from _sweep(Probe("Selu", [X, [1.6], [1.05]]), FLOATS)
    yield from _sweep(Probe("HardSigmoid", [X, 0.2, 0.5]), FLOATS)
    binary = """Add Subtract Multiply Divide Power Maximum Minimum Mod FloorMod SquaredDifference
        Less LessEqual Greater GreaterEqual"""
    for op in binary.split():
        yield from _any_rank(op, _binary)
    for op in ("Equal", "NotEqual"):
        yield from _any_rank(op, _binary, ANY_TYPE)
    for op in ("LogicalAnd", "LogicalOr", "LogicalXor"):
        yield from _any_rank(op, _binary, (), dtype="boolean")
    yield from _any_rank("LogicalNot", _unary, (), dtype="boolean")
    for op in ("And", "Or", "Xor", "LeftShift", "RightShift", "Not"):
        types = NUMBERS[3:] if "Shift" in op else ANY_TYPE[3:]
        yield from _any_rank(
            f"Bitwise{op}", _unary if op == "Not" else _binary, types, False, "i32"
        )
    yield from _any_rank("Select", lambda s: [Input(s, "boolean"), *_binary(s)], ANY_TYPE)
    for op in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2"):
        yield from _any_rank(f"Reduce{op}", _and([-1]), keep_dims=True)
        yield Probe(f"Reduce{op}", [Input((2, 0, 4)), [-1]], {"keep_dims": True}, condition="empty")
    for op in ("ReduceLogicalAnd", "ReduceLogicalOr"):
        yield from _any_rank(op, _and([-1]), (), False, "boolean", keep_dims=True)
    yield from _any_rank("CumSum", _and(1))
    yield from _any_rank("MatMul", lambda s: [Input(s), _weights(s[-1], 16)])
    for op, operands in (("MatMul", [X, _weights(8, 16)]), ("Add", [X, X]), ("Relu", [X])):
        yield with_no_elements(Probe(op, operands))
    product = Probe("Einsum", [Input((4, 6)), Input((6, 8))], {"equation": "ij,jk->ik"})
    yield from (product, product.varied("inputs=2&type=bf16", dtype="bf16"))
    yield from _once("Inverse", Input((4, 4)))
    top = {"axis": -1, "mode": "max", "sort": "value", "index_element_type": "i32"}
    yield from _any_rank("TopK", _and(2), **top)


def _movement() -> Iterator[Probe]:
    def moving(op: str, operands: Operands, **attributes: Any) -> Iterator[Probe]:
        return _any_rank(op, operands, ANY_TYPE, **attributes)

    def like(shape: Sequence[int]) -> list[Input]:
        return [Input(shape), _indices(*shape), Input(shape)]

    yield from moving("Reshape", _and([0, -1]), special_zero=True)
    yield from moving("Transpose", lambda s: [Input(s), list(range(len(s)))[::-1]])
    yield from _any_rank("Unsqueeze", _and([1]), ())
    yield from _sweep(Probe("Squeeze", [Input((2, 1, 6, 8)), [1]]), opens=True)
    yield from _once("Identity", X)
    yield from moving("Concat", _binary, axis=1)
    yield from moving("Split", lambda s: [Input(s), 1 if s == SHAPE else 0], num_splits=2)
    yield from moving("VariadicSplit", _and(1, [1, -1]))
    yield from moving("Slice", _and([1], [3], [1], [1]))
    masks = {"begin_mask": [1, 0], "end_mask": [1, 0]}
    yield from moving("StridedSlice", _and([0, 1], [0, 3], [1, 1]), **masks)
    yield from moving("Tile", lambda s: [Input(s), [1] * (len(s) - 1) + [2]])
    yield from moving("Broadcast", lambda s: [Input((*s[:-1], 1)), list(s)], opens=False)
    yield from moving("Gather", lambda s: [Input(s), _indices(2), 1])
    yield from moving("GatherElements", lambda s: like(s)[:2], axis=1)
    yield from moving("GatherND", lambda s: [Input(s), _indices(2, 2)])
    yield from moving("ScatterUpdate", lambda s: [Input(s), _indices(s[1]), Input(s), 1])
    yield from moving("ScatterElementsUpdate", lambda s: [*like(s), 1])
    yield from moving("ScatterNDUpdate", lambda s: [Input(s), _indices(s[0], 1), Input(s)])
    for reduction in ("sum", "prod", "min", "max", "mean"):
        yield Probe("ScatterElementsUpdate", [*like(SHAPE), 1]).setting(reduction=reduction)
    for reduction in ("sum", "sub", "prod", "min", "max"):
        yield Probe("ScatterNDUpdate", [X, _indices(1, 1), X]).setting(reduction=reduction)

    def padded(shape: Sequence[int]) -> list[Any]:
        pads = [0] * (len(shape) - 2) + [1, 1]
        return [Input(shape), pads, pads, 0.0]

    yield from moving("Pad", padded, pad_mode="constant")
    for mode in ("edge", "reflect", "symmetric"):
        yield Probe("Pad", padded(SHAPE)[:3]).setting(pad_mode=mode)
    yield from _any_rank("Roll", _and([1], [1]), SOME_TYPES, False)
    yield from _sweep(Probe("Reverse", [X, [1]], {"mode": "index"}, 1), SOME_TYPES)
    axes = {"batch_axis": 0, "seq_axis": 1}
    yield from _sweep(Probe("ReverseSequence", [Input((2, 4)), _indices(2)], axes), SOME_TYPES)
    yield from _once("SliceScatter", X, Input((1, 2, 6, 8)), [1], [3], [1], [1])
    for op in ("DepthToSpace", "SpaceToDepth"):
        yield from _sweep(Probe(op, [X], {"mode": "blocks_first", "block_size": 2}), SOME_TYPES)
    yield from _once("SpaceToBatch", X, [1, 1, 2, 2], [0] * 4, [0] * 4)
    yield from _once("BatchToSpace", Input((4, 4, 6, 8)), [1, 1, 2, 2], [0] * 4, [0] * 4)
    yield from _once("ShuffleChannels", X, axis=1, group=2)
    patches = {"sizes": [2, 2], "strides": [2, 2], "rates": [1, 1], "auto_pad": "valid"}
    yield from _once("ExtractImagePatches", X, **patches)
    yield from _once("Col2Im", Input((1, 4, 9)), [4, 4], [2, 2], **WINDOW)
    yield from _once("OneHot", _indices(6), 8, 1.0, 0.0, axis=-1)


def _layers() -> Iterator[Probe]:
    volume = Input((1, 4, 4, 6, 8))
    window_3d = {name: [*values, values[0]] for name, values in WINDOW.items()}
    for op, kernel in (
        ("Convolution", (8, 4, 3, 3)),
        ("GroupConvolution", (4, 1, 1, 3, 3)),
        ("ConvolutionBackpropData", (4, 8, 3, 3)),
        ("GroupConvolutionBackpropData", (4, 1, 1, 3, 3)),
    ):
        plain = Probe(op, [X, _weights(*kernel)], WINDOW)
        yield from _sweep(plain, SOME_TYPES, opens=True)
        yield plain.setting("dilated", dilations=[2, 2])
        solid = plain.varied(
            "rank=5", operands=[volume, _weights(*kernel, 3)], attributes=window_3d
        )
        yield solid
        yield solid.with_operand("rank=5&varying=1", 1, Input((*kernel, 3)))
    for op, extra in (("MaxPool", {}), ("AvgPool", {"exclude-pad": True})):
        plain = Probe(op, [X], {**WINDOW, "kernel": [2, 2], **extra}, outputs=1)
        yield from _sweep(plain, (*SOME_TYPES, "i8", "u8"), opens=True)
        yield plain.setting("dilated", dilations=[2, 2])
        yield replace(plain, operands=[volume]).setting("rank=5", **window_3d, kernel=[2] * 3)
    yield Probe("MaxPool", [X], {**WINDOW, "kernel": [2, 2]}, condition="used=1")
    for op in ("AdaptiveAvgPool", "AdaptiveMaxPool"):
        yield from _once(op, X, [3, 4])
    deformed = [X, Input((1, 8, 5, 7)), _weights(4, 4, 2, 2), Input((1, 4, 5, 7))]
    groups = {**WINDOW, "group": 1, "deformable_group": 1}
    yield from _once("DeformableConvolution", *deformed, **groups)
    yield Probe("DeformableConvolution", deformed[:3], groups, condition="inputs=3")
    for op in ("Softmax", "LogSoftmax"):
        yield from _any_rank(op, _unary, FLOATS, axis=3)
        yield with_no_elements(Probe(op, [X], {"axis": 3}))
        yield Probe(op, [X]).setting("batch=1&rank=4&negative-axis", axis=-1)
    mvn = {"normalize_variance": True, "eps": 1e-5, "eps_mode": "inside_sqrt"}
    yield from _any_rank("MVN", _and([-1]), FLOATS, **mvn)
    yield from _any_rank("NormalizeL2", _and([1]), FLOATS, eps=1e-5, eps_mode="add")
    channels = _weights(4)
    yield from _once("BatchNormInference", X, *[channels] * 4, epsilon=1e-5)
    yield from _once("GroupNormalization", X, channels, channels, num_groups=2, epsilon=1e-5)
    yield from _once("LRN", X, [1], alpha=1e-4, beta=0.75, bias=1.0, size=3)
    yield from _once("GRN", X, bias=1e-4, opset=1)
    attention = Probe("ScaledDotProductAttention", [X, X, X], {"causal": False})
    yield from _sweep(attention, FLOATS, opens=True)
    yield attention.setting(causal=True)
    limits = [np.full((1, 1, 1, 1), limit) for limit in (0.0, 6.0, 0.0, 6.0)]
    yield from _sweep(Probe("FakeQuantize", [X, *limits], {"levels": 256}), opens=True)
    yield Probe("FakeQuantize", [X, *limits]).setting(levels=65536)
    yield from _once("FakeConvert", X, 2.0, destination_type="f8e4m3")
    sizes = {"mode": "nearest", "shape_calculation_mode": "sizes"}
    resize = Probe("Interpolate", [X, [12, 16], [2, 3]], sizes)
    yield from _sweep(resize, SOME_TYPES, opens=True)
    for mode in ("linear", "linear_onnx", "cubic", "bilinear_pillow", "bicubic_pillow"):
        yield resize.setting(mode=mode)
    yield resize.setting(antialias=True)
    sampling = Probe("GridSample", [X, Input((1, 3, 3, 2))])
    yield from _sweep(sampling, ("bf16", "f64"))
    yield from (sampling.setting(mode=mode) for mode in ("nearest", "bicubic"))


def _sequences() -> Iterator[Probe]:
    for kind, gates, states in (("RNN", 1, 1), ("GRU", 3, 1), ("LSTM", 4, 2)):
        shapes = [(gates * 16, 8), (gates * 16, 16), (gates * 16,)]
        names = {"RNN": ["tanh"], "GRU": ["sigmoid", "tanh"], "LSTM": ["sigmoid", "tanh", "tanh"]}
        cell = {"hidden_size": 16, "activations": names[kind]}
        weights = [_weights(*shape) for shape in shapes]
        operands = [Input((1, 8)), *[Input((1, 16))] * states, *weights]
        yield from _sweep(Probe(f"{kind}Cell", operands, cell, dtype="f16"), ["f32"])
        for direction, count in (("forward", 1), ("reverse", 1), ("bidirectional", 2)):
            operands = [Input((1, 3, 8)), *[Input((1, count, 16))] * states, [3]]
            operands += [_weights(count, *shape) for shape in shapes]
            probe = Probe(f"{kind}Sequence", operands, {**cell, "direction": direction})
            if direction != "forward":
                yield probe.setting(direction=direction)
            elif kind == "LSTM":
                # It crashes when only R is an input, but takes the usual case: all weights are.
                yield from (each for each in _sweep(probe) if each.condition != "varying=5")
            else:
                yield from _sweep(probe)
    logits, lengths = Input((1, 6, 8)), Input((1,), "i32")
    yield from _once("CTCGreedyDecoder", Input((6, 1, 8)), Input((6, 1)), ctc_merge_repeated=True)
    yield from _once("CTCGreedyDecoderSeqLen", logits, lengths)
    yield from _once("CTCLoss", logits, lengths, Input((1, 6), "i32"), lengths)
    beams = Input((4, 1, 2), "i32")
    yield from _once("GatherTree", beams, beams, lengths, np.int32(1))
    for op in ("DFT", "IDFT", "IRDFT"):
        yield from _once(op, Input((1, 8, 2)), [1])
    yield from _once("RDFT", Input((1, 8)), [1])
    yield from _once("STFT", Input((1, 64)), _weights(16), 16, 8, transpose_frames=False)
    frames = Input((1, 9, 7, 2))
    yield from _once("ISTFT", frames, _weights(16), 16, 8, center=False, normalized=False)


def _detection() -> Iterator[Probe]:
    boxes, scores, rois = Input((1, 10, 4)), Input((1, 2, 10)), Input((2, 4))
    yield from _once("NonMaxSuppression", boxes, scores, 5, 0.5, 0.1)
    yield from _once("MatrixNms", boxes, scores)
    yield from _once("MulticlassNms", boxes, scores)
    yield from _once("NMSRotated", Input((1, 10, 5)), scores, 5, 0.5, 0.1)
    pooled = {"pooled_h": 2, "pooled_w": 2, "sampling_ratio": 2, "spatial_scale": 1.0}
    align = Probe("ROIAlign", [X, rois, _indices(2)], {**pooled, "mode": "avg"})
    yield from (align, align.setting(mode="max"))
    boxed = Input((2, 5))
    yield from _once("ROIAlignRotated", X, boxed, _indices(2), **pooled, clockwise_mode=True)
    yield from _once("ROIPooling", X, boxed, output_size=[2, 2], spatial_scale=1.0, method="max")
    groups = {"output_dim": 1, "group_size": 2, "spatial_scale": 1.0}
    yield from _once("PSROIPooling", X, boxed, **groups, mode="average")
    yield from _once("DeformablePSROIPooling", X, boxed, Input((2, 2, 2, 2)), **groups, part_size=2)
    yield Probe("DeformablePSROIPooling", [X, boxed], groups, condition="inputs=2")
    yield from _once("ReorgYolo", X, stride=[2, 2])
    yolo = {"coords": 4, "classes": 1, "num": 3, "do_softmax": False, "mask": [0, 1, 2]}
    yield from _once("RegionYolo", Input((1, 18, 4, 4)), **yolo, axis=1, end_axis=3)
    ssd = {"keep_top_k": [5], "top_k": 10, "nms_threshold": 0.5, "normalized": True}
    ssd["code_type"] = "caffe.PriorBoxParameter.CENTER_SIZE"
    detection = Probe("DetectionOutput", [Input((1, 40)), Input((1, 20)), _weights(1, 2, 40)], ssd)
    yield from (*_sweep(detection), detection.setting(code_type="caffe.PriorBoxParameter.CORNER"))
    anchors = {"base_size": 16, "feat_stride": 16, "min_size": 8, "ratio": [1.0], "scale": [2.0]}
    counts = {"pre_nms_topn": 20, "post_nms_topn": 5, "nms_thresh": 0.6}
    yield from _once("Proposal", Input((1, 2, 6, 8)), X, Input((3,)), **anchors, **counts)
    limits = {"min_size": 1.0, "nms_threshold": 0.5, "pre_nms_count": 20, "post_nms_count": 5}
    maps = Input((1, 3)), Input((6, 8, 1, 4)), X, Input((1, 1, 6, 8))
    yield from _once("GenerateProposals", *maps, **limits)
    maps = Input((3,)), Input((48, 4)), Input((4, 6, 8)), Input((1, 6, 8))
    yield from _once("ExperimentalDetectronGenerateProposalsSingleImage", *maps, **limits)
    yield from _once("ExperimentalDetectronTopKROIs", rois, Input((2,)), max_rois=1)
    levels = {"output_size": 2, "sampling_ratio": 2, "pyramid_scales": [4], "aligned": False}
    yield from _once("ExperimentalDetectronROIFeatureExtractor", rois, X, **levels)


def _others() -> Iterator[Probe]:
    vector, table = Input((8,)), _weights(10, 4)
    yield from _once("Unique", vector)
    yield from _any_rank("NonZero", _unary, ("i32", "i64", "boolean"))
    yield from _once("SearchSorted", vector, Input((4,)))
    yield from _once("Bucketize", vector, [1.0, 2.0], output_type="i32")
    draws = {"convert_type": "i32", "with_replacement": True, "log_probs": False}
    yield from _once("Multinomial", Input((1, 8)), [2], **draws)
    yield from _once("RandomUniform", [2, 4], 0.0, 1.0, output_type="f32", op_seed=1)
    yield from _once("Range", 0.0, 8.0, 1.0, output_type="f32")
    yield from _once("Eye", 4, 4, 0, output_type="f32")
    yield from _once("SegmentMax", vector, _indices(8), 2, fill_mode="ZERO")
    for op in ("EmbeddingBagOffsetsSum", "EmbeddingBagOffsets"):
        yield from _once(op, table, _indices(6), [0, 2], 0)
    for op in ("EmbeddingBagPackedSum", "EmbeddingBagPacked"):
        yield from _once(op, table, _indices(2, 3))
    yield from _once("EmbeddingSegmentsSum", table, _indices(4), [0, 0, 1, 1], 2)
    for op in ("NV12toRGB", "NV12toBGR", "I420toRGB", "I420toBGR"):
        yield from _once(op, Input((1, 12, 8, 1)))
    yield from _once("StringTensorUnpack", Input((2,), "string"))
    ends = Input((2,), "i32")
    yield from _once("StringTensorPack", ends, ends, Input((8,), "u8"))
