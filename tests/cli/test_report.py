"""The HTML page of `run` and `compare`, and the settings and flags that feed a run."""

from itertools import pairwise

import numpy as np
import pytest
from lxml import html
from PIL import Image

from irlens.cli.app import create_app
from irlens.cli.output.html import write_comparison_report, write_run_report
from irlens.model import load
from irlens.model.problems import IrlensError
from irlens.runtime.compare.messages import Comparison, Metrics, Pair, PairedTensor
from irlens.runtime.run.session import LayerResult
from irlens.runtime.run.statistics import summarize
from irlens.runtime.worker.protocol import RunResult
from support.command import irlens, irlens_json
from support.networks.examples import EXAMPLES, example
from support.networks.quantized import TOKENS, save_inputs, save_mlp

NAME = '</title><script>x</script><img src="x">'


def read(path):
    """The page, once it is known to load nothing, run nothing and have no dead link."""
    page = html.fromstring(path.read_bytes())
    assert page.xpath("//script | //link | //@src") == []
    assert {link[1:] for link in page.xpath("//@href")} <= set(page.xpath("//@id"))
    assert [value for value in page.xpath("//svg//@*") if "nan" in value or "inf" in value] == []
    return page


def run_page(folder, arrays):
    layers = [
        LayerResult(str(n), f"layer{n}", "Add", (summarize(np.array(array)),), 0, 0, 0, 0.0)
        for n, array in enumerate(arrays)
    ]
    model = load(EXAMPLES / "healthy.xml")
    write_run_report(folder / "r.html", model, RunResult(layers, "simulator"), [])
    return read(folder / "r.html")


def test_a_run_takes_settings_and_flags_and_reports_them(tmp_path):
    written = NAME.replace("<", "&lt;").replace('"', "&quot;")
    model = example("healthy", tmp_path, ('"conv1"', f'"{written}"'))
    Image.new("RGB", (4, 4), (200, 100, 50)).save(tmp_path / "cat.png")
    settings = 'input = "cat.png"\nmean = 100\nscale = 9\nprecision = "f16"\n'
    (tmp_path / "irlens.toml").write_text(settings)

    result = irlens_json("run", model, "--scale", "50,1,25", "--report", tmp_path / "r.html")
    (given,) = result["layers"][0]["outputs"]
    page = read(tmp_path / "r.html")

    assert (given["min"], given["max"], given["dtype"]) == (-2, 2, "f16")
    assert NAME in page.xpath("string(//tr[@id='row-2'])")
    assert "cat.png; RGB; mean 100; scale 50, 1, 25" in page.xpath("string(//dl)")
    assert str(tmp_path) not in page.text_content()


def test_a_finding_of_a_run_is_on_the_page_until_it_is_suppressed(tmp_path):
    model = example("healthy", tmp_path)
    np.save(tmp_path / "x.npy", np.full((1, 3, 16, 16), 1e6, np.float32))
    command = ("run", model, "--input", tmp_path / "x.npy", "--precision", "f16")

    finding, *_ = irlens_json(*command, "--report", tmp_path / "r.html", status=1)["findings"]
    assert finding["message"] in read(tmp_path / "r.html").xpath("string(//article)")
    (tmp_path / "irlens.toml").write_text('per-layer-ignores = { "*" = ["precision", "nan"] }')
    assert irlens_json(*command)["findings"] == []


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--report", "healthy.xml"], "ends in .html"),
        (["--mean", "1,a"], "found --mean 1,a"),
        (["--color-order", "BGR"], "apply to images"),
    ],
)
def test_a_flag_that_cannot_work_is_refused(tmp_path, monkeypatch, flags, words):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(IrlensError, match=words):
        create_app()(["run", str(example("healthy", tmp_path)), *flags])


def test_one_bad_layer_among_thousands_stays_visible(tmp_path):
    arrays = [[1.0, 2.0]] * 3000
    arrays[1234], arrays[2345] = [-7e4, 1.0], [np.nan, 1.0]
    page = run_page(tmp_path, arrays)
    limit = float(page.xpath("//g[@class='limit error']/line/@y1")[0])
    bars = page.xpath("//rect[@class!='error']")

    assert len(bars) < 300 and len(page.xpath("//details//tbody/tr")) == 3000
    assert [bar.text_content() for bar in bars if float(bar.get("y")) < limit] == [
        "layer1234: 70000"
    ]
    assert page.xpath("//rect[@class='error']/../@href") == ["#row-2346"]


@pytest.mark.parametrize(
    "arrays", [[], [[1, 2]], [[], [0.0], [np.inf], [5e-324], [-1.7e308, 1.7e308], ["text"]]]
)
def test_values_without_a_range_are_drawn(tmp_path, arrays):
    assert len(run_page(tmp_path, arrays).xpath("//tbody/tr")) == len(arrays)


def test_a_larger_error_lies_higher_and_the_guilty_layer_is_named(tmp_path):
    def pair(depth, status, error):
        side = PairedTensor(str(depth), f"{NAME}{depth}", 0, summarize(np.ones(3)))
        metrics = None if error is None else Metrics(error, error, error, 1.0)
        return Pair(side, side, depth, "name", status, metrics)

    errors = [("agrees", 0.0), ("rounding", 1e-3), ("diverges", 0.5), ("inherited", None)]
    pairs = [pair(depth, *error) for depth, error in enumerate(errors)]
    comparison = Comparison("a", "b", pairs, [], "differ", NAME, [], [NAME])
    write_comparison_report(tmp_path / "c.html", comparison, [])
    page = read(tmp_path / "c.html")
    dots = sorted((float(dot.get("cx")), float(dot.get("cy"))) for dot in page.xpath("//a/circle"))

    assert len(dots) == 4 and all(a[1] > b[1] for a, b in pairwise(dots))
    assert page.xpath("string(//g[@class='callout'])") == f"{NAME}2"


def test_compare_writes_a_page_that_marks_the_guilty_layer(tmp_path):
    changed = example("healthy", tmp_path, ('name="conv2/relu"', '"ReLU"', '"Sigmoid"'))
    result = irlens("compare", EXAMPLES / "healthy.xml", changed, "--report", tmp_path / "c.html")
    page = read(tmp_path / "c.html")

    assert result.returncode == 1
    assert page.xpath("string(//g[@class='callout'])") == "conv2/relu"
    assert "conv2/relu" in page.xpath("string(//tr[@class='marked'])")
    assert len(page.xpath("//div[@class='card']")) == 1


def test_a_comparison_ranks_quantizers_and_draws_the_error_as_they_are_restored(tmp_path):
    source, inputs = save_mlp(tmp_path / "source.xml"), save_inputs(tmp_path, TOKENS[:2])
    model = save_mlp(tmp_path / "model.xml", [(-4, 4), (-0.3, 0.3), (-1, 1)])
    result = irlens("compare", source, model, "--input", inputs, "--report", tmp_path / "r.html")
    assert "\nquantizer  rounds" in result.stdout and "error[range-clips]" in result.stdout
    page = read(tmp_path / "r.html")
    rows = page.xpath("//section[h2='Quantizers']//tbody/tr")
    assert (len(rows), rows[0][1].text, rows[0].get("class")) == (6, "fq1", "marked")
    assert rows[0].xpath(".//rect[@class='error']") and not rows[1].xpath(".//rect[@class='error']")
    dots = page.xpath("//section[h2='Error against layers restored']//circle/@class")
    assert dots[0] == "error" and set(dots[1:]) == {"good"}
