"""ArgMax, and the layers of the SSD, Faster R-CNN, YOLO and DeepLab forks."""

from __future__ import annotations

from typing import Literal

from ....core.attributes import Floats
from ....core.dims import UNKNOWN
from ....core.graph import Value
from ....inference.builder import Builder
from ....ops.checks import expect_positive, expect_rank
from ....problems import Undecided
from ...ir.legacy.base import LegacyLayer
from ...ir.legacy.nn import detection, priors, resizing
from ...ir.legacy.tensor import reduction
from ...ir.legacy.values import add_spelled, sizes_of
from ...ir.legacy.window import spatial_sizes
from .base import caffe_type, flattened_from, require_known_attributes


@caffe_type("ArgMax")
class ArgMax(reduction.ArgMax):
    top_k: int = 1


@caffe_type("PriorBox", block="prior_box")
class PriorBox(LegacyLayer):
    min_size: Floats = ()
    max_size: Floats = ()
    aspect_ratio: Floats = ()
    width: Floats = ()
    height: Floats = ()
    variance: Floats = ()
    flip: bool = True
    clip: bool = False
    offset: float = 0.5
    step: float = 0
    step_h: float = 0
    step_w: float = 0
    img_size: int = 0
    img_h: int = 0
    img_w: int = 0

    def lower(self, b: Builder, features: Value, image: Value) -> Value:
        require_known_attributes(b, self)
        attributes = self.replace(step=self.step or self.step_h).spelled()
        if self.width:
            return priors.PriorBoxClustered.parse(attributes).lower(b, features, image)
        if self.step_h != self.step_w or not self.min_size:
            raise Undecided
        expect_rank(image.info, 4, "an image", 1)
        stated = (self.img_h or self.img_size, self.img_w or self.img_size)
        size = b.constant(stated) if all(stated) else sizes_of(b, image, (2, 3))
        return priors.PriorBox.parse(attributes).boxes(b, features, size)


@caffe_type("DetectionOutput", block="detection_output")
class DetectionOutput(LegacyLayer):
    num_classes: int
    share_location: bool = True
    background_label_id: int = 0
    nms_threshold: float = 0.3
    top_k: int = -1
    code_type: Literal["CORNER", "CENTER_SIZE", "CORNER_SIZE"] = "CORNER"
    variance_encoded_in_target: bool = False
    keep_top_k: int = -1
    confidence_threshold: float = detection.LOWEST_FLOAT
    objectness_score: float = 0
    spellings = {"nms_threshold": "nms_param.nms_threshold", "top_k": "nms_param.top_k"}

    def lower(
        self, b: Builder, locations: Value, confidences: Value, boxes: Value, *more: Value
    ) -> Value:
        if self.code_type == "CORNER_SIZE":
            raise Undecided
        attributes = {name.removeprefix("nms_param."): v for name, v in self.spelled().items()}
        attributes |= {"code_type": f"caffe.PriorBoxParameter.{self.code_type}", "normalized": "1"}
        # A single further bottom is the image, for drawing on; two are RefineDet's.
        flat = (locations, confidences, *(more if len(more) == 2 else ()))
        rows = [flattened_from(b, value, 1) for value in flat]
        inputs = (*rows[:2], boxes, *rows[2:])
        return add_spelled(b, "DetectionOutput", attributes, *inputs, opset=1)[0]


@caffe_type("Proposal")
class Proposal(detection.Proposal):
    feat_stride: int = 16
    base_size: int = 16
    min_size: int = 16
    pre_nms_topn: int = 6000
    post_nms_topn: int = 300
    nms_thresh: float = 0.7
    ratio: Floats = (0.5, 1, 2)
    scale: Floats = (8, 16, 32)


def _boxes(b: Builder, boxes: Value) -> Value:
    """Boxes mostly come from a Python layer, which tells nothing of their shape."""
    if boxes.info.shape is None:
        return boxes._replace(info=boxes.info.with_shape((UNKNOWN, 5)))
    return boxes


@caffe_type("ROIPooling", block="roi_pooling")
class ROIPooling(detection.ROIPooling):
    spatial_scale: float = 1

    def lower(self, b: Builder, features: Value, boxes: Value) -> Value:
        return super().lower(b, features, _boxes(b, boxes))


@caffe_type("PSROIPooling", block="psroi_pooling")
class PSROIPooling(detection.PSROIPooling):
    def lower(
        self, b: Builder, features: Value, boxes: Value, offsets: Value | None = None
    ) -> Value:
        return super().lower(b, features, _boxes(b, boxes), offsets)


@caffe_type("Upsample")
class Upsample(LegacyLayer):
    """Only as YOLO ports have it. SegNet's layer of this name undoes a pooling."""

    def lower(self, b: Builder, data: Value, *more: Value) -> Value:
        if more or b.layer.attributes.keys() != {"scale"}:
            raise Undecided
        return resizing.Upsampling.parse(b.layer.attributes).lower(b, data)


@caffe_type("Interp")
class Interp(LegacyLayer):
    height: int = 0
    width: int = 0
    zoom_factor: int = 1
    shrink_factor: int = 1
    pad_beg: int = 0
    pad_end: int = 0

    def lower(self, b: Builder, data: Value, like: Value | None = None) -> Value:
        require_known_attributes(b, self)
        expect_rank(data.info, 4, "an image", 0)
        expect_positive(self.zoom_factor, "zoom_factor")
        expect_positive(self.shrink_factor, "shrink_factor")
        sizes = spatial_sizes(data)
        if sizes is None:
            raise Undecided
        # The factors scale the gaps between the pixels.
        gaps = ((size + self.pad_beg + self.pad_end - 1) // self.shrink_factor for size in sizes)
        height, width = (count * self.zoom_factor + 1 for count in gaps)
        return resizing.Interp(
            height=self.height or height,
            width=self.width or width,
            pad_beg=self.pad_beg,
            pad_end=self.pad_end,
        ).lower(b, data, like)
