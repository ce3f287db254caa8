"""A run analysis is added in one place, and every view shows its metric."""

import numpy as np
import pytest
from lxml import html

from irlens.analyzers.engine.evidence import Evidence
from irlens.cli.output.html import write_run_report
from irlens.cli.output.run_report import print_layers
from irlens.runtime.options import RunOptions
from irlens.runtime.run import job
from irlens.runtime.run.analysis import Conclusion, RunAnalysis
from irlens.runtime.run.metrics import Metric
from irlens.runtime.worker.protocol import ModelSource, RunRequest
from irlens.server.handlers.hover_values import describe_run
from support.buffers import open_buffer
from support.formats.onnx_models import loaded


class Negatives(RunAnalysis):
    metrics = (Metric("negatives", "below 0", "count", "{} values below 0", title="negatives"),)

    def __init__(self, model, session):
        super().__init__(model, session)
        self.counts = {}

    def see(self, computed):
        if computed.outputs:
            self.counts[computed.layer.key] = {"negatives": int((computed.outputs[0] < 0).sum())}

    def conclude(self, inputs, steps, stopped_at):
        return Conclusion(metrics=self.counts)


@pytest.fixture
def ran(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "ANALYSES", (*job.ANALYSES, Negatives))
    model = loaded(tmp_path, "g (float[4] x) => (float[4] y) { [flip] y = Neg(x) }")
    (tmp_path / "in").mkdir()
    for name, values in (("a", [1, -1, -1, -1]), ("b", [1, 1, -1, -1])):
        np.save(tmp_path / "in" / name, np.float32(values))
    request = RunRequest(ModelSource.of(model), RunOptions([str(tmp_path / "in")]))
    return model, job.run(request, lambda *_: None)


def test_a_metric_is_pooled_over_the_inputs_and_given_as_json(ran):
    assert [layer["negatives"] for layer in ran[1].to_json()["layers"]] == [3, 2]


def test_the_table_the_report_and_hover_show_it(ran, tmp_path, capsys):
    model, result = ran
    print_layers(result)
    heading, first, second, *_ = capsys.readouterr().out.splitlines()
    assert (heading[-7:], first[-1], second[-1]) == ("below 0", "3", "2")
    write_run_report(tmp_path / "page.html", model, result, [])
    column = html.parse(tmp_path / "page.html").xpath("//table//tr/*[last()]/text()")
    assert column == ["below 0", "3", "2"]
    buffer = open_buffer(model.path, "")
    flip = next(layer for layer in buffer.model.layers() if layer.name == "flip")
    buffer.last_run = Evidence(buffer.model, result)
    *_, last = describe_run(buffer, flip, slice(1))
    assert last.endswith("2 values below 0")
