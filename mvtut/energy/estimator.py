"""`GatedMRF`: a gated MRF for any table of numbers, in its own units."""

import math
from collections.abc import Callable
from copy import deepcopy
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
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from mvtut import checkpoint
from mvtut.devices import resolve_device, seeded
from mvtut.energy.ais import log_partition
from mvtut.energy.fpcd import fit
from mvtut.energy.gated import gated_energy
from mvtut.energy.hmc import run_chains
from mvtut.energy.inpainting import conditional_mean
from mvtut.energy.table_model import Coordinates, TableModel, fit_coordinates
from mvtut.errors import InputError

MIN_ROWS, MAX_COLUMNS = 5, 5_000
LENGTHS = 30, 100, 300, 1_000, 3_000  # of the runs that steps="auto" tries
CHAINS = 1024  # kept for `sample`
BLOCK = 4096  # rows at a time, so that memory does not grow with the rows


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
            and longer runs, and keeps the one that explains them best.
        device: where to train. The fitted model lives on the CPU.
        verbose: whether to show progress bars.

    Attributes:
        model_: a `TableModel`, whose `field` is the `GatedEnergy`.
        steps_: the length of the run that was kept.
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
        n_components: int = 128,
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
        if self.steps != "auto" and not isinstance(
            self.steps, int | np.integer
        ):
            raise InputError(
                f"steps is 'auto' or a count, not {self.steps!r}."
            )
        x = self._read(X, fitting=True)
        order = torch.from_numpy(
            np.random.default_rng(seed).permutation(len(x))
        )
        auto = self.steps == "auto"
        held, train = order.tensor_split([auto * min(2000, 1 + len(x) // 10)])
        coordinates, noise = fit_coordinates(x, train)
        design = self._design(len(coordinates.varying))
        lead = torch.cat(
            [
                coordinates(b)[:, : design["inputs"]].float()
                for b in x.split(BLOCK)
            ]
        )
        noise = noise[: design["inputs"]].float()
        with seeded(seed):
            like = lead[train[:4000]]
            like = like + noise * torch.randn_like(like)

        best, misses = None, 0
        for steps in LENGTHS if auto else [int(self.steps)]:
            with seeded(seed):
                field = gated_energy(**design).to(device)
            label = f"{steps} steps" if self.verbose else None
            learner = fit(
                field,
                lead[train],
                steps,
                noise=noise,
                seed=seed,
                progress=label,
            ).cpu()
            log_z = log_partition(
                field, like, 30 + min(steps, 3000) // 20, seed=seed
            )
            with torch.no_grad():
                cost = field.free_energy(lead[held]).mean() + log_z.value
            # An uncertain log Z is more likely too low than too high.
            cost += 3 * log_z.error
            if best is None or cost < best[0]:
                best, misses = (cost, steps, learner, field, log_z), 0
            elif (misses := misses + 1) == 2:
                break

        assert best is not None
        _, self.steps_, learner, field, log_z = best
        assert learner.hmc
        self.model_ = TableModel(coordinates, field, CHAINS)
        self.model_.hmc = learner.hmc
        with seeded(seed):  # from the data, so that each mode gets its share
            start = like[torch.arange(CHAINS) % len(like)]
            self.model_.chains = run_chains(field, start, 50, learner.hmc)
        self.model_.log_z.fill_(log_z.value)
        self.design_, self.log_z_error_ = design, log_z.error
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
        if n < 1:
            raise InputError(f"Cannot draw {n} samples.")
        model, blocks = self.model_, []
        rest = len(model.coordinates.varying) - model.field.inputs
        with seeded(self._seed()):
            for rows in (torch.arange(n) % len(model.chains)).split(512):
                lead = run_chains(
                    model.field, model.chains[rows], 100, model.hmc
                )
                y = torch.cat([lead, torch.randn(len(rows), rest)], 1)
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
        missing = x.isnan() if mask is None else _read_mask(mask, x.shape)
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
        params = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params().items()
        }
        if isinstance(self.random_state, np.random.RandomState):
            params["random_state"] = None
        names = getattr(self, "feature_names_in_", None)
        info = {
            "params": params | {"device": str(self.device)},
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
                gated_energy(**self.design_),
                len(state["chains"]),
            )
            self.model_.load_state_dict(state)
        return self

    @property
    def _n_features_out(self) -> int:
        return self.model_.field.features(self.model_.chains).shape[1]

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _design(self, width: int) -> dict[str, Any]:
        inputs = int(min(width, self.n_components))
        filters, means = self.n_filters, self.n_means
        return {
            "kind": self.kind,
            "pooling": self.pooling,
            "inputs": inputs,
            "filters": int(
                math.ceil(1.5 * inputs) if filters is None else filters
            ),
            "means": int(max(16, inputs) if means is None else means),
        }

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
        array = validate_data(
            self,
            X.numpy(force=True) if isinstance(X, Tensor) else X,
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


def _read_mask(mask: ArrayLike, shape: torch.Size) -> Tensor:
    array = np.asarray(mask)
    if array.shape not in (shape, shape[1:]):
        raise InputError(
            f"The mask has shape {array.shape}. It needs that of X, "
            f"{tuple(shape)}, or of one row, {tuple(shape[1:])}."
        )
    if not np.isin(array, (0, 1)).all():
        raise InputError("The mask may hold only True (missing) and False.")
    return torch.from_numpy(array.astype(bool)).expand(shape)
