from functools import partial

import pytest
import torch
from torch import nn

from mvtut import checkpoint
from mvtut.devices import resolve_device, seeded
from mvtut.errors import DivergenceError, InputError
from mvtut.training import ShuffledRows, amsgrad, train, warm_up_and_decay


def squared_error(model, x):
    return (model(x) - 1).square().mean()


def run(path=None, stop=None, poison=None, rate=0.01, device="cpu", **options):
    """A noisy regression, with a channels-last weight."""
    with seeded(0):
        x = torch.randn(20, 3, 4, 4).to(device)
        model = nn.Sequential(nn.Conv2d(3, 5, 2), nn.Dropout(0.2))
    model.to(device, memory_format=torch.channels_last)
    rows = ShuffledRows(20, 6, seed=0)

    def batch(step):
        if step == stop:
            raise KeyboardInterrupt
        return x[rows(step)] * (torch.nan if step == poison else 1)

    history = train(
        model,
        batch,
        partial(options.pop("loss", squared_error), model),
        amsgrad(model, rate),
        steps=12,
        schedule=warm_up_and_decay,
        path=path,
        save_every=0,
        **options,
    )
    return model[0].weight, history


@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
@pytest.mark.parametrize("stop", [1, 5, 11])
def test_a_resumed_run_ends_as_an_unbroken_one(stop, device, tmp_path):
    try:
        resolve_device(device)
    except InputError:
        pytest.skip(f"no {device} device")
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "run", stop, device=device)
    # Stopping at 0 shows that the first step is not taken again.
    weight, history = run(tmp_path / "run", stop=0, device=device)
    expected, unbroken = run(device=device)
    tolerance = 0 if device == "cpu" else 1e-2
    torch.testing.assert_close(weight, expected, atol=tolerance, rtol=0)
    assert history.loss == pytest.approx(unbroken.loss, abs=tolerance)


def test_the_seed_decides_the_run_and_leaves_the_callers_stream():
    before = torch.get_rng_state()
    assert run(seed=1)[1].loss == run(seed=1)[1].loss != run(seed=2)[1].loss
    assert torch.equal(before, torch.get_rng_state())


def test_amsgrad_divides_by_the_largest_second_moment():
    model = nn.Linear(1, 1, bias=False).double()
    optimizer, expected = amsgrad(model, 0.1), model.weight.item()
    first = second = largest = 0.0
    for t, g in enumerate([5.0, 0.0, 0.0, 0.01], 1):
        model.weight.grad = torch.full((1, 1), g).double()
        optimizer.step()
        first, second = 0.9 * first + 0.1 * g, 0.999 * second + 0.001 * g * g
        largest = max(largest, second)
        size = (largest / (1 - 0.999**t)) ** 0.5 + 1e-8
        expected -= 0.1 * first / (1 - 0.9**t) / size
    assert model.weight.item() == pytest.approx(expected, abs=1e-8)


def test_a_nan_names_its_cause_and_keeps_the_checkpoint(tmp_path):
    with pytest.raises(
        DivergenceError, match=r"step 5: the input .* NaN.*run"
    ):
        run(tmp_path / "run", poison=4)
    tensors, _ = checkpoint.load(tmp_path / "run", "training")
    assert len(tensors["history/loss"]) == 4
    assert torch.equal(run(tmp_path / "run")[0], run()[0])


def test_an_overflow_names_its_layer():
    with pytest.raises(DivergenceError, match="'0' overflowed"):
        run(loss=lambda m, x: m(x.sign() * 3e38).sum(), rate=10.0)


def test_a_nan_gradient_is_never_saved(tmp_path):
    with pytest.raises(DivergenceError, match=r"'0\.weight' is no longer"):
        run(tmp_path / "run", loss=lambda m, x: (m(x) * 0).sqrt().sum())
    assert not (tmp_path / "run").exists()


def test_another_runs_checkpoint_is_refused_and_kept(tmp_path):
    run(tmp_path / "run", settings={"data": {"rows": 20}})
    before = (tmp_path / "run").read_bytes()
    with pytest.raises(InputError, match=r"data\.rows was 20, is now 21"):
        run(tmp_path / "run", settings={"data": {"rows": 21}})
    assert (tmp_path / "run").read_bytes() == before


def test_a_gradient_taken_in_making_the_batch_stays_out_of_the_update():
    model = nn.Linear(1, 1)

    def batch(_):
        model(torch.ones(1)).sum().backward()
        return torch.ones(1)

    train(model, batch, lambda x: 3 * model(x).sum(), amsgrad(model, 0.1), 2)
    assert model.bias.grad == 3


def test_state_that_a_checkpoint_would_lose_is_refused(tmp_path):
    model = nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters())
    optimizer.state[model.bias]["count"] = 1
    loss, path = partial(squared_error, model), tmp_path / "run"
    with pytest.raises(InputError, match="'count' is not a tensor"):
        train(model, lambda _: torch.ones(1), loss, optimizer, 1, path=path)


def test_each_pass_sees_each_row_once_in_a_new_order():
    rows = ShuffledRows(12, 4, seed=0)
    passes = torch.stack([rows(step) for step in range(6)]).view(2, 12)
    assert (passes.sort().values == torch.arange(12)).all()
    assert not torch.equal(*passes)


@pytest.mark.parametrize("name", ["cuda:99", "tpu", ""])
def test_a_device_that_is_not_there(name):
    with pytest.raises(InputError, match=r"not available.*cpu"):
        resolve_device(name)
