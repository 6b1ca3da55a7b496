"""Expression recognition: clean, with few labels, and under occlusion."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mvtut.data.faces import Faces
from mvtut.data.images import Split
from mvtut.experiments.face_settings import Settings
from mvtut.faces.model import FaceModel
from mvtut.faces.recognition import BASELINES, Method, linear_on
from mvtut.masks import OCCLUSIONS, occlusion

Scores = dict[str, Any]


def repairs(model: FaceModel) -> dict[str, Callable[[Tensor, str], Tensor]]:
    """What may be done about an occlusion, before a classifier sees it."""
    return {
        "black": lambda x, name: x * ~occlusion(name),
        "gaussian": lambda x, name: torch.from_numpy(
            model.inpaint(x, name, depth=0)
        ),
        "filled": lambda x, name: torch.from_numpy(model.inpaint(x, name)),
    }


def _unpack(split: Split) -> tuple[Tensor, NDArray]:
    return split.images[:, 0] / 255, split.labels.numpy()


class Study:
    """Each method, tuned once on clean faces for each number of labels."""

    def __init__(
        self, model: FaceModel, data: Faces, settings: Settings, seed: int
    ) -> None:
        labelled = data.train[data.train.labels >= 0]
        order = np.random.default_rng(seed).permutation(len(labelled))
        self.counts = sorted(
            {min(n or len(order), len(order)) for n in settings.labels}
        )
        self.few = min(settings.few_labels, self.counts[-1])
        rows = torch.tensor(order[: self.counts[-1]])
        self.x, self.y = _unpack(labelled[rows])
        held = slice(settings.test_expressions)
        self.validation = _unpack(data.validation[held])
        self.test_x, self.test_y = _unpack(data.test[held])
        self.model = model
        self.methods = BASELINES | {"deep": linear_on(model.describe)}
        self.tuned: dict[tuple[Method, int], tuple[Any, float]] = {}

    def curve(self, method: Method, counts: list[int]) -> dict[str, float]:
        """Accuracy on clean faces, against the number of labels."""
        X = method.describe(self.x[: max(counts)])
        held = method.describe(self.validation[0]), self.validation[1]
        test = method.describe(self.test_x), self.test_y
        for n in counts:
            self.tuned[method, n] = method.tune(X[:n], self.y[:n], *held)
        return {str(n): self.tuned[method, n][0].score(*test) for n in counts}

    def clean(self) -> Scores:
        counts = sorted({*self.counts, self.few})
        return {
            name: self.curve(
                method, [n for n in counts if method.scales or n <= self.few]
            )
            for name, method in self.methods.items()
        }

    def layers(self) -> list[float]:
        """Accuracy from each layer's units, with the few labels."""
        above = (
            linear_on(partial(self.model.describe, layer=layer))
            for layer in range(2, len(self.model.stack.layers) + 1)
        )
        return [
            self.curve(method, [self.few])[str(self.few)]
            for method in (self.methods["deep"], *above)
        ]

    def occluded(self, name: str) -> Scores:
        """Accuracy by protocol, method and repair, under one occlusion."""
        scores: Scores = {"case1_all": {}, "case1": {}, "case2": {}}
        for repair, mend in repairs(self.model).items():
            test = mend(self.test_x, name)
            both_cases = repair != "gaussian"
            train = mend(self.x[: self.few], name) if both_cases else None
            for key, method in self.methods.items():
                clean, setting = self.tuned[method, self.few]
                contestants = {}
                if method.scales:
                    best = self.tuned[method, self.counts[-1]][0]
                    contestants["case1_all"] = best
                if train is not None:
                    contestants["case1"] = clean
                    contestants["case2"] = method.classifier(setting).fit(
                        method.describe(train), self.y[: self.few]
                    )
                X = method.describe(test) if contestants else None
                for protocol, classifier in contestants.items():
                    row = scores[protocol].setdefault(key, {})
                    row[repair] = classifier.score(X, self.test_y)
        return scores


def recognise(
    model: FaceModel, data: Faces, settings: Settings, seed: int
) -> Mapping[str, Any]:
    study = Study(model, data, settings, seed)
    return {
        "labels": {"few": study.few, "all": study.counts[-1]},
        "test_faces": len(study.test_y),
        "clean": study.clean(),
        "layers": study.layers(),
        "occluded": {name: study.occluded(name) for name in OCCLUSIONS},
    }
