from collections.abc import Iterator

from ...engine.context import Context
from ...engine.report import Report
from ...engine.rule import rule


@rule("engine-refusal", "device", "error", needs="load")
def check(context: Context) -> Iterator[Report]:
    """The real engine refuses the model, crashes on it or hangs, and this layer is where it starts.

    `irlens check --backend openvino[:DEVICE]` or `--backend onnxruntime` has that engine read and
    compile the model, in a process of its own and with its default settings. Nothing is run. If it
    fails, irlens gives it shorter and shorter parts of the file, and blames the first layer with
    which it fails in the same way. An engine stops at one fault, so check again after a fix.

    Nothing is reported where another rule has an error for the layer. In a TensorFlow model with
    variables or functions, a layer is blamed only if the engine names it.
    """
    model, evidence = context.model, context.load
    if not (evidence and evidence.is_unchanged(model)):
        return
    result = evidence.result
    attempt, engine = result.attempt, result.engine.loader
    layer = None if result.layer is None else model.find(result.layer)
    subject = "this layer" if layer else "the model"
    if layer:
        advice = "Correct the layer, or export it in another form."
    elif not model.format.is_current:
        advice = "Convert it with `irlens upgrade`."
    elif result.needs_no_layer:
        advice = "It does so without any of the layers, so look at the file's versions and header."
    else:
        advice = "irlens could not narrow it down to a layer."
    if attempt.verdict == "refused":
        words = " ".join(attempt.detail.split()).rstrip(".")
        yield Report(layer, f'{engine} refuses {subject}: "{words}". {advice}')
    elif attempt.verdict == "crashed":
        yield Report(layer, f"{engine} crashes ({attempt.detail}) as it loads {subject}. {advice}")
    elif attempt.verdict == "hung":
        message = f"{engine} had not loaded {subject} after {attempt.detail}, and was stopped."
        yield Report(layer, f"{message} The layers before it load quickly. {advice}")
