"""`MultiViewVAE`: paired data in its own units, some of it wrongly paired."""

import math
from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from dataclasses import asdict
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from mvtut import checkpoint
from mvtut.devices import resolve_device, seeded
from mvtut.errors import InputError, require_choice, require_count
from mvtut.estimators import draw_seed, storable
from mvtut.multiview import defaults
from mvtut.multiview.columns import Coder
from mvtut.multiview.inputs import read_labels, read_views
from mvtut.multiview.inspector import Inspector
from mvtut.multiview.inspector_fitting import fit_inspector
from mvtut.multiview.latents import GaussianLatent
from mvtut.multiview.likelihoods import Likelihood
from mvtut.multiview.posteriors import assemble

MODULES = "encoders", "decoders", "likelihoods"


class MultiViewVAE(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """Finds, and works round, items whose views do not belong together.

    `views` is a list with an array, DataFrame or tensor for each view, and a
    row in it for each item. NaN is a missing cell, and None a missing view.

    Args:
        latent_size: the dimensions of `transform`.
        posterior: "cross", "poe", "moe" or "mopoe".
        objective: "robust" swaps views at random in training; "usual" not.
        mismatch_rate: the share of mismatched rows to expect. "auto" is the
            share found in training, kept from a tenth to a half.
        max_steps: a limit on training, which stops when held rows say so.
        encoders, decoders, likelihoods: your own, or None, for each view.
        device: where to train. The fitted model lives on the CPU.
        verbose: whether to show a progress bar.

    Attributes:
        contamination_: the estimated share of mismatched training rows.
        classes_: the labels that `fit` saw.
        steps_: the length of the training that did best.
        model_: the `Inspector`, whose `vae` is the multi-view VAE.

    >>> z = np.random.default_rng(0).normal(size=(200, 3))
    >>> a, b = 1000 * z, np.exp(z)
    >>> model = MultiViewVAE(max_steps=50, random_state=0).fit([a, b])
    >>> model.mismatch_proba([a[[0, 0]], b[[0, 4]]]).round().tolist()
    [0.0, 1.0]
    """

    KIND = "MultiViewVAE"
    id_column_: str | None  # what `mvtut fit` joined its files on

    def __init__(
        self,
        latent_size: int = 32,
        *,
        posterior: str = "cross",
        objective: str = "robust",
        mismatch_rate: float | str = "auto",
        max_steps: int | None = None,
        encoders: Sequence[nn.Module | None] | None = None,
        decoders: Sequence[nn.Module | None] | None = None,
        likelihoods: Sequence[Likelihood | None] | None = None,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.latent_size, self.max_steps = latent_size, max_steps
        self.posterior, self.objective = posterior, objective
        self.mismatch_rate = mismatch_rate
        self.encoders, self.decoders = encoders, decoders
        self.likelihoods, self.device = likelihoods, device
        self.random_state, self.verbose = random_state, verbose

    def fit(self, views: Sequence[Any], y: ArrayLike | None = None) -> Self:
        """`y` holds class labels, if any; None or NaN marks an unknown one."""
        device, seed = (
            resolve_device(self.device),
            draw_seed(self.random_state),
        )
        require_choice("objective", self.objective, ("robust", "usual"))
        require_count("latent_size is", self.latent_size)
        if self.max_steps is not None:
            require_count("max_steps is None or", self.max_steps)
        self._rate(0.0)
        given, names = read_views(views)
        new = copy(self)  # a failure must leave this one as it was
        new.coders_ = list(map(Coder.fit, given, names))
        coded = list(map(Coder.encode, new.coders_, given))
        new.classes_, labels = read_labels(y, len(coded[0]))
        with seeded(seed):
            new.model_ = new._build()
            new.steps_ = fit_inspector(
                new.model_,
                coded,
                labels,
                self.max_steps,
                device,
                seed,
                self.verbose,
            )
        new.id_column_ = None
        new.contamination_ = new.model_.calibration.contamination()
        self.__dict__ = new.__dict__
        return self

    def mismatch_proba(self, views: Sequence[Any]) -> NDArray:
        """(n,): the probability that the views do not belong together."""
        return self.odd_view_proba(views).sum(1).clip(max=1)

    def odd_view_proba(self, views: Sequence[Any]) -> NDArray:
        """(n, views): the probability that each view is the odd one.

        Between only two views, that cannot be known, and both share it.
        """
        odd = self._map(Inspector.verdict, views)[:, 1:].double()
        two = (odd > 0).sum(1, keepdim=True) == 2
        return odd.where(~two, (odd > 0) * odd.sum(1, True) / 2).numpy()

    def transform(self, views: Sequence[Any]) -> NDArray:
        """(n, latent_size): the latent's mean, discounting an odd view."""
        return self._expect(lambda z: z, views).numpy()

    def predict_proba(self, views: Sequence[Any]) -> NDArray:
        """(n, classes), in the order of `classes_`."""
        check_is_fitted(self, "model_")
        if not len(self.classes_):
            raise InputError("To predict labels, pass some to `fit`.")
        classify = self.model_.classifier
        return self._expect(lambda z: classify(z).softmax(1), views).numpy()

    def predict(self, views: Sequence[Any]) -> NDArray:
        """(n,): the likeliest of the labels that `fit` saw."""
        best = self.predict_proba(views).argmax(1)
        return self.classes_[best]

    def score(self, views: Sequence[Any], y: ArrayLike) -> float:
        """The accuracy of `predict`."""
        return float(np.mean(self.predict(views) == np.asarray(y).ravel()))

    def reconstruct(self, views: Sequence[Any]) -> list[Any]:
        """Every view as it should be: a missing or odd one from the rest."""

        def decode(z: Tensor) -> Tensor:
            vae = self.model_.vae
            return torch.cat([vae.decode(m, z) for m in range(len(views))], 1)

        flat = self._expect(decode, views)
        parts = flat.split([defaults.width(c) for c in self.coders_], 1)
        rebuilt = list(map(Coder.decode, self.coders_, parts))
        index = next(
            (v.index for v in views if isinstance(v, pd.DataFrame)), None
        )
        for table in rebuilt:
            if isinstance(table, pd.DataFrame) and index is not None:
                table.index = index
        return rebuilt

    def save(self, path: str | Path) -> None:
        """Write one file, which `mvtut.load` opens."""
        check_is_fitted(self, "model_")
        params = self.get_params(deep=False)
        own = [name for name in MODULES if params.pop(name) is not None]
        info = {
            "params": storable(params),
            "own": own,
            "coders": [asdict(coder) for coder in self.coders_],
            "classes": self.classes_.tolist(),
            "steps": self.steps_,
            "id_column": self.id_column_,
        }
        checkpoint.save(path, self.KIND, self.model_.state_dict(), info)

    @classmethod
    def load(cls, path: str | Path, **modules: Any) -> Self:
        """A file holds no code, so pass any modules of your own again."""
        state, info = checkpoint.load(path, cls.KIND)
        with checkpoint.restoring(path), seeded(0):
            if absent := [name for name in info["own"] if name not in modules]:
                raise InputError(
                    f"{path} has weights for your own {absent[0]}. Open it "
                    f"with MultiViewVAE.load(path, {absent[0]}=[...])."
                )
            self = cls(**info["params"], **modules)
            self.id_column_ = info["id_column"]
            self.coders_ = [Coder(**coder) for coder in info["coders"]]
            self.classes_, self.steps_ = (
                np.array(info["classes"]),
                info["steps"],
            )
            self.model_ = self._build().eval().requires_grad_(False)
            self.model_.load_state_dict(state)
            self.contamination_ = self.model_.calibration.contamination()
        return self

    @property
    def n_features_in_(self) -> int:
        """The entries of one item, over all views."""
        return sum(math.prod(coder.shape) for coder in self.coders_)

    @property
    def _n_features_out(self) -> int:
        return self.model_.vae.latent.size

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        tags.classifier_tags = ClassifierTags()  # given labels
        return tags

    def _build(self) -> Inspector:
        coders, own = self.coders_, {}
        for name in MODULES:
            own[name] = deepcopy(getattr(self, name)) or [None] * len(coders)
            if len(own[name]) != len(coders):
                raise InputError(
                    f"{name} needs a module or None for each view."
                )
        sizes = [defaults.width(coder) for coder in coders]
        trunks = list(map(defaults.encoder, coders, own["encoders"]))
        latents = [int(self.latent_size)] * len(coders)
        vae = assemble(
            self.posterior,
            trunks,
            list(map(defaults.count_features, coders, trunks)),
            list(map(defaults.decoder, coders, latents, own["decoders"])),
            list(map(defaults.likelihood, coders, own["likelihoods"])),
            GaussianLatent(latents[0]),
        )
        robust = self.objective == "robust"
        return Inspector(vae, sizes, len(self.classes_), robust)

    def _rate(self, found: float) -> float:
        rate = self.mismatch_rate
        if isinstance(rate, Real) and 0 < float(rate) < 1:
            return float(rate)
        if rate != "auto":
            raise InputError(
                f"mismatch_rate is 'auto' or between 0 and 1, not {rate!r}."
            )
        return min(max(found, 0.1), 0.5)

    def _expect(
        self, read: Callable[[Tensor], Tensor], views: Sequence[Any]
    ) -> Tensor:
        return self._map(lambda m, *given: m.expect(read, *given), views)

    @torch.no_grad()
    def _map(
        self, method: Callable[..., Tensor], views: Sequence[Any]
    ) -> Tensor:
        check_is_fitted(self, "model_")
        given, _ = read_views(views, len(self.coders_))
        n = next(len(view) for view in given if view is not None)
        coded = [
            torch.tensor(torch.nan).expand(n, defaults.width(coder))
            if view is None
            else coder.encode(view)
            for coder, view in zip(self.coders_, given, strict=True)
        ]
        rate = self._rate(self.contamination_)
        blocks = zip(*(x.split(2048) for x in coded), strict=True)
        return torch.cat([method(self.model_, list(b), rate) for b in blocks])
