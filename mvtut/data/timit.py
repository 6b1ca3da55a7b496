"""TIMIT: read sentences with their phones' times; licensed, or the sample."""

import io
import math
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import resample_poly

from mvtut.data.sources import TIMIT, damaged, locate, walk
from mvtut.errors import InputError
from mvtut.speech.frontend import RATE, WINDOW
from mvtut.speech.phones import PHONES

CORE_TEST = [
    "fdhc0",
    "felc0",
    "fjlm0",
    "fmgd0",
    "fmld0",
    "fnlp0",
    "fpas0",
    "fpkt0",
    "mbpm0",
    "mcmj0",
    "mdab0",
    "mgrt0",
    "mjdh0",
    "mjln0",
    "mjmp0",
    "mklt0",
    "mlll0",
    "mlnt0",
    "mnjm0",
    "mpam0",
    "mtas1",
    "mtls0",
    "mwbt0",
    "mwew0",
]
TEST_SIZES = {"core": 192, "complete": 1344}


@dataclass(frozen=True)
class Utterance:
    speaker: str
    sentence: str
    sound: NDArray  # mono, at 16 kHz
    phones: list[str]
    ends: NDArray  # of each phone, in samples


@dataclass(frozen=True)
class Corpus:
    name: str
    train: list[Utterance]
    validation: list[Utterance]
    test: list[Utterance]
    stand_in: bool

    def __str__(self) -> str:
        return self.name

    def describe(self) -> dict[str, Any]:
        parts = "train", "validation", "test"
        return vars(self) | {part: len(getattr(self, part)) for part in parts}

    def for_tuning(self) -> "Corpus":
        return replace(self, test=self.validation)


def read_utterance(name: PurePath, audio: bytes, labels: bytes) -> Utterance:
    """Any format that libsndfile reads, such as SPHERE, at any rate."""
    import soundfile

    try:
        sound, rate = soundfile.read(io.BytesIO(audio), always_2d=True)
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"{name} is not audio: {error.error_string}"
        ) from error
    if len(sound) * RATE < WINDOW * rate or not np.isfinite(sound).all():
        raise InputError(f"{name} is empty, under 25 ms long, or holds NaN.")
    phones, ends = [], []
    lines = labels.decode("utf-8-sig", "replace").lower().splitlines()
    for number, line in enumerate(lines, 1):
        match line.split():
            case []:
                continue
            case [_, end, phone] if end.isdigit() and phone in PHONES:
                phones.append(phone)
                ends.append(int(end))
            case _:
                raise InputError(
                    f"Line {number} of the labels of {name} needs a start, "
                    f"an end and a TIMIT phone, not '{line[:40]}'."
                )
    slack = rate // 4  # TIMIT's own labels can stop a little short
    if not ends or ends != sorted(ends) or abs(ends[-1] - len(sound)) > slack:
        raise InputError(
            f"The labels of {name} must run in order to the end of its "
            f"{len(sound):,} samples. Is one file cut short, or resampled?"
        )
    common = math.gcd(RATE, rate)
    mono = resample_poly(sound.mean(1), RATE // common, rate // common)
    return Utterance(
        name.parent.name.lower().rpartition("-")[2],
        name.stem.lower(),
        mono.astype(np.float32),
        phones,
        np.array(ends) * RATE / rate,
    )


def _read_all(
    files: dict[PurePath, Callable[[], bytes]],
) -> dict[PurePath, Utterance]:
    """All but the two dialect sentences, which every speaker reads."""
    lowered = {PurePath(str(name).lower()): name for name in files}
    utterances = {}
    for name, real in sorted(lowered.items()):
        if name.suffixes != [".wav"] or name.name.startswith((".", "sa")):
            continue
        if name.with_suffix(".phn") not in lowered:
            raise InputError(f"{real} has no .phn file of labels beside it.")
        labels = files[lowered[name.with_suffix(".phn")]]()
        utterances[real] = read_utterance(real, files[real](), labels)
    return utterances


def load_timit(test_set: str = "core") -> Corpus:
    """A licensed copy is tested on its "core" or its "complete" test set."""
    paths = locate(TIMIT)
    if paths is None:
        from mvtut.data.synthetic_speech import utterances

        return split(f"stand-in for TIMIT ({TIMIT.stand_in})", utterances())
    path = paths[0]
    if path.is_dir():
        found = _read_all({p: p.read_bytes for p in walk(path)})
        found = {p.relative_to(path): u for p, u in found.items()}
    else:
        try:
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
                found = _read_all(
                    {PurePath(n): partial(archive.read, n) for n in names}
                )
        except (zipfile.BadZipFile, zlib.error) as error:
            raise damaged(TIMIT, path, "it is cut short or garbled") from error
    # A second copy of a sentence counts once.
    once = {(u.speaker, u.sentence): (name, u) for name, u in found.items()}
    train, test = (
        [u for name, u in once.values() if part in map(str.lower, name.parts)]
        for part in ("train", "test")
    )
    if not train and not test:
        return split("TIMIT's free sample", [u for _, u in once.values()])
    test = [
        u for u in test if test_set == "complete" or u.speaker in CORE_TEST
    ]
    if not train or not test:
        raise InputError(f"{path} lacks TIMIT's TRAIN or its {test_set} TEST.")
    counts, whole = len(train) + len(test), 3696 + TEST_SIZES[test_set]
    part = f", {counts:,} of {whole:,} sentences" * (counts != whole)
    return split(f"TIMIT ({test_set} test set{part})", train, test)


def split(
    name: str, pool: list[Utterance], test: list[Utterance] | None = None
) -> Corpus:
    """No speaker is in two parts, and no test sentence is trained on."""
    speakers = sorted({utterance.speaker for utterance in pool})
    if test is None:
        test = [u for u in pool if u.speaker in speakers[::4]]
        speakers = [s for s in speakers if s not in speakers[::4]]
    held = speakers[2 :: max(6, len(speakers) // 24)]
    validation = [u for u in pool if u.speaker in held]
    heard = {u.sentence for u in test}
    train = [
        u
        for u in pool
        if u.speaker in set(speakers) - set(held) and u.sentence not in heard
    ]
    if not (train and validation and test):
        raise InputError(f"{name} has too few speakers to train and test on.")
    return Corpus(name, train, validation, test, name.startswith("stand-in"))
