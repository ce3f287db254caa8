"""The NPU of Core Ultra processors, as its compiler answered. Nothing was run on one."""

from __future__ import annotations

from ....model.core.dims import format_shape, unnamed
from ....model.formats.ir.format import MODERN_IR
from ....model.ops.data.boundary import Result
from ...config.releases import Release
from ..profile import NOT_LEGACY, Profile, Restriction, Test, inputs, is_open, ops
from ..work import Work
from .layers import describe_refusal, fix_refusal
from .open_dims import is_unbounded, open_dims, open_operand
from .table import MAX_PROBED_RANK, verdicts_on
from .weights import describe_weights, describe_zero_point

_RELEASE = Release(2026, 5)
_MEASURED = "compiled for NPU 4000 with openvino 2026.5.1, without a device; see measurements/npu"
_COMPILER = f"the NPU compiler of {_RELEASE}"
_FIX_SHAPE = "`irlens fix --device npu --shape NAME=DIMS`"

_is_open_input, _is_unbounded_input = inputs(is_open), inputs(is_unbounded)
_is_open_state = ops("ReadValue", lambda node: is_open(node.outputs[0].info.shape))
_has_open_loop = ops(
    "Loop", lambda node: any(v.info.shape and is_unbounded(v.info.shape) for v in node.outputs)
)


def _is_decoder_input(work: Work, release: Release | None) -> bool:
    if not _is_open_input(work, release):
        return False
    dims = open_dims(work)
    return dims.is_decoder and dims.first_open_input == work.layer.position


def _describe_unbounded_input(work: Work, release: Release | None) -> str:
    if not _is_unbounded_input(work, release):
        return ""
    dims = open_dims(work)
    if dims.is_decoder or dims.is_batch_split:
        return ""
    return f"{_static_advice(work)} Bounds such as 1..512 are not enough for most layers."


def _static_advice(work: Work) -> str:
    advice = f"Give the inputs fixed dims with {_FIX_SHAPE}"
    if open_dims(work).is_only_batch:
        return f"{advice}, or keep the batch open and give each input a layout that starts with N."
    return f"{advice}."


def _refused_dims(is_certain: bool) -> Test:
    def describe(work: Work, _: Release | None) -> str:
        dims, layer = open_dims(work), work.layer
        if layer.view.owner or dims.refuser != layer.position or dims.is_certain != is_certain:
            return ""
        if dims.first_open_input is None:
            return (
                f"it gets {open_operand(work)}, whose size depends on the values of an input, and "
                f"{_COMPILER} refuses nearly all such models. Export the model with a fixed size, "
                "or cut it before the layer that leaves the size open."
            )
        verdict = "refuses that here" if is_certain else "refused that in a model of this op alone"
        return (
            f"it gets the open dims {open_operand(work)}, and {_COMPILER} {verdict}, in spite of "
            f"the bounds. {_static_advice(work)}"
        )

    return describe


def _is_open_loop(work: Work, release: Release | None) -> bool:
    return bool(_has_open_loop(work, release)) and open_dims(work).first_open_input is None


def _has_unmeasured_bounds(work: Work, release: Release | None) -> bool:
    if not _is_open_input(work, release):
        return False
    dims = open_dims(work)
    is_first = dims.first_open_input == work.layer.position
    return is_first and dims.refuser is None and not dims.is_measured


def _is_growing_state(work: Work, release: Release | None) -> bool:
    return bool(_is_open_state(work, release)) and not open_dims(work).is_decoder


def _describe_high_rank_output(work: Work, _: Release | None) -> str:
    layer = work.layer
    for port, info in enumerate(layer.lowered.outputs if layer.view.owner is None else ()):
        rank = min(len(info.shape or ()), MAX_PROBED_RANK)
        if f"rank={rank}" in verdicts_on("Result").refused and any(
            consumer.node(Result) for consumer, _ in layer.consumers(port)
        ):
            return format_shape(unnamed(info.shape))
    return ""


def _is_first_precise(work: Work, _: Release | None) -> bool:
    layer = work.layer
    fed = (each for each in layer.producers if each and not each.is_constant)
    return layer.source.is_precise and not any(each.source.is_precise for each in fed)


PROFILE = Profile(
    computes_in_f16=True,
    precise_needs="EXECUTION_MODE_HINT=ACCURACY",
    examined_since=_RELEASE,
    examined_until=_RELEASE,
    layers=(
        Restriction(
            describe_refusal,
            f"{_COMPILER} {{detail}}",
            _MEASURED,
            formats=(MODERN_IR,),
            fix=fix_refusal,
        ),
        Restriction(describe_refusal, f"{_COMPILER} {{detail}}", _MEASURED, formats=NOT_LEGACY),
        Restriction(
            describe_weights,
            f"{_COMPILER} takes no weights of type {{detail}}. Compress them to 8-bit or 4-bit "
            "integers, or to f16.",
            _MEASURED,
            formats=NOT_LEGACY,
        ),
    ),
    shapes=(
        Restriction(
            _is_decoder_input,
            f"its shape is {{shape}}, and {_COMPILER} refuses a language model with open dims and "
            "a growing state. Load it with OpenVINO GenAI's pipeline, which makes it static, and "
            "not with compile_model; or give it a cache of a fixed length with `irlens fix "
            "--device npu --unsafe`.",
            f"{_MEASURED}; openvinotoolkit/openvino, npuw/llm_compiled_model.cpp",
            is_about_open_dims=True,
            is_confirmed=False,
        ),
        Restriction(
            lambda work, release: _is_open_input(work, release) and not open_dims(work).is_decoder,
            "its shape is {shape}, and the NPU compiler up to 2024.6 is reported to take only "
            f"static shapes. Give the inputs fixed dims with {_FIX_SHAPE}.",
            "openvinotoolkit/openvino, issues 24619 and 26357",
            is_about_open_dims=True,
            is_confirmed=False,
            until=Release(2024, 6),
        ),
        Restriction(
            _describe_unbounded_input,
            f"its shape is {{shape}}, and {_COMPILER} refuses open dims. {{detail}}",
            _MEASURED,
            is_about_open_dims=True,
        ),
        Restriction(_refused_dims(is_certain=True), "{detail}", _MEASURED, is_about_open_dims=True),
        Restriction(
            _refused_dims(is_certain=False),
            "{detail}",
            _MEASURED,
            is_confirmed=False,
            is_about_open_dims=True,
        ),
        Restriction(
            _is_open_loop,
            f"it gives a tensor that grows with each iteration, and {_COMPILER} needs to know "
            "their number. Export the model with a constant trip count.",
            _MEASURED,
        ),
        Restriction(
            _has_unmeasured_bounds,
            f"its shape is {{shape}}, and {_COMPILER} takes bounded dims only in some models. If "
            f"it refuses the model, give the inputs fixed dims with {_FIX_SHAPE}.",
            _MEASURED,
            is_about_open_dims=True,
            is_confirmed=False,
        ),
        Restriction(
            _is_growing_state,
            f"its state has the shape {{shape}}, and {_COMPILER} takes only a state of a fixed "
            "size. Export the model with a state of the greatest length, and write into it.",
            _MEASURED,
            is_about_open_dims=True,
        ),
        Restriction(
            _describe_high_rank_output,
            f"it gives the output {{detail}}, and {_COMPILER} takes outputs of at most 5 dims. "
            "Merge axes with a Reshape, and part them again on the host.",
            _MEASURED,
        ),
    ),
    bugs=(
        Restriction(
            _is_first_precise,
            "it is marked as precise, which the NPU compiler ignores by default: it computes the "
            "layer in f16. Compile with EXECUTION_MODE_HINT=ACCURACY.",
            f"{_MEASURED}: the compiled blob is the same with and without the marks",
        ),
        Restriction(
            describe_zero_point,
            "its 4-bit weights have the zero points {detail}. The NPU compiler took such a layer, "
            "but OpenVINO asks for symmetric weights in a language model on the NPU. Compress "
            "them again symmetrically (`--sym` in optimum-cli).",
            "OpenVINO documentation, OpenVINO GenAI on NPU",
            is_confirmed=False,
        ),
    ),
)
