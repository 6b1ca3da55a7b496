"""Each feature, through each interface. A case prepares a call to time."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from measure import launch
from numpy.typing import NDArray
from PIL import Image
from skimage import data, restoration, transform
from sklearn.svm import SVC

from mvtut import GatedMRF, MultiViewVAE, pretrained
from mvtut.data import bsds500, cells, faces, mnist, svhn, tables, timit
from mvtut.energy import gated_energy, log_partition
from mvtut.experiments.speech_settings import settings_for
from mvtut.multiview.probes import PairwiseSVM
from mvtut.speech.hmm import Decoder, states_of
from mvtut.speech.network import AcousticModel
from mvtut.speech.recogniser import Recogniser

Work = Callable[[], object]


def python(*arguments: str) -> Work:
    return partial(launch, sys.executable, *arguments)


def command(line: str) -> Work:
    return python("-m", "mvtut", *line.split())


def views(n: int) -> list[NDArray]:
    rng = np.random.default_rng(0)
    mixes = [rng.standard_normal((8, d), np.float32) for d in (64, 32, 16)]
    z = rng.standard_normal((n, 8), np.float32)
    return [
        np.tanh(z @ W / 2) + rng.standard_normal((n, W.shape[1]), "f") / 2
        for W in mixes
    ]


def files(n: int) -> str:
    for name, view in zip("abc", views(n), strict=True):
        pd.DataFrame(view).add_prefix(name).to_csv(f"{name}.csv", index=False)
    return "a.csv b.csv c.csv"


def read_csv(reader: Callable[[Any], object], n: int) -> Work:
    return partial(reader, Path(files(n).split()[0]))


def checked(path: Path) -> pd.DataFrame:
    return cells.parse_numbers(tables.read_table(path))


def vae(method: str, n: int) -> Work:
    model = MultiViewVAE(random_state=0)
    if method != "fit":
        model.set_params(max_steps=10).fit(views(500))
    return partial(getattr(model, method), views(n))


def check(n: int) -> Work:
    MultiViewVAE(max_steps=10).fit(views(500)).save("model")
    return command(f"check model {files(n)}")


def probe(classifier: Callable[[], Any], n: int) -> Work:
    """Twenty latents of ten classes, with an eighth of the labels wrong."""
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=n)
    X = rng.normal(size=(10, 20))[y] + rng.normal(size=(n, 20))
    y = np.where(rng.random(n) < 0.125, y ^ 1, y)
    return lambda: classifier().fit(X, y).predict_proba(X)


def mrf(method: str, n: int) -> Work:
    model, X = GatedMRF(random_state=0), views(n)[1]
    if method != "fit":
        model.set_params(steps=30).fit(views(500)[1])
    if method == "inpaint":
        X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    return partial(getattr(model, method), n if method == "sample" else X)


def ais(steps: int) -> Work:
    model, like = gated_energy("mcrbm", 64, 100, 64), torch.randn(2000, 64)
    return partial(log_partition, model, like, steps)


def some_faces(n: int) -> NDArray:
    some = transform.resize(data.lfw_subset()[:100], (100, 48, 48))
    return some.astype(np.float32)[np.arange(n) % 100]


def fill_faces(n: int, each: bool = False, **options: Any) -> Work:
    # Half of the pixels is the most work for the solver.
    mask = np.random.default_rng(0).random((n,) * each + (48, 48)) < 0.5
    return partial(pretrained("faces").inpaint, some_faces(n), mask, **options)


def photograph(megapixels: float) -> tuple[NDArray, NDArray]:
    side = round(1000 * megapixels**0.5)
    photo = np.tile(data.camera() / np.float32(255), (7, 7))[:side, :side]
    return photo, np.random.default_rng(0).random(photo.shape, "f") < 0.7


def fill_photograph(megapixels: float) -> Work:
    photo, hole = photograph(megapixels)
    return partial(pretrained("images").inpaint, photo[None], hole)


def inpaint(model: str, mask: str, megapixels: float) -> Work:
    grey = (255 * photograph(megapixels)[0]).astype(np.uint8)
    Image.fromarray(grey).convert("RGB").save("a.png")
    return command(f"inpaint a.png --mask {mask} --out b.png --model {model}")


def recognise(seconds: int) -> Work:
    network = AcousticModel(settings_for("laptop").design).eval()
    decoder = Decoder.fit([["aa", "b"]], [states_of(["aa", "b"])])
    sound = np.random.default_rng(0).normal(size=16_000 * seconds)
    return partial(Recogniser(network.scores, decoder), sound)


# What is timed: a function of the size, the sizes, and their unit.
Case = tuple[Callable[[Any], Work], tuple[Any, ...], str]
LOADERS = {
    "MNIST": mnist.load_mnist,
    "SVHN": svhn.load_svhn,
    "BSDS500": bsds500.load_bsds500,
    "LFW": faces.load_lfw,
    "FER2013": faces.load_expressions,
    "TIMIT": timit.load_timit,
}
ROWS, MORE, PIXELS = (2_000, 20_000), (20_000, 200_000), (0.25, 2.5)
PYTHON: dict[str, Case] = {
    "import": (partial(python, "-c"), ("import mvtut",), ""),
    "import a model": (
        lambda name: python("-c", f"from mvtut import {name}"),
        ("GatedMRF",),
        "",
    ),
    "load": (LOADERS.__getitem__, tuple(LOADERS), ""),
    "read a CSV": (partial(read_csv, checked), ROWS, "rows"),
    "MultiViewVAE.fit": (partial(vae, "fit"), ROWS, "rows"),
    "MultiViewVAE.transform": (partial(vae, "transform"), MORE, "rows"),
    "mismatch_proba": (partial(vae, "mismatch_proba"), MORE, "rows"),
    "SVM probe": (partial(probe, PairwiseSVM), (1_000, 10_000), "rows"),
    "GatedMRF.fit": (partial(mrf, "fit"), ROWS, "rows"),
    "GatedMRF.transform": (partial(mrf, "transform"), MORE, "rows"),
    "score_samples": (partial(mrf, "score_samples"), MORE, "rows"),
    "GatedMRF.sample": (partial(mrf, "sample"), (500, 5_000), "rows"),
    "GatedMRF.inpaint": (partial(mrf, "inpaint"), (200, 2_000), "rows"),
    "AIS": (ais, (100, 1_000), "steps"),
    "fill in faces": (fill_faces, (1_000, 10_000), "faces"),
    "with a mask each": (partial(fill_faces, each=True), (100, 1000), "faces"),
    "as the slides do": (partial(fill_faces, depth=5), (100, 1_000), "faces"),
    "describe faces": (
        lambda n: partial(pretrained("faces").describe, some_faces(n)),
        (300, 3_000),
        "faces",
    ),
    "sample faces": (
        lambda n: partial(pretrained("faces").sample, n),
        (16, 160),
        "faces",
    ),
    "fill in a photograph": (fill_photograph, (*PIXELS, 12), "megapixels"),
    "sample photographs": (
        lambda n: partial(pretrained("images").sample, n),
        (1, 10),
        "of 128×128",
    ),
    "recognise speech": (recognise, (30, 300), "seconds"),
}
COMMANDS: dict[str, Case] = {
    "mvtut": (command, ("--help", "data"), ""),
    "mvtut fit": (lambda n: command(f"fit {files(n)} --out m"), ROWS, "rows"),
    "mvtut check": (check, ROWS, "rows"),
    "mvtut inpaint, faces": (
        partial(inpaint, "faces", "eyes"),
        PIXELS,
        "megapixels",
    ),
    "mvtut inpaint, images": (
        partial(inpaint, "images", "random"),
        PIXELS,
        "megapixels",
    ),
    "mvtut run": (
        lambda name: command(f"run {name} --device cpu"),
        ("digits", "patches", "faces", "images", "speech"),
        "",
    ),
}
PEERS: dict[str, tuple[str, Callable[[Any], Work]]] = {
    "read a CSV": ("pandas.read_csv", partial(read_csv, pd.read_csv)),
    "SVM probe": (
        "scikit-learn's SVC",
        partial(probe, partial(SVC, kernel="linear", probability=True)),
    ),
    "fill in a photograph": (
        "scikit-image's biharmonic",
        lambda size: partial(
            restoration.inpaint_biharmonic, *photograph(size)
        ),
    ),
}
