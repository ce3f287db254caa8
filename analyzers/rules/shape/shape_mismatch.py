from collections.abc import Iterator

from ....model.problems import ShapeProblem
from ...engine.context import Context
from ...engine.report import Note, Report, report_problem
from ...engine.rule import rule


@rule("shape-mismatch", "shape", "error", spares_dead_layers=True)
def check(context: Context) -> Iterator[Report]:
    """A layer cannot work with the shapes that it gets.

    If the layer would work with the dims that the file declares for it, the cause lies earlier:
    an edited input, stride or axis. The finding is then on that earlier layer, and links the
    layers that fail.
    """
    for layer, problem in context.problems(ShapeProblem):
        yield report_problem(layer, problem, "Correct its attributes, or the layers that feed it.")
    for region in context.blame.regions:
        if region.proves_failure(context.model.document.dialect.obeys_declared_dims):
            text, note = context.blame.describe_start(region)
            reasons = [(layer, layer.lowered.problem) for layer in region.failures]
            message = (
                f"{text}. With that shape {reasons[0][0].label} fails: {reasons[0][1]}. "
                "Undo the change here, or adapt that layer."
            )
            notes = [Note(layer, f"fails: {problem}") for layer, problem in reasons]
            yield Report(region.origin, message, related=[*notes, note])
