"""Time mvtut beside its peers, and write latest.json. Use an idle machine.

Each contestant gets a process of its own, so that peak memory is its own.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rbm_training import rbm_contests

from mvtut import __version__
from mvtut.devices import CPU, describe_hardware
from mvtut.experiments.runs import write_json

HERE = Path(__file__).resolve().parent
Timings = dict[str, dict[str, Any]]


def peer_python() -> Path:
    """The peers' own environment: they are never mvtut's dependencies."""
    home = HERE.parent / ".venv-peers"
    python = home / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
    install = "-m", "pip", "install", "--quiet", "--requirement"
    subprocess.run([python, *install, HERE / "peers.txt"], check=True)
    return python


def call(python: Path | str, script: str, *arguments: object) -> Any:
    command = [python, HERE / f"{script}.py", json.dumps(arguments)]
    output = subprocess.check_output(command, text=True)
    result = json.loads(output.splitlines()[-1])
    print(script, *arguments, f"{result['ms']:.1f} ms", flush=True)
    return result


def multiview(peer: Path, k: int, batch_size: int) -> Timings:
    timings = {
        f"MultiVae, {loss}": call(peer, "multivae_peer", loss, k, batch_size)
        for loss in ("iwae_looser", "dreg_looser")
    }
    for name, gradient, precision in [
        ("mvtut, dense, float32", "dense", "float32"),
        ("mvtut, resampled, float32", "resampled", "float32"),
        ("mvtut", "resampled", "auto"),
    ]:
        timings[name] = call(
            sys.executable,
            "multiview_step",
            gradient,
            precision,
            k,
            batch_size,
        )
    if len({timing["parameters"] for timing in timings.values()}) > 1:
        sys.exit("The contestants' networks differ in size.")
    return timings


def hmc(peer: Path, *size: int) -> Timings:
    with TemporaryDirectory() as folder:
        problem = str(Path(folder) / "problem.npz")
        timings = {
            name: call(sys.executable, "hmc_step", problem, size, *options)
            for name, options in {
                "mvtut, autograd, float32": (False, "float32"),
                "mvtut, closed form, float32": (True, "float32"),
                "mvtut": (True, "auto"),
            }.items()
        }
        return {"TorchEBM": call(peer, "torchebm_peer", problem)} | timings


def in_rounds(contest: Callable[..., Timings], *arguments: object) -> Timings:
    """Each contestant's middle round of three, as a machine's speed drifts."""
    rounds = [contest(*arguments) for _ in range(3)]
    timings = {}
    for name in rounds[0]:
        own = sorted((r[name] for r in rounds), key=lambda t: t["ms"])
        timings[name] = own[1] | {"ms_range": [own[0]["ms"], own[2]["ms"]]}
    return timings


def ratio(timings: Timings) -> float:
    """The fastest peer's time over that of mvtut's defaults."""
    peers = [t["ms"] for name, t in timings.items() if "mvtut" not in name]
    return min(peers) / timings["mvtut"]["ms"]


def main() -> None:
    peer = peer_python()
    timings = {
        "multiview_step": in_rounds(multiview, peer, 30, 128),
        "multiview_step_k1": in_rounds(multiview, peer, 1, 128),
        "hmc_small": in_rounds(hmc, peer, 105, 256, 100),
        "hmc_large": in_rounds(hmc, peer, 384, 1024, 512),
        **rbm_contests(),
    }
    ratios = {name: ratio(contest) for name, contest in timings.items()}
    write_json(
        HERE / "latest.json",
        {
            "version": __version__,
            "hardware": describe_hardware(CPU),
            "ratios": ratios,
            "timings": timings,
        },
    )
    print(json.dumps(ratios, indent=1))


if __name__ == "__main__":
    main()
