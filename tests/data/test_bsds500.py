import shutil
import tarfile

import numpy as np
import pytest
import torch
from PIL import Image

from mvtut.data.bsds500 import cut_patches, load_bsds500
from mvtut.errors import InputError


@pytest.fixture
def folder(data_folder):
    root = data_folder / "bsds500" / "BSR"
    for level, split in enumerate(["train", "train", "val", "test"]):
        place = root / "BSDS500/data/images" / split
        place.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (30, 20), (60 * level,) * 3).save(
            place / f"{level}.jpg"
        )
        (place / "Thumbs.db").write_text("not a picture")
        (place / f"._{level}.jpg").write_text("nor this")
    return root


def pack(folder):
    path = folder.with_name("BSR_bsds500.tgz")
    with tarfile.open(path, "w:gz") as archive:
        archive.add(folder, "BSR")
    shutil.rmtree(folder)
    return path


@pytest.mark.parametrize("packed", [False, True])
def test_the_archive_and_its_folder_give_the_same_splits(folder, packed):
    if packed:
        pack(folder)
    data = load_bsds500()
    levels = [
        [i.getpixel((0, 0))[0] for i in s] for s in (data.train, data.test)
    ]
    assert levels == [[0, 60], [120]]
    assert data.name == "BSDS500 (3 of 300 photographs)" and not data.stand_in


@pytest.mark.parametrize("packed", [False, True])
def test_damage_is_an_error(folder, packed):
    path = pack(folder) if packed else next(folder.rglob("1.jpg"))
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match=r"damaged.*cut short"):
        load_bsds500()


def test_the_stand_in_says_so(data_folder):
    data = load_bsds500()
    assert data.stand_in and data.name.startswith("stand-in")


def test_patches_are_windows_spread_over_their_grey_level():
    rows, columns = np.mgrid[:20, :30].astype(np.uint8)
    image = Image.fromarray(np.dstack([rows, columns, rows * 0]))
    patches = cut_patches([image], 3000, 4, colour=True, seed=0) * 256
    corner = patches.floor()[:, :2, :1, :1]
    offsets = torch.tensor(np.mgrid[:4, :4])
    assert (
        (patches.floor()[:, :2] - corner) == offsets
    ).float().mean() > 0.999
    assert corner.amax((0, 2, 3)).tolist() == [16, 26]
    assert patches[:, 2].std() == pytest.approx(12**-0.5, rel=0.02)
    assert cut_patches([image], 5, 4, colour=False, seed=0).shape == (
        5,
        1,
        4,
        4,
    )
