"""The hot loops beside their peers, for latest.json."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from measure import HERE, Timings, call
from race import race
from rbm_training import rbm_contests

from mvtut.compiling import has_compiler
from mvtut.devices import CPU


def peer_python() -> Path:
    """The peers' own environment: they are never mvtut's dependencies."""
    home = HERE.parent / ".venv-peers"
    python = home / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
    install = "-m", "pip", "install", "--quiet", "--requirement"
    subprocess.run([python, *install, HERE / "peers.txt"], check=True)
    return python


def multiview(peer: Path, k: int) -> Timings:
    timings = {
        f"MultiVae, {loss}": call(peer, "multivae_peer", loss, k)
        for loss in ("iwae_looser", "dreg_looser")
    }
    ours = {
        "mvtut, dense, float32": ("dense", "float32", False),
        "mvtut, resampled, float32": ("resampled", "float32", False),
        "mvtut": ("resampled", "auto", False),
    }
    if k == 1:  # there is nothing to resample
        del ours["mvtut, resampled, float32"]
    if has_compiler(CPU):
        ours["mvtut, compiled"] = "resampled", "auto", True
    for name, options in ours.items():
        timings[name] = call(sys.executable, "multiview_step", k, *options)
    if len({timing["parameters"] for timing in timings.values()}) > 1:
        sys.exit("The contestants' networks differ in size.")
    return timings


def hmc(peer: Path, *size: int) -> Timings:
    ours = {
        "mvtut, autograd, float32": (False, "float32", False),
        "mvtut, closed form, float32": (True, "float32", False),
        "mvtut": (True, "auto", False),
    }
    if has_compiler(CPU):
        ours["mvtut, compiled"] = True, "auto", True
    with TemporaryDirectory() as folder:
        problem = str(Path(folder) / "problem.npz")
        timings = {
            name: call(sys.executable, "hmc_step", problem, size, *options)
            for name, options in ours.items()
        }
        return {"TorchEBM": call(peer, "torchebm_peer", problem)} | timings


def viterbi(peer: Path) -> Timings:
    with TemporaryDirectory() as folder:
        problem = str(Path(folder) / "problem.npz")
        ours = call(sys.executable, "decoding", problem)
        return {
            "hmmlearn": call(peer, "hmmlearn_peer", problem),
            "mvtut": ours,
        }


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


CONTESTS: dict[str, tuple[Any, ...]] = {
    "multiview_step": (multiview, 30),
    "multiview_step_k1": (multiview, 1),
    "hmc_small": (hmc, 105, 256, 100),
    "hmc_large": (hmc, 384, 1024, 512),
    "viterbi": (viterbi,),
}


def again(name: str, results: dict[str, Any]) -> dict[str, Any]:
    """`results`, with all contestants of one contest timed anew."""
    contest, *arguments = CONTESTS[name]
    timings = in_rounds(contest, peer_python(), *arguments)
    results["timings"][name], results["ratios"][name] = timings, ratio(timings)
    return results


def measure() -> dict[str, Any]:
    results: dict[str, Any] = {"ratios": {}, "timings": {}}
    for name in CONTESTS:
        again(name, results)
    for name, timings in rbm_contests().items():
        results["timings"][name] = timings
        results["ratios"][name] = ratio(timings)
    return results | {"race": race(peer_python())}
