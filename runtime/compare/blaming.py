"""Asks in turn whether the model, the device or the rounding is to blame, and words the answer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...model.graph import Output
from ..measures import relative_error
from . import wording
from .causes import OF_INPUTS, OF_MODELS, Hypothesis, Proof, find_cause
from .messages import Cause, Divergence
from .pairing import Pairing
from .regions import Region
from .rounding import SPOILED, find_loss
from .stage import Stage
from .tracing import Tracer

_MOST_DIVERGENCES = 8
# A device sums in another order, and perhaps in 16 bits, so it may be this much worse.
_DEVICE_SLACK = 5


class Blame:
    """Making one traces the comparison, and leaves what was found in `divergences`."""

    def __init__(self, stage: Stage) -> None:
        self._stage, self._own = stage, stage.own
        self.divergences: list[Divergence] = []
        self.blamed: set[Output] = set()
        self.of_device = stage.device_pairing and Tracer(
            stage.device_pairing,
            self._allowances(stage.device_pairing),
            is_lossy=stage.rounded is not None,
            is_converted=False,
        )
        self.of_model = (stage.is_recorded and self.of_device) or Tracer(
            stage.pairing, {}, is_lossy=stage.format != "f32", is_converted=True
        )
        if self._own.model is None:
            self.divergences += self._between_recordings()
            return
        if not stage.is_recorded:
            self._trace(self.of_model, is_device=False)
            self._pair_when_mended()
        if self.of_device:
            self._trace(self.of_device, is_device=True)
        if not self.divergences:
            self.divergences += self._rounding()

    def _allowances(self, pairing: Pairing) -> dict[Output, float]:
        rounded = self._stage.rounded.tensors if self._stage.rounded else {}
        return {
            tensor: _DEVICE_SLACK * relative_error(self._own.tensors[tensor], rounded[tensor])
            for tensor, link in pairing.links.items()
            if link.error > pairing.limit and tensor in rounded
        }

    def _trace(self, tracer: Tracer, *, is_device: bool) -> None:
        report, unexplained = self._stage.report, set[Output]()
        for region in tracer.faults(lambda link: report(1, f"tracing {self._own.name(link.own)}")):
            tensor = region.link.own
            if len(self.divergences) >= _MOST_DIVERGENCES:
                continue
            found = self._of_device(region) if is_device else self._of_model(region, tracer)
            # What stood in for a tensor that was not understood may itself have misled.
            is_doubtful = not unexplained.isdisjoint(region.tensors)
            if found.cause in (None, "device"):
                unexplained.add(tensor)
                if is_doubtful:
                    tracer.statuses[tensor] = "differs"
                    continue
            self.divergences.append(found)
            self.blamed.add(tensor)

    def _pair_when_mended(self) -> None:
        """Past a fault, equal values can pair tensors only once it is gone."""
        stage, statuses = self._stage, self.of_model.statuses
        first = self.divergences[0] if self.divergences else None
        if not (first and first.changes) or len(stage.pairing.links) == len(self._own.tensors):
            return
        for link in stage.links_after(first.changes):
            statuses[link.own] = "agrees" if link.error <= stage.pairing.limit else "inherited"
        # The difference may now show nearer to its cause.
        shown = [
            t for t in stage.pairing.links if self._own.layer(t).key in (first.key, first.seen_at)
        ]
        if len(shown) == 2 and statuses[shown[0]] == "inherited":
            self.blamed ^= set(shown)
            statuses[shown[1]] = "inherited"

    def _prove(self, region: Region, hypotheses: Sequence[Hypothesis]) -> Proof | None:
        return find_cause(
            region, hypotheses, lambda trial: self._stage.report(1, f"trying {trial.cause}")
        )

    def _of_model(self, region: Region, tracer: Tracer) -> Divergence:
        if proof := self._prove(region, OF_MODELS):
            found = self._proven(region, proof, wording.of_proof(region, proof, "the reference"))
            remedy = proof.remedy
            return (
                replace(found, fix_title=remedy.title, changes=remedy.changes) if remedy else found
            )
        if region.own.alignment and tracer.is_shuffled(region):
            return self._divergence(region, "layout", wording.of_shuffle(region))
        return self._divergence(region, None, wording.of_unknown_cause(region))

    def _of_device(self, region: Region) -> Divergence:
        stage, tensor, pairing = self._stage, region.link.own, region.pairing
        computed = (link for link in pairing.links.values() if not self._own.is_input(link.own))
        is_all_wrong = stage.is_recorded and all(link.error > pairing.limit for link in computed)
        if is_all_wrong and (proof := self._prove(region, OF_INPUTS)):
            message = wording.of_proof(region, proof, "the recording")
            return self._proven(region, proof, f"{message} Check how the device's input is made.")
        rounded = stage.rounded and stage.rounded.tensors.get(tensor)
        simulated = None if rounded is None else relative_error(self._own.tensors[tensor], rounded)
        is_converted = stage.is_recorded and not region.model.document.is_ir
        message = wording.of_device(
            region, stage.half or "f16", simulated, is_converted=is_converted
        )
        return self._divergence(region, "device", message)

    def _proven(self, region: Region, proof: Proof, message: str) -> Divergence:
        region.mended = proof.link
        found, layer = self._divergence(region, proof.trial.cause, message), proof.trial.layer
        return replace(found, key=layer.key, layer=layer.name)

    def _divergence(self, region: Region, cause: Cause | None, message: str) -> Divergence:
        layer = self._own.layer(region.link.own)
        entries = [self._own.layer(entry.own).key for entry in region.entries]
        return Divergence(layer.key, layer.name, cause, message, layer.key, entries)

    def _rounding(self) -> Iterator[Divergence]:
        stage, half = self._stage, self._stage.half or "f16"
        if stage.rounded is None:
            return
        limit, spoiled = SPOILED[half], self._own.outputs
        if self.of_device:
            links = self.of_device.pairing.links
            spoiled = {tensor for tensor in self.of_device.last if links[tensor].error > limit}
        if loss := find_loss(self._own, stage.rounded, sorted(spoiled), limit):
            seen = self._own.layer(loss.seen_at)
            message = wording.of_loss(loss, seen, half)
            self.blamed.add(loss.seen_at)
            yield Divergence(loss.layer.key, loss.layer.name, "rounding", message, seen.key)

    def _between_recordings(self) -> Iterator[Divergence]:
        """Without a graph, the order in the candidate's file stands for that of the layers."""
        pairing = self._stage.pairing
        for tensor, link in pairing.links.items():
            agrees = link.error <= pairing.limit
            self.of_model.statuses[tensor] = "agrees" if agrees else "differs"
            if not (agrees or self.blamed):
                self.blamed.add(tensor)
                message = "is the first array in the file that differs."
                yield Divergence(None, self._own.name(tensor), None, message)
