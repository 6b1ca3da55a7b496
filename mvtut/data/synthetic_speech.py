"""The stand-in for TIMIT: buzz and hiss through three moving resonances."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.signal import ShortTimeFFT, windows

from mvtut.data.timit import Utterance
from mvtut.speech.frontend import HOP, RATE

# Three formants in hertz, then the strength of the buzz and of the hiss.
VOWELS = {
    "iy": (280, 2250, 3000, 1, 0.02),
    "ih": (400, 1950, 2600, 1, 0.02),
    "eh": (540, 1800, 2500, 1, 0.02),
    "ae": (680, 1700, 2400, 1, 0.02),
    "aa": (740, 1100, 2450, 1, 0.02),
    "ah": (620, 1250, 2400, 1, 0.02),
    "uw": (310, 900, 2250, 1, 0.02),
    "er": (480, 1350, 1700, 1, 0.02),
}
CONSONANTS = {
    "m": (250, 1000, 2200, 0.3, 0.01),
    "n": (250, 1500, 2600, 0.3, 0.01),
    "l": (360, 1100, 2800, 0.6, 0.01),
    "w": (300, 650, 2200, 0.6, 0.01),
    "s": (4500, 5800, 7000, 0, 0.4),
    "sh": (2400, 3300, 4800, 0, 0.5),
    "f": (1300, 3800, 6500, 0, 0.1),
    "z": (300, 4700, 6500, 0.2, 0.3),
}
SOUNDS = VOWELS | CONSONANTS | {"h#": (500, 1500, 2500, 0, 0.005)}


def _speak(
    phones: list[str], frames: NDArray, voice: float, rng: np.random.Generator
) -> NDArray:
    """`voice` scales the formants and the pitch."""
    targets = np.array([SOUNDS[phone] for phone in phones], float)
    targets *= rng.lognormal(0, 0.07, targets.shape)
    tracks = uniform_filter1d(targets.repeat(frames, 0), 4, 0)  # they glide
    stft = ShortTimeFFT(windows.hann(2 * HOP, sym=False), HOP, RATE)
    n = HOP * len(tracks)
    pitch = 120 * voice**4 * np.linspace(1.15, 0.85, n) / RATE
    buzz = 10 * np.diff(pitch.cumsum() // 1, prepend=0)
    sources = stft.stft(
        np.stack([buzz, rng.normal(size=n)]), p0=0, p1=len(tracks) + 1
    )
    tracks = np.vstack([tracks, tracks[-1:]]).T
    formants = voice * tracks[:3, None]
    offsets = (stft.f[:, None] - formants) / (50 + 0.04 * formants)
    resonance = (1 / (1 + offsets**2)).sum(0) + 0.01
    sound = stft.istft(resonance * (tracks[3:, None] * sources).sum(0), k1=n)
    return (0.1 * sound + 0.001 * rng.normal(size=n)).astype(np.float32)


def utterances(speakers: int = 16, each: int = 8) -> list[Utterance]:
    rng, spoken = np.random.default_rng(0), []
    for speaker in range(speakers):
        voice = rng.uniform(0.9, 1.15)
        for sentence in range(each):
            syllables = (
                str(rng.choice(list(kind)))
                for _ in range(12)
                for kind in (CONSONANTS, VOWELS)
            )
            phones = ["h#", *syllables, "h#"]
            frames = rng.integers(5, 14, len(phones))
            sound = _speak(phones, frames, voice, rng)
            names = f"voice{speaker:02}", f"{speaker}-{sentence}"
            spoken.append(
                Utterance(*names, sound, phones, HOP * frames.cumsum())
            )
    return spoken
