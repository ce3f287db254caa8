"""A small language model in every form that exporters give it, healthy or with one fault."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import openvino as ov
import tokenizers
from openvino import opset16 as ops

from irlens.analyzers.config.settings import Settings
from irlens.analyzers.fixes.verify_precision import numeric_findings
from irlens.model import load
from irlens.runtime.options import RunOptions
from irlens.runtime.run.job import run
from irlens.runtime.worker.protocol import ModelSource, RunRequest
from support.oracles.openvino import CORE, EXACT

_WORDS = """[PAD] [UNK] [CLS] [SEP] the a cat dog bird fish sat ran flew swam on under over in mat
    rug tree lake and then it slept ate sang quickly slowly today ."""
WORDS = _WORDS.split()
PROMPT = "the cat sat on the mat"
VOCABULARY, WIDTH, BLOCKS, POSITIONS = len(WORDS), 16, 2, 40
CACHES = [f"{block}.{kind}" for block in range(BLOCKS) for kind in ("key", "value")]

_START = """
    [embed] embedded = Gather(table, input_ids)
    [ids_shape] ids_shape = Shape(input_ids)
    [new_length] new_length = Gather(ids_shape, one)
    {past}
    [total_length] total_length = Add(past_length, new_length)
    [end] end = Add(offset, new_length)
    [positions] positions = Range(offset, end, one)
    [places] places = Gather(place_table, positions)
    [start] x0 = Add(embedded, places)
    [key_places] key_places = Range(zero, total_length, one)
    [steps] steps = Range(zero, new_length, one)
    [query_places] query_places = Add(steps, past_length)
    [queries] queries = Unsqueeze(query_places, ones)
    [causal] causal = LessOrEqual(key_places, queries)
    [real] real = Cast<to=9>(attention_mask)
    [real_keys] real_keys = Unsqueeze(real, ones)
    [seen] seen = And(causal, real_keys)
    [bias] bias = Where(seen, nothing, lowest)
"""
_PAST = """[past_shape] past_shape = Shape("past_key_values.0.key")
    [past_length] past_length = Gather(past_shape, one)
    [offset_shape] offset_shape = Shape("past_key_values.0.value")
    [offset] offset = Gather(offset_shape, one)"""
_BLOCK = """
    [norm#] n# = LayerNormalization(x#, gain)
    [query#] q# = MatMul(n#, wq#)
    [key#] k# = MatMul(n#, wk#)
    [value#] v# = MatMul(n#, wv#)
    {join}
    [turned#] t# = Transpose<perm=[0,2,1]>(keys#)
    [scores#] s# = MatMul(q#, t#)
    [masked#] m# = Add(s#, bias)
    [weights#] p# = Softmax(m#)
    [mixed#] o# = MatMul(p#, values#)
    [block#] x@ = Add(x#, o#)
"""
_JOIN = """[join_keys#] keys# = Concat<axis=1>("past_key_values.#.key", k#)
    [join_values#] values# = Concat<axis=1>("past_key_values.#.value", v#)
    [store_keys#] "present.#.key" = Identity(keys#)
    [store_values#] "present.#.value" = Identity(values#)"""

FAULTS = {
    # The layer to blame, and the change that breaks it.
    "offset": ("Gather(offset_shape, one)", "Gather(offset_shape, zero)"),
    "positions": ("Range(offset, end, one)", "Range(zero, new_length, one)"),
    "steps": ("Add(steps, past_length)", "Abs(steps)"),
    "join_keys1": ('("past_key_values.1.key", k1)', '(k1, "past_key_values.1.key")'),
    "store_values1": ("Identity(values1)", "Add(values1, values1)"),
    "store_keys0": ("Identity(keys0)", "Slice(keys0, ones, ends, ones)"),
    "weights1": ("Softmax(m1)", "Softmax(s1)"),
}


def save_tokenizer(folder, *, closes=False):
    vocabulary = {word: index for index, word in enumerate(WORDS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    if closes:
        tokenizer.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
        tokenizer.enable_padding(length=128)
    tokenizer.save(str(folder / "tokenizer.json"))


def ids_of(text):
    return [WORDS.index(word) for word in text.split()]


def onnx_decoder(*, cached=True, fault=None, length="new", change=None):
    """`change` may alter the weights, which it is given by name."""
    inputs = [
        f"int64[1,{length}] input_ids",
        f"int64[1,{'total' if cached else length}] attention_mask",
    ]
    outputs = [f"float[1,{length},{VOCABULARY}] logits"]
    past, join = (
        "past_length = Identity(zero) offset = Identity(zero)",
        "keys# = Identity(k#) values# = Identity(v#)",
    )
    if cached:
        inputs += [f'float[1,past,{WIDTH}] "past_key_values.{name}"' for name in CACHES]
        outputs += [f'float[1,?,{WIDTH}] "present.{name}"' for name in CACHES]
        past, join = _PAST, _JOIN
    block = _BLOCK.format(join=join)
    body = _START.format(past=past) + "".join(
        block.replace("#", str(at)).replace("@", str(at + 1)) for at in range(BLOCKS)
    )
    if fault:
        right, wrong = FAULTS[fault]
        assert right in body
        body = body.replace(right, wrong)
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> decoder ({", ".join(inputs)}) => '
        f"({', '.join(outputs)}) {{ {body} [head] logits = MatMul(x{BLOCKS}, head) }}"
    )
    random = np.random.default_rng(0)
    shapes = {"table": (VOCABULARY, WIDTH), "place_table": (POSITIONS, WIDTH)}
    shapes |= {f"w{kind}{at}": (WIDTH, WIDTH) for at in range(BLOCKS) for kind in "qkv"}
    weights = {
        name: random.normal(0, 0.25 if name[0] == "w" else 1, shape).astype(np.float32)
        for name, shape in (shapes | {"head": (WIDTH, VOCABULARY)}).items()
    }
    weights |= {"gain": np.ones(WIDTH, np.float32), "nothing": np.float32(0)}
    weights |= {"lowest": np.float32(-1e4), "zero": 0, "one": 1, "ones": [1], "ends": [99]}
    if change:
        change(weights)
    used = {name for node in model.graph.node for name in node.input}
    for name in sorted(used & weights.keys()):
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(weights[name]), name))
    return model


def save_decoder(folder, form, name="model", **options):
    """`form` is onnx or ir, both with explicit past inputs; stateful; or uncached."""
    save_tokenizer(folder)
    source = onnx_decoder(cached=form != "uncached", **options)
    if form in ("onnx", "uncached"):
        onnx.save(source, path := folder / f"{name}.onnx")
        return path
    network = CORE.read_model(source.SerializeToString())
    path = folder / f"{name}.xml"
    ov.save_model(_stateful(network) if form == "stateful" else network, path, False)
    return path


def _stateful(network):
    sinks, empty = [], ops.constant(np.zeros((1, 0, WIDTH), np.float32))
    for name, result in zip(CACHES, network.get_results()[1:]):
        past = network.input(f"past_key_values.{name}")
        state = ops.read_value(empty, name, np.float32, past.partial_shape, name=f"read.{name}")
        for user in past.get_target_inputs():
            user.replace_source_output(state.output(0))
        sinks.append(ops.assign(result.input_value(0).node, name, name=f"write.{name}"))
    return ov.Model(network.get_results()[:1], sinks, network.get_parameters()[:2])


def decode(path, steps, prompt=PROMPT, forced=None):
    """The tokens and each step's last logits, from the real engine. `forced` tokens are fed."""
    if path.suffix == ".onnx":
        session = onnxruntime.InferenceSession(path)
        names, infer = [each.name for each in session.get_inputs()], lambda f: session.run(None, f)
    else:
        request = CORE.compile_model(path, "CPU", EXACT).create_infer_request()
        names = [port.any_name for port in request.model_inputs]
        infer = lambda feed: request.infer(feed).to_tuple()  # noqa: E731
    is_cached = path.suffix == ".xml" or len(names) > 2
    text = new = ids_of(prompt)
    pasts, scores = [np.zeros((1, 0, WIDTH), np.float32)] * (len(names) - 2), []
    for step in range(steps):
        fed = [np.array([new if is_cached else text]), np.ones((1, len(text)), np.int64), *pasts]
        logits, *pasts = infer(dict(zip(names, fed)))
        scores.append(logits[0, -1])
        new = [forced[step] if forced else int(scores[-1].argmax())]
        text = text + new
    return [int(each.argmax()) for each in scores], scores


def ran(path, **options):
    return run(RunRequest(ModelSource.of(load(path)), RunOptions(**options)), lambda *_: None)


def findings_of(path, **options):
    findings = numeric_findings(load(path), ran(path, **options), Settings())
    return [(each.rule, each.layer) for each in findings if each.severity != "info"]
