"""Intel's GPU plugin: today, and with the dynamic batching of 2018 to 2021."""

from __future__ import annotations

from dataclasses import replace

from ..config.releases import Release
from .profile import (
    LEGACY,
    NOT_LEGACY,
    Profile,
    Restriction,
    inputs,
    moving_the_batch,
    ops,
    rank_above,
    types,
)

PROFILE = Profile(
    computes_in_f16=True,
    layers=(
        # The table also lists FakeQuantize and NonMaxSuppression, which the plugin's source has.
        Restriction(
            types(
                """Fill GatherTree Memory PowerFile Range RNN ScatterUpdate SpaceToDepth
                SpatialTransformer TensorIterator"""
            ),
            "the GPU plugin is reported not to support this layer type, by a table that is out of "
            "date in places. If loading fails, use HETERO:GPU,CPU.",
            "openvinotoolkit/openvino 2021.4, Supported_Devices.md",
            is_confirmed=False,
            formats=LEGACY,
        ),
    ),
    shapes=(
        Restriction(
            inputs(lambda shape: shape is None),
            "the GPU plugin takes open dims, but not an open rank. Give the input a shape.",
            "OpenVINO documentation, GPU Device, dynamic shapes",
        ),
        Restriction(
            rank_above(6),
            "it gives {shape}, and the GPU plugin before 2023.0 takes at most 6 dims. Merge "
            "axes that stay together.",
            "openvinotoolkit/openvino 2021.4, cldnn_common_utils.h; issue 16405",
            until=Release(2022, 3),
        ),
        Restriction(
            rank_above(8),
            "it gives {shape}, and the GPU plugin takes at most 8 dims. Merge axes that stay "
            "together.",
            "openvinotoolkit/openvino, issue 16405 and pull request 16810, of April 2023",
        ),
    ),
)

_SOURCE = "opencv/dldt, CanProcessDynBatch in cldnn_engine, tags 2018_R3 to 2021.4"
_REFUSAL = "the GPU plugin of {release} refuses dynamic batching for a network with"
_ADVICE = "Remove it, or reshape the network to a fixed batch."
_TYPE = f"{_REFUSAL} this layer type. {_ADVICE}"
_MOVED = f"{_REFUSAL} a Reshape that changes the first dim, here to give {{shape}}. {_ADVICE}"
_DETECTION = "ROIPooling PSROIPooling PriorBox DetectionOutput Proposal"

LEGACY_PROFILE = replace(
    PROFILE,
    computes_in_f16=False,
    default_release=Release(2019, 3),
    examined_until=Release(2021, 4),
    batching=(
        Restriction(
            types(f"Flatten Permute SimplerNMS {_DETECTION}"), _TYPE, _SOURCE, formats=LEGACY
        ),
        Restriction(types("Reshape"), _TYPE, _SOURCE, formats=LEGACY, until=Release(2020, 1)),
        Restriction(moving_the_batch(types("Reshape")), _MOVED, _SOURCE, formats=LEGACY),
        Restriction(
            lambda work, _: not work.layer.lowered.is_known,
            f"{_REFUSAL} a custom layer. {_ADVICE}",
            _SOURCE,
            formats=LEGACY,
        ),
        Restriction(ops(f"Transpose {_DETECTION}"), _TYPE, _SOURCE, formats=NOT_LEGACY),
        Restriction(ops("Reshape"), _TYPE, _SOURCE, formats=NOT_LEGACY, until=Release(2020, 1)),
        Restriction(moving_the_batch(ops("Reshape")), _MOVED, _SOURCE, formats=NOT_LEGACY),
        Restriction(
            ops("Squeeze Unsqueeze NonMaxSuppression"),
            _TYPE,
            _SOURCE,
            formats=NOT_LEGACY,
            since=Release(2021, 3),
        ),
    ),
)
