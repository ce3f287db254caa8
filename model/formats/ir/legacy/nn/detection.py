"""Layers that turn a detector's raw outputs into boxes, and those that pool over boxes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from .....core.attributes import Floats, Ints
from .....core.graph import Value
from .....inference.builder import Builder
from .....ops.detection import yolo
from .....problems import Undecided
from ..base import LegacyLayer, assumed_shape, declared_shape, layer_type
from ..values import add_spelled, filled, floats, integers, reshaped, sliced

LOWEST_FLOAT = -3.4e38


def _rows(b: Builder, value: Value) -> Value:
    """The engine read these inputs as one row for each sample or box, whatever their rank."""
    value = floats(b, value)
    return reshaped(b, value, (0, -1)) if value.rank > 2 else value


@layer_type("DetectionOutput")
class DetectionOutput(LegacyLayer):
    num_classes: int
    nms_threshold: float
    keep_top_k: Ints = (-1,)
    top_k: int = -1
    background_label_id: int = 0
    confidence_threshold: float = LOWEST_FLOAT
    code_type: Literal["caffe.PriorBoxParameter.CORNER", "caffe.PriorBoxParameter.CENTER_SIZE"] = (
        "caffe.PriorBoxParameter.CORNER"
    )
    share_location: bool = True
    normalized: bool = True
    variance_encoded_in_target: bool = False
    clip: bool = False
    clip_before_nms: bool = False
    clip_after_nms: bool = False
    decrease_label_id: bool = False
    input_height: int = 1
    input_width: int = 1
    objectness_score: float = 0.0

    def lower(
        self,
        b: Builder,
        locations: Value,
        confidences: Value,
        priors: Value,
        refining_confidences: Value | None = None,
        refining_locations: Value | None = None,
    ) -> Value:
        layer = self.replace(clip_before_nms=self.clip or self.clip_before_nms)
        if min(self.keep_top_k, default=0) <= 0:
            # With no limit of its own, the layer fills the rows that its port has.
            batch = b.layer.inputs[0].declared.dims[0]
            layer = layer.replace(keep_top_k=[assumed_shape(b)[-2] // batch])
        inputs = [floats(b, v) if v is priors else _rows(b, v) for v in b.inputs]
        return add_spelled(b, "DetectionOutput", layer.spelled(), *inputs, opset=1)[0]


@layer_type("Proposal")
class Proposal(LegacyLayer):
    feat_stride: int
    base_size: int
    min_size: int
    pre_nms_topn: int
    post_nms_topn: int
    nms_thresh: float
    ratio: Floats = ()
    scale: Floats = ()
    framework: str = ""
    normalize: bool = False
    clip_before_nms: bool = True
    clip_after_nms: bool = False
    box_size_scale: float = 1.0
    box_coordinate_scale: float = 1.0

    def lower(self, b: Builder, scores: Value, deltas: Value, image_info: Value) -> Sequence[Value]:
        # The first sample's height, width and one or two scales serve for the whole batch.
        length = image_info.dims[-1 if image_info.rank < 2 else 1]
        if not isinstance(length, int):
            raise Undecided
        info = floats(b, image_info)
        if info.rank != 1:
            info = reshaped(b, info, (-1,))
        if info.dims != (min(length, 4),):
            info = sliced(b, info, {0: (0, min(length, 4))})
        inputs = (floats(b, scores), floats(b, deltas), info)
        opset = 4 if len(b.layer.outputs) > 1 else 1
        return add_spelled(b, "Proposal", self.spelled(), *inputs, opset=opset)


@layer_type("RegionYolo")
class RegionYolo(LegacyLayer):
    classes: int
    coords: int
    num: int
    do_softmax: bool = True
    mask: Ints = ()
    anchors: Floats = ()
    axis: int = 1
    end_axis: int | None = None

    def lower(self, b: Builder, data: Value) -> Value:
        if data.rank != 4:
            raise Undecided
        if problem := yolo.RegionYolo.parse(self.spelled()).misfit(data.dims[1]):
            raise problem
        # The first converters flattened the output without saying so.
        is_flat = len(declared_shape(b) or ()) == 2
        layer = self if self.end_axis is not None else self.replace(end_axis=3 if is_flat else 1)
        (result,) = add_spelled(b, "RegionYolo", layer.spelled(), floats(b, data))
        return reshaped(b, result, (0, -1)) if is_flat and not self.do_softmax else result


@layer_type("NonMaxSuppression")
class NonMaxSuppression(LegacyLayer):
    center_point_box: bool = False
    sort_result_descending: bool = True

    def lower(
        self,
        b: Builder,
        boxes: Value,
        scores: Value,
        max_per_class: Value | None = None,
        iou_threshold: Value | None = None,
        score_threshold: Value | None = None,
    ) -> Value:
        rows = assumed_shape(b)[0]
        limits = (
            integers(b, max_per_class) if max_per_class else b.constant(rows),
            floats(b, iou_threshold) if iou_threshold else b.constant(1, "f32"),
            floats(b, score_threshold) if score_threshold else b.constant(0, "f32"),
        )
        attributes = self.spelled() | {
            "box_encoding": "center" if self.center_point_box else "corner",
            "output_type": "i32",
        }
        inputs = (floats(b, boxes), floats(b, scores), *(reshaped(b, v, ()) for v in limits))
        selected = add_spelled(b, "NonMaxSuppression", attributes, *inputs)[0]
        # The output has a fixed size, and -1 in the rows that are left over.
        filler = filled(b, -1, (rows, 3), "i32")
        return sliced(b, b.op("Concat", selected, filler, axis=0), {0: (0, rows)})


@layer_type("ROIPooling")
class ROIPooling(LegacyLayer):
    pooled_h: int
    pooled_w: int
    spatial_scale: float
    method: Literal["max", "bilinear"] = "max"

    def lower(self, b: Builder, features: Value, boxes: Value) -> Value:
        attributes = self.spelled() | {"output_size": f"{self.pooled_h},{self.pooled_w}"}
        return add_spelled(b, "ROIPooling", attributes, floats(b, features), _rows(b, boxes))[0]


@layer_type("PSROIPooling")
class PSROIPooling(LegacyLayer):
    output_dim: int
    group_size: int
    spatial_scale: float
    mode: Literal["average", "bilinear", "bilinear_deformable"] = "average"
    spatial_bins_x: int = 1
    spatial_bins_y: int = 1
    part_size: int = 1
    trans_std: float = 1.0

    def lower(
        self, b: Builder, features: Value, boxes: Value, offsets: Value | None = None
    ) -> Value:
        op = "DeformablePSROIPooling" if self.mode == "bilinear_deformable" else "PSROIPooling"
        inputs = [floats(b, features), _rows(b, boxes), *([floats(b, offsets)] if offsets else [])]
        return add_spelled(b, op, self.spelled(), *inputs)[0]
