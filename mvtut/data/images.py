"""Labelled images, together with where they came from."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True)
class Split:
    images: Tensor  # (n, channels, height, width) uint8
    labels: Tensor  # (n,) int64

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor | slice) -> "Split":
        return Split(self.images[rows], self.labels[rows])


@dataclass(frozen=True)
class ImageSet:
    name: str
    train: Split
    test: Split
    stand_in: bool

    def __str__(self) -> str:
        return self.name

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "stand_in": self.stand_in,
            "train": len(self.train),
            "test": len(self.test),
        }

    def for_tuning(self) -> "ImageSet":
        """The same set with a fixed tenth of `train` in place of `test`."""
        generator = torch.Generator().manual_seed(0)
        order = torch.randperm(len(self.train), generator=generator)
        held, kept = order.tensor_split([len(order) // 10])
        return replace(self, train=self.train[kept], test=self.train[held])


def real_set(
    name: str, train: Split, test: Split, official: tuple[int, int]
) -> ImageSet:
    """A set read from its files. If they are cut short, its name says so."""
    splits = zip(("training", "test"), (train, test), official, strict=True)
    parts = [
        f"{len(split):,} of {size:,} {label} images"
        for label, split, size in splits
        if len(split) != size
    ]
    name += f" ({', '.join(parts)})" if parts else ""
    return ImageSet(name, train, test, stand_in=False)
