"""`GatedMRF`: a gated MRF for any table of numbers, in its own units."""

from collections.abc import Callable
from copy import copy, deepcopy
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from mvtut import checkpoint
from mvtut.devices import resolve_device, seeded
from mvtut.energy.gated import KINDS, gated_energy
from mvtut.energy.hmc import run_chains
from mvtut.energy.inpainting import conditional_mean
from mvtut.energy.pooling import POOLINGS
from mvtut.energy.table_fitting import BLOCK, Plan, Trainer, best_length
from mvtut.energy.table_model import Coordinates, TableModel
from mvtut.errors import InputError, require_choice, require_count
from mvtut.estimators import draw_seed, storable
from mvtut.masks import read_mask

MIN_ROWS, MAX_COLUMNS = 5, 5_000


class GatedMRF(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """A density model, feature extractor and filler of missing values.

    Args:
        kind: one of `mvtut.energy.KINDS`.
        n_filters: precision filters. Default: 1.5 for each component.
        n_means: mean units. Default: one for each component, at least 16.
        n_components: how many principal components the MRF models, at most.
            The others are modelled as Gaussian.
        pooling: "identity", "topographic" or "learnt".
        steps: of FPCD. "auto" holds out a tenth of the rows, tries longer
            and longer runs, and then trains on all rows for the best length.
        device: where to train. The fitted model lives on the CPU.
        verbose: whether to show progress bars.

    Attributes:
        model_: a `TableModel`, whose `field` is the `GatedEnergy`.
        steps_: the length of the final run.
        log_z_error_: the standard error that all log-densities share.

    >>> X = np.random.default_rng(0).laplace(size=(200, 3)) * [1, 10, 1000]
    >>> mrf = GatedMRF(steps=30, random_state=0).fit(X)
    >>> mrf.score_samples(X).shape, mrf.sample(5).shape
    ((200,), (5, 3))
    """

    def __init__(
        self,
        kind: str = "mcrbm",
        *,
        n_filters: int | None = None,
        n_means: int | None = None,
        n_components: int | None = 128,
        pooling: str = "identity",
        steps: int | str = "auto",
        device: str = "auto",
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.kind, self.pooling = kind, pooling
        self.n_filters, self.n_means = n_filters, n_means
        self.n_components, self.steps = n_components, steps
        self.device, self.random_state = device, random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn from X of shape (rows, columns). `y` is ignored."""
        device, seed = resolve_device(self.device), self._seed()
        require_choice("kind", self.kind, KINDS)
        require_choice("pooling", self.pooling, POOLINGS)
        for name in "n_components", "n_filters", "n_means":
            if getattr(self, name) is not None:
                require_count(f"{name} is None or", getattr(self, name))
        if self.steps != "auto":
            require_count("steps is 'auto' or", self.steps)
        plan = Plan(
            self.kind,
            self.pooling,
            self.n_components,
            self.n_filters,
            self.n_means,
        )
        # Reading records the columns. Should anything fail, this estimator
        # must still hold those of the model that it has.
        reader = copy(self)
        x = reader._read(X, fitting=True)

        steps = self.steps
        if steps == "auto":
            with seeded(seed):
                order = torch.randperm(len(x))
            held, rest = order.tensor_split([min(2000, 1 + len(x) // 10)])
            trial = Trainer(x[rest], plan, seed, device, self.verbose)
            steps = best_length(trial, x[held])
        trainer = Trainer(x, plan, seed, device, self.verbose)
        model, reader.log_z_error_ = trainer.train(int(steps))
        reader.model_, reader.design_ = trainer.finish(model), trainer.design
        reader.steps_ = int(steps)
        self.__dict__ = reader.__dict__
        return self

    def transform(self, X: ArrayLike) -> NDArray:
        """The hidden units' means: the gates, then the mean units."""
        return self._map(TableModel.features, X)

    def score_samples(self, X: ArrayLike) -> NDArray:
        """log p of each row, over the columns that varied in training."""
        energies = self._map(TableModel.free_energy, X)
        return self.model_.coordinates.log_jacobian() - energies

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean of `score_samples`, which `GridSearchCV` maximises."""
        return float(self.score_samples(X).mean())

    def sample(self, n: int = 1) -> NDArray:
        """n rows, each after 100 HMC transitions from a stored chain."""
        check_is_fitted(self, "model_")
        require_count("n is", n)
        model, blocks = self.model_, []
        rest = len(model.coordinates.varying) - model.field.inputs
        with seeded(self._seed()):
            for rows in (torch.arange(n) % len(model.chains)).split(512):
                lead = run_chains(
                    model.field, model.chains[rows], 100, model.hmc
                )
                y = torch.cat(
                    [lead, lead.new_empty(len(rows), rest).normal_()], 1
                )
                blocks.append(model.coordinates.inverse(y))
        return torch.cat(blocks).numpy()

    def inpaint(self, X: ArrayLike, mask: ArrayLike | None = None) -> NDArray:
        """X, with each missing entry replaced by its conditional mean.

        True in `mask` marks what is missing, in the shape of X or of one
        row. Without a mask, the NaNs are missing. Known entries come back
        exactly, and whatever lies under the mask has no effect.
        """
        x = self._read(X, check=False)
        _require_aligned(X, mask)
        missing = x.isnan() if mask is None else read_mask(mask, x.shape)
        _require_finite(x.where(~missing, 0), "Mask it, too.")
        coordinates = self.model_.coordinates
        with seeded(self._seed()):
            y = conditional_mean(
                self.model_,
                coordinates(x.where(~missing, coordinates.centre)),
                coordinates.whitening.analysis,
                missing[:, coordinates.varying],
                self.model_.hmc.step_size.item(),
            )
        return x.where(~missing, coordinates.inverse(y)).numpy()

    def save(self, path: str | Path) -> None:
        """Write one file, which `mvtut.load` opens."""
        check_is_fitted(self, "model_")
        names = getattr(self, "feature_names_in_", None)
        info = {
            "params": storable(self.get_params()),
            "design": self.design_,
            "steps": self.steps_,
            "log_z_error": self.log_z_error_,
            "names": None if names is None else names.tolist(),
        }
        checkpoint.save(path, "GatedMRF", self.model_.state_dict(), info)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        state, info = checkpoint.load(path, "GatedMRF")
        with checkpoint.restoring(path), seeded(0):
            self = cls(**info["params"])
            self.design_, self.steps_ = info["design"], info["steps"]
            self.log_z_error_ = info["log_z_error"]
            self.n_features_in_ = len(state["coordinates.centre"])
            if info["names"] is not None:
                self.feature_names_in_ = np.array(info["names"], dtype=object)
            width = len(state["coordinates.varying"])
            self.model_ = TableModel(
                Coordinates(self.n_features_in_, width),
                gated_energy(**self.design_).float(),
                len(state["chains"]),
            )
            self.model_.load_state_dict(state)
        return self

    @property
    def _n_features_out(self) -> int:
        return self.model_.field.features(self.model_.chains).shape[1]

    def _seed(self) -> int:
        return draw_seed(self.random_state)

    @torch.no_grad()
    def _map(
        self, method: Callable[[TableModel, Tensor], Tensor], X: ArrayLike
    ) -> NDArray:
        """In float64, so that no row's result depends on its neighbours."""
        blocks = self._read(X).split(BLOCK)
        model = deepcopy(self.model_).double()
        return torch.cat(
            [method(model, model.coordinates(x)) for x in blocks]
        ).numpy()

    def _read(
        self, X: ArrayLike, fitting: bool = False, check: bool = True
    ) -> Tensor:
        if not fitting:
            check_is_fitted(self, "model_")
        if isinstance(X, Tensor):
            X = X.detach().cpu().double().numpy()
        elif isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(float), np.nan)
        array = validate_data(
            self,
            X,
            reset=fitting,
            dtype=np.float64,
            order="C",
            force_writeable=True,
            ensure_all_finite=False,
            ensure_min_samples=MIN_ROWS if fitting else 1,
        )
        x = torch.from_numpy(array)
        if check:
            _require_finite(x, "Only `inpaint` takes missing values.")
        if fitting and x.shape[1] > MAX_COLUMNS:
            raise InputError(
                f"X has {x.shape[1]:,} columns, and the limit is "
                f"{MAX_COLUMNS:,}. Reduce them first, with PCA for one."
            )
        return x


def _require_finite(x: Tensor, advice: str) -> None:
    if not x.isfinite().all():
        row, column = (~x.isfinite()).nonzero()[0].tolist()
        value = "NaN" if x[row, column].isnan() else "infinite"
        raise InputError(f"X[{row}, {column}] is {value}. {advice}")


def _require_aligned(X: Any, mask: Any) -> None:
    """Tables are compared by position, so their labels must agree."""
    if hasattr(X, "axes") and hasattr(mask, "axes"):
        pairs = zip(X.axes[::-1], mask.axes[::-1], strict=False)
        if not all(ours.equals(theirs) for ours, theirs in pairs):
            raise InputError("The mask's rows or columns differ from X's.")
