import gzip

import numpy as np
import pytest
import torch
from scipy.io import savemat

from mvtut.data.mnist import load_mnist
from mvtut.data.svhn import load_svhn
from mvtut.errors import InputError

IMAGES = "mnist/train-images-idx3-ubyte.gz"
LABELS = "mnist/t10k-labels-idx1-ubyte.gz"
MAT = "svhn/test_32x32.mat"


@pytest.mark.parametrize("load, channel", [(load_mnist, 0), (load_svhn, 2)])
def test_pixels_meet_their_labels(small_digits, load, channel):
    data = load()
    assert not data.stand_in and "200 of" in data.name
    for split in data.train, data.test:
        assert split.labels.tolist() == [i % 10 for i in range(len(split))]
        assert (split.images[:, channel, 0, 1] == 20 * split.labels).all()


def test_unzipped_mnist_is_the_same(small_digits):
    zipped = load_mnist()
    for path in list((small_digits / "mnist").iterdir()):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    assert torch.equal(load_mnist().train.images, zipped.train.images)


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.97])
@pytest.mark.parametrize("name", [IMAGES, LABELS, MAT])
def test_a_truncated_file_is_an_error_not_a_stand_in(small_digits, name, kept):
    path = small_digits / name
    content = path.read_bytes()
    path.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(InputError, match=f"{path.name} is damaged"):
        load_mnist(), load_svhn()


def inside(change):
    def spoil(path):
        content = change(gzip.decompress(path.read_bytes()))
        path.write_bytes(gzip.compress(content))

    return spoil


@pytest.mark.parametrize(
    "name, spoil, message",
    [
        (IMAGES, inside(lambda b: b[:-1]), "does not hold the 200"),
        (IMAGES, inside(lambda b: b[:4] + b"\xff" + b[5:]), "claims to hold"),
        (IMAGES, inside(lambda b: b"<html>" + b), "header"),
        (LABELS, inside(lambda b: b[:-1] + b"\x0a"), "above 9"),
        (LABELS, inside(lambda b: b[:7] + b"\x31" + b[8:-1]), "49 labels"),
        (LABELS, lambda p: p.unlink(), "incomplete.*t10k-labels"),
        (MAT, lambda p: savemat(p, {"digitStruct": 1}), "lacks"),
        (MAT, lambda p: savemat(p, {"X": np.ones(3), "y": [1]}), "shape"),
    ],
)
def test_wrong_content_is_named(small_digits, name, spoil, message):
    spoil(small_digits / name)
    with pytest.raises(InputError, match=message):
        load_mnist(), load_svhn()


@pytest.mark.parametrize(
    "load, shape", [(load_mnist, (1, 28, 28)), (load_svhn, (3, 32, 32))]
)
def test_stand_ins_say_what_they_are(data_folder, caplog, load, shape):
    data = load()
    assert data.stand_in and data.name.startswith("stand-in")
    assert len(caplog.messages) == 1 and "stand-in" in caplog.messages[0]
    for split in data.train, data.test:
        assert split.images.shape == (len(split), *shape)
        assert split.labels.bincount().tolist() == [len(split) // 10] * 10


def test_tuning_never_touches_the_test_images(small_digits):
    def keys(split):
        return {image.numpy().tobytes() for image in split.images}

    data = load_mnist()
    tuning = data.for_tuning()
    assert (len(tuning.train), len(tuning.test)) == (180, 20)
    assert keys(tuning.train) | keys(tuning.test) == keys(data.train)
