"""From sound at 16 kHz to a vector every 10 ms."""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import dct, rfft, rfftfreq
from torch import Tensor

RATE, WINDOW, HOP = 16_000, 400, 160  # 25 ms, every 10 ms
FILTERS, CONTEXT = 39, 15


def mel(hertz: NDArray | float) -> NDArray:
    return 1127 * np.log1p(np.asarray(hertz) / 700)


def triangles(stretch: float = 1.0) -> NDArray:
    """(frequencies, 39) weights, evenly spaced in pitch as it is heard.

    `stretch` scales the low frequencies, as a shorter vocal tract would.
    """
    top = RATE / 2
    knee = 0.75 * top / max(1, stretch)
    hertz = np.interp(
        rfftfreq(512, 1 / RATE), [0, knee, top], [0, knee * stretch, top]
    )
    centres = np.linspace(mel(40), mel(top), FILTERS + 2)
    distance = np.abs(mel(hertz)[:, None] - centres[1:-1])
    return (1 - distance / (centres[1] - centres[0])).clip(min=0)


def filter_bank(sound: NDArray, stretch: float = 1.0) -> NDArray:
    """(frames, 40): 39 log filter outputs and the log energy.

    Each is less its mean over the sentence, which removes the loudness and
    the microphone.
    """
    sharpened = np.append(sound[:1], sound[1:] - 0.97 * sound[:-1])
    frames = sliding_window_view(sharpened, WINDOW)[::HOP] * np.hamming(WINDOW)
    power = np.abs(rfft(frames, 512)) ** 2
    outputs = np.column_stack([power @ triangles(stretch), power.sum(1)])
    logs = np.log(outputs + 1e-10 * outputs.max() + 1e-30)
    return (logs - logs.mean(0)).astype(np.float32)


def _slopes(x: NDArray) -> NDArray:
    """Of the least-squares line through five frames."""
    padded = np.pad(x, [(2, 2), (0, 0)], "edge")
    return sliding_window_view(padded, 5, 0) @ np.arange(-2, 3) / 10


def mfcc(bank: NDArray) -> NDArray:
    """Twelve cepstral coefficients and the energy, with two derivatives."""
    cepstra = dct(bank[:, :FILTERS], norm="ortho")[:, 1:13]
    x = np.column_stack([cepstra, bank[:, FILTERS]])
    return np.column_stack([x, _slopes(x), _slopes(_slopes(x))])


def context_rows(lengths: list[int]) -> Tensor:
    """For sentences laid end to end, the 15 frames round each: (frames, 15).

    >>> context_rows([2, 9])[1, 5:10].tolist()
    [0, 0, 1, 1, 1]
    """
    reach = torch.arange(CONTEXT) - CONTEXT // 2
    starts = np.cumsum([0, *lengths[:-1]])
    return torch.cat(
        [
            (torch.arange(n)[:, None] + reach).clamp(0, n - 1) + start
            for n, start in zip(lengths, starts, strict=True)
        ]
    )
