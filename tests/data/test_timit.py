import os
import shutil

import numpy as np
import pytest
import soundfile

from mvtut.data.timit import load_timit
from mvtut.errors import InputError


def write(path, rate=16_000, channels=1, seconds=0.5):
    path.parent.mkdir(parents=True, exist_ok=True)
    n = int(rate * seconds)
    tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(n) / rate)
    soundfile.write(
        path, np.tile(tone[:, None], channels), rate, format="NIST"
    )
    labels = path.with_suffix(".PHN" if path.suffix.isupper() else ".phn")
    labels.write_text(f"0 {n // 2} h#\r\n{n // 2} {n} aa\r\n")


@pytest.fixture
def sample(data_folder):
    for n in range(8):
        for sentence in "sa1", f"si{n}", "sx1":
            write(data_folder / f"timit/dr1-m{n}/{sentence}.wav")
    return data_folder / "timit"


def test_the_sample_keeps_speakers_and_sentences_apart(sample):
    corpus = load_timit()
    parts = corpus.train, corpus.validation, corpus.test
    assert [len({u.speaker for u in part}) for part in parts] == [5, 1, 2]
    assert not {u.sentence for u in corpus.train} & {"sa1", "sx1"}
    shutil.make_archive(sample.parent / "timit", "zip", sample.parent, "timit")
    shutil.rmtree(sample)
    sample.mkdir()
    (sample.parent / "timit.zip").rename(sample / "timit.zip")
    assert load_timit().describe() == corpus.describe()


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_a_licensed_copy_has_its_standard_test_sets(data_folder, case):
    names = [f"train/dr1/m{n}/si{n}.wav" for n in range(4)]
    for name in [*names, "test/dr1/mdab0/si8.wav", "test/dr1/mxyz0/si9.wav"]:
        write(data_folder / "timit" / case(f"timit/{name}"))
    assert [u.speaker for u in load_timit().test] == ["mdab0"]
    assert len(load_timit("complete").test) == 2
    assert "5 of 3,888" in load_timit().name
    real = data_folder / "timit" / case("timit")
    if os.name != "nt":  # where links need a privilege
        real = real.rename(data_folder / "far")
        for link in "one", "two":
            (data_folder / "timit" / link).symlink_to(real)
    assert "5 of 3,888" in load_timit().name
    shutil.rmtree(real / case("test"))
    with pytest.raises(InputError, match="core TEST"):
        load_timit()


def test_stereo_at_another_rate_gives_the_same_utterance(sample):
    before = load_timit().test[0]
    write(sample / "dr1-m0/si0.wav", rate=44_100, channels=2)
    after = load_timit().test[0]
    np.testing.assert_allclose(after.ends, before.ends)
    np.testing.assert_allclose(
        after.sound[99:-99], before.sound[99:-99], atol=2e-3
    )


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda p: p.with_suffix(".phn").unlink(), "no .phn file"),
        (lambda p: write(p, seconds=0), "is empty"),
        (lambda p: p.write_bytes(b""), "not audio"),
        (lambda p: p.with_suffix(".phn").write_text("0 8000 xx"), "Line 1"),
        (
            lambda p: p.with_suffix(".phn").write_text("0 99999 aa"),
            "cut short",
        ),
    ],
)
def test_damage_names_its_file(sample, spoil, message):
    spoil(sample / "dr1-m3/si3.wav")
    with pytest.raises(InputError, match=message) as caught:
        load_timit()
    assert "si3.wav" in str(caught.value)
