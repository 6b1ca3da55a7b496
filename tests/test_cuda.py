"""On a real GPU. `python -m benchmarks.gpu` runs these after its timings.

MVTUT_TEST_DEVICE=cpu tries the tests themselves, where there is no GPU.
"""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from copy import deepcopy

import pytest
import tiny
import torch

from mvtut import compiling
from mvtut.devices import autocast, resolve_device, seeded
from mvtut.energy import HMC, KINDS, Learning, fit, gated_energy, log_partition
from mvtut.energy.plane import Plane
from mvtut.multiview import objectives
from mvtut.multiview.linear import LinearGaussian
from mvtut.multiview.recipes import RECIPES, digit_model
from mvtut.stepping import Stepper
from mvtut.training import amsgrad, train, warm_up_and_decay

NAME = os.environ.get("MVTUT_TEST_DEVICE", "cuda")
pytestmark = pytest.mark.skipif(
    NAME == "cuda" and not torch.cuda.is_available(), reason="no cuda device"
)


@pytest.fixture(scope="module")
def device():
    return resolve_device(NAME)


@pytest.fixture(params=[False, True], ids=["eager", "compiled"])
def compiled(request, device):
    if request.param and not compiling.has_compiler(device):
        pytest.skip("no compiler")
    return request.param


@pytest.fixture(scope="module", autouse=True)
def quick_runs(tmp_path_factory):
    """All five at once, beside the other tests: much of each is CPU work."""
    folder, started = tmp_path_factory.mktemp("runs"), {}
    threads = {"OMP_NUM_THREADS": str(min(4, max(1, os.cpu_count() // 6)))}
    with ExitStack() as stack:
        for name in tiny.SETTINGS:
            line = f"-m mvtut run {name} --device {NAME} --out".split()
            command = sys.executable, *line, folder / name
            process = subprocess.Popen(command, env=os.environ | threads)
            stack.callback(process.kill)
            started[name] = process, folder / name / "results.json"
        yield started


@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_weights_and_their_gradient_agree_with_the_cpu(device, precision):
    model = digit_model(RECIPES["paper"].design)
    views = [torch.rand(16, 1, 28, 28), torch.rand(16, 3, 32, 32)]
    z = torch.randn(3, 2, 16, 20)

    def on(place, precision):
        copy, x = deepcopy(model).to(place), [v.to(place) for v in views]
        with autocast(place, precision):
            log_w = objectives.log_weights(
                copy, copy.experts(x), z.to(place), x
            )
        log_w.sum().backward()
        slopes = torch.cat([p.grad.flatten() for p in copy.parameters()])
        return log_w.detach().cpu(), slopes.cpu()

    (a, da), (b, db) = on(device, precision), on(z.device, "float32")
    torch.testing.assert_close(a, b, atol=0, rtol=1e-3)
    assert torch.cosine_similarity(da, db, 0) > 0.995


@pytest.mark.parametrize("kind", KINDS)
def test_energies_and_forces_agree_with_the_cpu(device, kind):
    model, x = (
        gated_energy(kind, 40, 64, 20, "topographic"),
        torch.randn(9, 40),
    )
    there = deepcopy(model).to(device)
    for method in "free_energy", "gradient", "features":
        torch.testing.assert_close(
            getattr(there, method)(x.to(device)).cpu(),
            getattr(model, method)(x),
            atol=1e-3,
            rtol=1e-3,
        )


def test_hmc_and_ais_reach_exact_answers(device):
    model = gated_energy("mcrbm", 2, 3, 2)
    plane = Plane()
    exact = plane.log_partition(model)
    mean = plane.log_density(model).softmax(0) @ plane.points
    hmc, x = HMC().to(device), torch.zeros(4000, 2, device=device)
    for _ in range(60):
        x = hmc(model.to(device), x)
    torch.testing.assert_close(x.mean(0).cpu(), mean, atol=0.05, rtol=0)
    assert log_partition(model, x, 50).value == pytest.approx(exact, abs=0.05)


def test_a_vae_learns_the_exact_evidence(device, compiled):
    model = LinearGaussian([torch.eye(2)], noise=0.7).to(device)
    train(
        model,
        lambda _: model.sample(128),
        lambda views: -objectives.bound(model, views, k=5).mean(),
        amsgrad(model, 0.03),
        400,
        schedule=warm_up_and_decay,
        compiled=compiled,
    )
    views = model.sample(5000)
    gap = model.log_evidence(views) - objectives.bound(model, views, k=5)
    assert abs(gap.mean()) < 0.03


def test_a_field_learns_and_resumes(device, compiled, tmp_path):
    x = torch.randn(5000, 2) * torch.randn(5000, 1).mul(0.6).exp() / 1.4

    def learn(stop=None):
        with seeded(0):
            model = gated_energy("mpot", 2, 3, 2).to(device)
        options = {
            "compiled": compiled,
            "path": tmp_path / "run",
            "stop": stop,
        }
        return fit(model, x, 400, Learning(leapfrog_steps=5), **options).model

    learn(lambda done: done == 150)
    log_p = Plane(12).log_density(learn().cpu(), x).mean()
    gaussian = torch.distributions.Normal(0, x.std()).log_prob(x).sum(1).mean()
    assert log_p > gaussian + 0.05


@pytest.mark.skipif(NAME == "cpu", reason="only CUDA reports its waits")
@pytest.mark.parametrize("name", tiny.SETTINGS)
def test_no_step_waits_for_the_host(device, name, monkeypatch):
    update = Stepper.update

    def strict(self, step, careful):
        torch.cuda.set_sync_debug_mode("error" if step else "default")
        try:
            return update(self, step, careful)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    tiny.shrink(monkeypatch.setattr)
    monkeypatch.setattr(Stepper, "update", strict)
    assert len(tiny.losses(name, device)) > 8


# Signs of learning, loose enough for stand-in data.
LEARNT = {
    "digits": lambda m: m["robust"]["average"] > m["cm1"]["average"] + 0.05,
    "patches": lambda m: (
        m["mcrbm"]["log_likelihood"] > m["gaussian"]["log_likelihood"] + 15
    ),
    "faces": lambda m: (
        m["inpainting"]["lfw"]["psnr"]["refined"]["random"] > 20
    ),
    "images": lambda m: (
        m["inpainting"]["refined"]["scattered"]
        > m["inpainting"]["biharmonic"]["scattered"]
    ),
    "speech": lambda m: m["per"]["deep"] < 0.5,
}


@pytest.mark.parametrize("name", LEARNT)
def test_the_experiment_at_quick_scale(quick_runs, device, name):
    process, path = quick_runs[name]
    assert process.wait() == 0
    results = json.loads(path.read_text())
    assert results["hardware"]["device"] == device.type
    assert LEARNT[name](results["metrics"])
