"""What can be known about running on a GPU without having one."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import on_pretend
import pytest
import tiny
import torch
from torch import nn

from mvtut import compiling, devices
from mvtut.multiview import MMVAE, Gaussian, GaussianLatent, pair_by_class
from mvtut.multiview.fitting import Optimisation, fit


@pytest.fixture(scope="module")
def ask():
    with ProcessPoolExecutor(
        1, get_context("spawn"), on_pretend.start
    ) as pool:
        yield lambda *call: pool.submit(*call).result()


@pytest.mark.parametrize(
    "mistake, report",
    [
        ("left on the host", "two devices"),
        ("sent at each step", "1 wait"),
        ("read at each step", "1 wait"),
    ],
)
def test_the_pretend_gpu_notices(ask, mistake, report):
    assert report in ask(on_pretend.regression, mistake)


@pytest.mark.parametrize("name", tiny.SETTINGS)
def test_an_experiment_never_waits_and_agrees_with_the_cpu(ask, name):
    there, here, waits = ask(on_pretend.experiment, name)
    assert not waits
    assert len(here) > 8 and there == pytest.approx(here, rel=2e-3, abs=2e-3)


def test_the_estimators_never_wait_and_agree_with_the_cpu(ask):
    *there, waits = ask(on_pretend.estimators, "gpu")
    assert not waits
    for a, b in zip(there, ask(on_pretend.estimators, "cpu"), strict=False):
        np.testing.assert_allclose(a, b, atol=2e-3)


def test_a_nan_in_an_unwatched_stretch_is_traced_to_its_step(ask):
    report = ask(on_pretend.regression, "NaN")
    assert "step 5: the input" in report and "Finite: True" in report
    assert "step 3: the loss" in ask(
        on_pretend.regression, "NaN from a stream"
    )


# A graph for each loss, and one for each field's trajectory.
GRAPHS = {"digits": 3, "patches": 4, "faces": 3, "images": 9, "speech": 3}


@pytest.mark.parametrize("name", GRAPHS)
def test_steps_and_trajectories_compile_once_and_whole(name, monkeypatch):
    tiny.shrink(monkeypatch.setattr)
    monkeypatch.setattr(devices, "resolve_precision", lambda *_: "float32")
    graphs, expected = [], tiny.losses(name)

    def backend(graph, inputs):  # all but the code generator
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    def fused(function, _):
        return torch.compile(function, backend=backend, fullgraph=True)

    monkeypatch.setattr(compiling, "worthwhile", lambda *_: True)
    monkeypatch.setattr(compiling, "fused", fused)
    assert tiny.losses(name) == pytest.approx(expected, rel=2e-3, abs=2e-3)
    assert len(graphs) == GRAPHS[name]


def test_a_graph_break_costs_no_decoder_its_gradient(monkeypatch):
    class Breaking(Gaussian):
        def forward(self, output, x):
            torch._dynamo.graph_break()
            return super().forward(output, x)

    monkeypatch.setattr(compiling, "fused", tiny.traced)
    decoder = nn.Sequential(nn.Linear(2, 3))
    model = MMVAE(
        [nn.Linear(3, 4)], [decoder], [Breaking()], GaussianLatent(2)
    )
    pairs = pair_by_class([torch.randn(8, 3)], [[0, 1] * 4], 8)
    how = Optimisation(k=3)
    fit(model, pairs, "cm1", 2, how, compiled=True, precision="bfloat16")
    assert all(p.grad is not None for p in model.parameters())


def test_a_missing_compiler_is_noticed(monkeypatch):
    def failing(function, _):
        def backend(*_):
            raise FileNotFoundError("gcc")

        return torch.compile(function, backend=backend)

    monkeypatch.setattr(compiling, "fused", failing)
    assert not compiling.has_compiler.__wrapped__(torch.device("cpu"))
