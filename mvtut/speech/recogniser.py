"""An acoustic model and a decoder together, and the baseline built so."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from mvtut.speech.frontend import HOP, WINDOW, filter_bank, mfcc
from mvtut.speech.hmm import Decoder, even_alignment, realign
from mvtut.speech.mixtures import StateMixtures
from mvtut.speech.phones import error_rate

Acoustics = Callable[[NDArray], NDArray]  # filter bank → log p(frame | state)


class Labelled(Protocol):
    @property
    def sound(self) -> NDArray: ...
    @property
    def phones(self) -> list[str]: ...
    @property
    def ends(self) -> NDArray: ...


@dataclass(frozen=True)
class Recogniser:
    acoustics: Acoustics
    decoder: Decoder

    def __call__(self, sound: NDArray) -> list[tuple[str, int]]:
        """Each phone that it hears at 16 kHz, with its first frame."""
        return self.decoder.decode(self.acoustics(filter_bank(sound)))

    def error_rate(self, utterances: Sequence[Labelled]) -> float:
        guesses = ([phone for phone, _ in self(u.sound)] for u in utterances)
        return error_rate((u.phones for u in utterances), guesses)


def tune(
    acoustics: Acoustics, decoder: Decoder, held: Sequence[Labelled]
) -> tuple[Recogniser, float]:
    """With the weight and penalty that suit `held`, and its error there."""
    scores = [acoustics(filter_bank(u.sound)) for u in held]

    def error(candidate: Decoder) -> float:
        guesses = ([phone for phone, _ in candidate.decode(s)] for s in scores)
        return error_rate((u.phones for u in held), guesses)

    candidates = [
        replace(decoder, weight=weight, penalty=weight * share)
        for weight in (1.0, 1.5, 2.5, 4.0, 6.0)
        for share in (-2.0, -1.0, 0.0, 1.0)
    ]
    errors = [error(candidate) for candidate in candidates]
    return Recogniser(acoustics, candidates[np.argmin(errors)]), min(errors)


def align(utterances: Sequence[Labelled], seed: int) -> list[NDArray]:
    """Each frame's state: from the labels' times, then by Viterbi training."""
    features = [mfcc(filter_bank(u.sound)) for u in utterances]
    paths = [
        even_alignment(u.phones, u.ends, WINDOW / 2 + HOP * np.arange(len(x)))
        for u, x in zip(utterances, features, strict=True)
    ]
    for _ in range(2):
        model = StateMixtures(np.vstack(features), np.hstack(paths), 500, seed)
        for index, (u, x) in enumerate(zip(utterances, features, strict=True)):
            if (path := realign(u.phones, model(x))) is not None:
                paths[index] = path
    return paths


def gmm_hmm(
    banks: Sequence[NDArray],
    states: NDArray,
    decoder: Decoder,
    held: Sequence[Labelled],
    frames_each: Sequence[int],
    seed: int,
) -> Recogniser:
    """Mixtures on MFCCs, of the size that does best on `held`."""
    x = np.vstack([mfcc(bank) for bank in banks])

    def with_size(frames: int) -> tuple[Recogniser, float]:
        mixtures = StateMixtures(x, states, frames, seed)
        return tune(lambda bank: mixtures(mfcc(bank)), decoder, held)

    return min(map(with_size, frames_each), key=lambda pair: pair[1])[0]
