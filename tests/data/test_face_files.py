import io
import tarfile

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from mvtut.data.faces import load_expressions, load_lfw
from mvtut.errors import InputError

FACES = np.random.default_rng(0).integers(
    256, size=(30, 48, 48), dtype=np.uint8
)


def place(folder, name):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    return folder / name


def test_lfw_keeps_people_apart_and_reports_damage(data_folder):
    path = place(data_folder, "lfw/lfw48.npz")
    np.savez(path, images=FACES, subjects=np.arange(30) // 2)
    lfw = load_lfw()
    assert lfw.test.labels.tolist() == [0, 0, 10, 10]
    assert lfw.validation.labels.tolist() == [1, 1, 11, 11]
    assert len(lfw.train) == 22 and "30 of 13,233" in lfw.name
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(InputError, match="damaged"):
        load_lfw()


def test_lfw_is_cropped_from_its_archive(data_folder):
    photo = np.zeros((250, 250), np.uint8)
    photo[77:189, 69:181] = 200
    with tarfile.open(
        place(data_folder, "lfw/lfw-funneled.tgz"), "w:gz"
    ) as tar:
        for person in "ABC":
            Image.fromarray(photo).save(
                buffer := io.BytesIO(), "JPEG", quality=99
            )
            member = tarfile.TarInfo(
                f"lfw_funneled/{person}/{person}_0001.jpg"
            )
            member.size = buffer.tell()
            tar.addfile(member, io.BytesIO(buffer.getvalue()))
    assert (load_lfw().test.images.float() - 200).abs().max() < 5


def test_without_files_there_is_a_stand_in_and_no_expressions(data_folder):
    assert load_lfw().stand_in and load_expressions() is None


def test_fer2013_leaves_out_test_faces_that_were_trained_on(data_folder):
    usages = [
        "Training",
        "Training",
        "PublicTest",
        "PrivateTest",
        "PrivateTest",
    ]
    rows = [
        f"{n},{usage},{' '.join(map(str, FACES[n % 4].ravel()))}"
        for n, usage in enumerate(usages)
    ]
    path = place(data_folder, "fer2013/fer2013.csv")
    path.write_text(
        "\r\n".join(["emotion, Usage, pixels", *rows]), "utf-8-sig"
    )
    fer = load_expressions()
    assert fer.test.labels.tolist() == [3]
    assert (fer.test.images[0, 0].numpy() == FACES[3]).all()
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match=r"damaged.*Kaggle"):
        load_expressions()


def test_tfd_is_split_by_its_first_fold(data_folder):
    stored = {
        "images": FACES[:5],
        "labs_ex": np.array([[-1, 1, 4, 7, 2]]).T,
        "folds": np.array([[0, 1, 2, 3, 3]] * 5).T,
    }
    savemat(path := place(data_folder, "tfd/TFD_48x48.mat"), stored)
    tfd = load_expressions()
    assert tfd.train.labels.tolist() == [-1, 0]
    assert tfd.test.labels.tolist() == [6, 1]
    assert (tfd.validation.images[0, 0].numpy() == FACES[2]).all()
    savemat(path, {"images": FACES})
    with pytest.raises(InputError, match="labs_ex"):
        load_expressions()
