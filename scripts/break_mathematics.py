"""Make one mistake at a time in a copy of mvtut, and see a test catch it.

Words on the command line choose the mistakes whose names hold them.
"""

import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
SLOW = "estimator|scikit"

# For each file: a mistake's name, the right code, and the wrong code.
MISTAKES = {
    "multiview/objectives.py": [
        ("log K is lost", " - math.log(len(log_w))", ""),
        ("log q is added", "log_p - log_mixture", "log_p + log_mixture"),
        ("the heaviest sample is kept", "(log_w + gumbel)", "log_w"),
        (
            "Gumbel noise has the wrong sign",
            "log_w + gumbel",
            "log_w - gumbel",
        ),
        ("samples carry no gradient", "experts.rsample", "experts.sample"),
        ("the evidence is weighted", "weighted=False", "weighted=True"),
    ],
    "multiview/model.py": [
        ("log M is lost", " - math.log(log_q.shape[-2])", ""),
        ("the views' weights are lost", "weight * log_p", "log_p"),
    ],
    "multiview/fitting.py": [
        (
            "the target is corrupted",
            "return pairs, clean",
            "return pairs, pairs",
        ),
        (
            "inputs and targets trade places",
            "seen, wanted =",
            "wanted, seen =",
        ),
        ("the bound is minimised", "return -bound(", "return bound("),
    ],
    "multiview/posteriors.py": [
        (
            "a product lacks its prior",
            " + 1 / self.latent.prior().variance",
            "",
        ),
    ],
    "energy/hmc.py": [
        (
            "no Metropolis test",
            "rand_like(chance) < chance",
            "isfinite(after)",
        ),
        ("the test is reversed", "(before - after)", "(after - before)"),
        ("a whole last kick", "-1.0 if remaining else -0.5", "-1.0"),
        (
            "no kinetic ½",
            "v_new.square().sum(-1) / 2",
            "v_new.square().sum(-1)",
        ),
        ("the step adapts backward", "(0.3 * (self", "(-0.3 * (self"),
    ],
    "energy/parts.py": [
        ("the strain lacks its ½", ".mul_(0.5)", ""),
        ("the mean units push", ".neg_()", ""),
        ("normalising has no gradient", "(u * slope).sum", "(0 * slope).sum"),
    ],
    "energy/gated.py": [
        ("p(x | h) has the mean Wh", "mean.squeeze(-2), prec", "rows, prec"),
    ],
    "energy/fpcd.py": [
        ("no negative phase", "of_data - of_samples", "of_data"),
        ("fast weights never decay", ".mul_(19 / 20)", ""),
        ("chains ignore them", "self.perturbed or self.model", "self.model"),
        ("chains do not persist", "self.chains = gather", "_ = gather"),
    ],
    "energy/ais.py": [
        (
            "AIS moves under the last model",
            "x = move(new, x)",
            "x = move(old, x)",
        ),
        ("AIS sums its chains", " - math.log(chains)", ""),
    ],
    "energy/conditional.py": [
        ("a sample's noise is too wide", "stiffness.sqrt() *", "stiffness *"),
    ],
}


def first_failure(copy: Path, package: str) -> str | None:
    tests = map(str, (copy / "tests" / package).glob("test_*.py"))
    slow_last = sorted(tests, key=lambda t: (bool(re.search(SLOW, t)), t))
    command = [sys.executable, "-B", "-m", "pytest", "-qx", *slow_last]
    done = subprocess.run(command, cwd=copy, capture_output=True, text=True)
    failure = re.search(r"^FAILED (\S+)", done.stdout, re.M)
    if done.returncode and not failure:
        sys.exit(f"The tests did not run:\n{done.stdout}")
    return failure[1] if failure else None


@cache
def require_passing(copy: Path, package: str) -> None:
    if test := first_failure(copy, package):
        sys.exit(f"{test} fails before any mistake is made.")


def catcher(copy: Path, file: str, right: str, wrong: str) -> str | None:
    """The first of this package's unit tests that fails, if any does."""
    path = copy / "mvtut" / file
    source = path.read_text("utf-8")
    if source.count(right) != 1:
        sys.exit(f"{file} no longer has `{right}` exactly once.")
    require_passing(copy, path.parent.name)
    path.write_text(source.replace(right, wrong), "utf-8")
    test = first_failure(copy, path.parent.name)
    path.write_text(source, "utf-8")
    return test


def main(words: list[str]) -> None:
    missed = []
    with TemporaryDirectory() as folder:
        copy, compiled = Path(folder), shutil.ignore_patterns("__pycache__")
        for name in "mvtut", "tests":
            shutil.copytree(ROOT / name, copy / name, ignore=compiled)
        shutil.copy(ROOT / "pyproject.toml", copy)
        for file, mistakes in MISTAKES.items():
            for name, right, wrong in mistakes:
                if all(word in f"{file} {name}" for word in words):
                    test = catcher(copy, file, right, wrong)
                    print(f"{name}: {test or 'MISSED'}", flush=True)
                    missed += [] if test else [name]
    if missed:
        sys.exit(f"No test caught: {'; '.join(missed)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
