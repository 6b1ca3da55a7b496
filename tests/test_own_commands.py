"""`mvtut fit`, `check` and `inpaint`, on files as people have them."""

import io
import re

import imagecodecs
import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps
from scipy.ndimage import binary_erosion
from skimage.data import astronaut

from mvtut.masks import occlusion

FACE = astronaut()[75:175, 175:275][:, :96]
HOLE = occlusion("nose", (100, 96)).numpy()


def test_fit_then_check_finds_planted_swaps(mvtut, tmp_path, caplog):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(120, 4))
    ids = pd.Index(["=1+1", "-5", *(f"s{n}" for n in range(118))], name="tube")
    for name in "abc":
        table = pd.DataFrame(
            z + 0.1 * rng.normal(size=z.shape), ids
        ).add_prefix(name)
        if name == "b":
            table.iloc[[10, 11]] = table.iloc[[11, 10]].to_numpy()
            table = table[::-1].drop("s50")
        table.to_csv(tmp_path / f"{name}.csv")
    pd.Series(z[:, 0] > 0, ids, name="big").astype(int).to_csv(
        tmp_path / "y.csv"
    )
    status, out = mvtut("fit a.csv b.csv c.csv --labels y.csv --out m")
    assert status == 0 and "120 items, joined on 'tube'" in out
    assert "b.csv lacks 1" in caplog.text

    status, out = mvtut("check m a.csv b.csv c.csv --figure f.png")
    report = pd.read_csv(io.StringIO(out), index_col="tube")
    assert status == 0 and list(report.index) == ["'=1+1", *ids[1:]]
    flagged = report[report["mismatch"] > 0.5]
    assert flagged["odd_view"].to_dict() == {"s8": "b.csv", "s9": "b.csv"}
    assert report["missing"].dropna().to_dict() == {"s50": "b.csv"}
    assert (report["label"] == (z[:, 0] > 0)).mean() > 0.85
    assert Image.open(tmp_path / "f.png").width > 500

    for line, message in [
        ("check m a.csv b.csv", "3 files"),
        ("check m b.csv a.csv c.csv", "lacks the column 'a0'"),
        ("check a.csv a.csv b.csv c.csv", "not a safetensors"),
        ("fit a.csv b.csv --out a.csv", "is an input too"),
        ("fit a.csv b.csv --out c.csv", "not such a model"),
        (
            "inpaint f.png --mask eyes --out g.png --model m",
            "not a model of pic",
        ),
    ]:
        assert re.search(message, mvtut(line)[0])


def saved(name, folder):
    """Writes the face in one way. Gives its pixels as they are displayed."""
    image, path = Image.fromarray(FACE), folder / name
    deep = FACE.astype(np.uint16) * 256 + FACE[::-1]
    match path.stem:
        case "deep" | "deepgrey":
            pixels = deep if path.stem == "deep" else deep[..., 0].copy()
            path.write_bytes(imagecodecs.png_encode(pixels))
            return pixels
        case "turned":
            image = image.rotate(90, expand=True)
            image.getexif()[0x0112] = 6
            image.save(path, exif=image.getexif())
        case "RGBA" | "LA":
            image.putalpha(Image.fromarray(FACE[::-1, :, 1]))
            image.convert(path.stem).save(path)
        case _:
            image.convert(path.stem).save(path)
    shown = ImageOps.exif_transpose(Image.open(path))
    return np.asarray(
        shown.convert("RGB") if shown.mode in ("P", "CMYK") else shown
    )


@pytest.mark.parametrize("model", ["faces", "images"])
@pytest.mark.parametrize(
    "name",
    [
        "L.png",
        "RGB.jpg",
        "RGB.tif",
        "RGBA.png",
        "LA.png",
        "P.png",
        "CMYK.jpg",
        "deep.png",
        "deepgrey.png",
        "turned.jpg",
        "turned.png",
        "turned.tif",
    ],
)
def test_inpaint_changes_the_mask_alone(mvtut, tmp_path, name, model):
    before = saved(name, tmp_path)
    status, out = mvtut(
        f"inpaint {name} --mask nose --out o.png --model {model}"
    )
    after = imagecodecs.png_decode((tmp_path / "o.png").read_bytes())
    assert status == 0 and "model" in out
    assert after.shape == before.shape and after.dtype == before.dtype
    assert (after[~HOLE] == before[~HOLE]).all()
    change = np.abs(after / 1 - before)[HOLE] / np.iinfo(before.dtype).max
    assert 0.003 < change.mean() < 0.15
    if "A." in name:
        assert (after[..., -1] == before[..., -1]).all()


@pytest.mark.parametrize("model", ["faces", "images"])
def test_masks_as_people_paint_them_hide_what_is_under_them(
    mvtut, tmp_path, model
):
    painted = np.zeros((100, 96, 4), np.uint8)
    painted[HOLE, 3] = 110
    soft = np.uint8(20) * HOLE + np.uint8(235) * binary_erosion(HOLE)
    results = []
    for n, mask in enumerate([HOLE, HOLE.astype(np.uint8), painted, soft]):
        Image.fromarray(mask).save(tmp_path / "m.png")
        spoilt = np.where(HOLE[..., None], np.uint8(80 * n), FACE)
        Image.fromarray(spoilt).save(tmp_path / "i.png")
        assert (
            mvtut(f"inpaint i.png --mask m.png --out o.png --model {model}")[0]
            == 0
        )
        results.append((tmp_path / "o.png").read_bytes())
    assert len(set(results)) == 1


@pytest.mark.parametrize(
    "line, message",
    [
        ("RGB.png --mask ears --out o.png", "neither a file nor one of: eyes"),
        ("RGB.png --mask small.png --out o.png", "is 5×4 pixels.*96×100"),
        ("RGB.png --mask eyes --out o.jpg", r"must end in \.png"),
        ("RGB.png --mask eyes --out RGB.png", "is an input too"),
        ("RGB.png --mask eyes --out o.png --model cats", "faces, images"),
        ("RGB.png --mask RGB.png --out o.png", "many shades"),
        ("cut.png --mask eyes --out o.png", "cut.png is damaged"),
        ("small.png --mask small.png --out o.png", "hides all"),
    ],
)
def test_bad_pictures_get_one_message(mvtut, tmp_path, line, message):
    saved("RGB.png", tmp_path)
    (tmp_path / "cut.png").write_bytes(
        (tmp_path / "RGB.png").read_bytes()[:900]
    )
    Image.new("L", (5, 4), 255).save(tmp_path / "small.png")
    assert re.fullmatch(f"Error: .*{message}.*", mvtut(f"inpaint {line}")[0])
    assert not list(tmp_path.glob("o.*"))


def test_an_erased_hole_becomes_opaque_in_a_deep_tiff(mvtut, tmp_path):
    planes = np.dstack([FACE[..., 0], 255 * ~HOLE]).astype(np.uint16) * 257
    (tmp_path / "i.png").write_bytes(imagecodecs.png_encode(planes))
    assert mvtut("inpaint i.png --mask nose --out o.tif")[0] == 0
    after = imagecodecs.tiff_decode((tmp_path / "o.tif").read_bytes())
    assert (after[~HOLE] == planes[~HOLE]).all() and after[..., 1].all()
