"""A user's picture, read as it is displayed and written back as it was."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy.ndimage import binary_dilation

from mvtut.errors import InputError
from mvtut.files import write_atomically

MAX_PIXELS = 64_000_000
ORIENTATION, PHOTOMETRIC, PLANAR = 274, 262, 284  # tags of EXIF and TIFF


@dataclass
class Picture:
    colour: NDArray  # (height, width, 1 or 3), uint8 or uint16
    alpha: NDArray  # (height, width, 0 or 1)
    profile: bytes | None = None  # ICC

    @property
    def white(self) -> int:
        return int(np.iinfo(self.colour.dtype).max)


def read_picture(path: Path) -> Picture:
    content = Path(path).read_bytes()
    try:
        with warnings.catch_warnings(action="ignore"):  # our limit is lower
            image = Image.open(io.BytesIO(content))
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        planes = _planes(image, content)
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} has over 64 megapixels.") from error
    except (OSError, RuntimeError, SyntaxError, ValueError) as error:
        raise InputError(
            f"{path} is damaged, or is not a PNG, JPEG or TIFF."
        ) from error
    if planes.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{path} has an unusual depth. Save it as a PNG.")
    colours = 3 if planes.shape[2] > 2 else 1
    profile = None if image.mode == "CMYK" else image.info.get("icc_profile")
    return Picture(planes[..., :colours], planes[..., colours:], profile)


def _planes(image: Image.Image, content: bytes) -> NDArray:
    """(height, width, channels), upright."""
    tags = image.getexif()
    turn = tags.get(ORIENTATION, 1)
    if image.format == "PNG":  # Pillow would cut 16-bit colour to 8
        array = imagecodecs.png_decode(content)
    elif image.format == "TIFF" and image.mode in ("RGB", "RGBA"):
        array = imagecodecs.tiff_decode(content)
        array = np.moveaxis(array, 0, -1) if tags.get(PLANAR) == 2 else array
    elif image.mode in ("I", "F") or image.mode.startswith("I;16"):
        array = np.asarray(image)
        array = array.astype(array.dtype.newbyteorder("="))
        if array.dtype == np.uint16 and tags.get(PHOTOMETRIC) == 0:
            array = ~array  # 0 was white
    else:
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        array = np.asarray(
            image.convert(mode + "A" * image.has_transparency_data)
        )
    planes = []
    for plane in np.atleast_3d(array).transpose(2, 0, 1):
        layer = Image.fromarray(plane)
        layer.getexif()[ORIENTATION] = turn
        planes.append(np.asarray(ImageOps.exif_transpose(layer)))
    return np.stack(planes, -1)


def read_mask_picture(path: Path, shape: tuple[int, ...]) -> NDArray:
    """True where it is white, or where it is painted on a clear background."""
    mask = read_picture(path)
    if mask.colour.shape[:2] != shape:
        sizes = (
            "×".join(map(str, s[1::-1])) for s in (mask.colour.shape, shape)
        )
        raise InputError(
            "The mask {} is {} pixels, and the picture is {}.".format(
                path, *sizes
            )
        )
    level = mask.colour.max(-1)
    if mask.alpha.size and mask.alpha.min() < mask.white // 2:
        level = mask.alpha[..., 0]
        if (level > level.max() // 2).mean() > 0.5:
            raise InputError(
                f"{path} is mostly opaque, so its clear or its opaque part "
                "may be the hole. Paint the hole white on black."
            )
    share = level / np.float32(max(1, level.max()))
    if ((share > 0.15) & (share < 0.85)).mean() > 0.25:
        raise InputError(
            f"{path} has many shades. Paint the hole white on plain black."
        )
    if path.suffix.lower() in (".jpg", ".jpeg"):  # which ring at each edge
        return share > 0.5
    # A brush's soft edge has damaged the picture too.
    return binary_dilation(share > 0.25, iterations=2, mask=share > 0.02)


def write_picture(path: Path, picture: Picture) -> None:
    """As PNG or TIFF, since a lossy format would change every pixel."""
    planes = np.concatenate([picture.colour, picture.alpha], -1)
    planes = planes[..., 0] if planes.shape[2] == 1 else planes
    png = output_format(path) == "PNG"
    if planes.dtype == np.uint16 and png:
        content = bytes(imagecodecs.png_encode(planes))
    elif planes.dtype == np.uint16:
        buffer = io.BytesIO()
        tifffile.imwrite(
            buffer,
            planes,
            photometric="rgb"
            if picture.colour.shape[2] == 3
            else "minisblack",
            extrasamples=["unassalpha"] * picture.alpha.shape[2],
        )
        content = buffer.getvalue()
    else:
        buffer = io.BytesIO()
        Image.fromarray(planes).save(
            buffer, output_format(path), icc_profile=picture.profile
        )
        content = buffer.getvalue()
    write_atomically(path, content)


def output_format(path: Path) -> str:
    formats = {".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF"}
    if path.suffix.lower() not in formats:
        raise InputError(
            f"{path} must end in .png or .tif, which keep the pixels outside "
            "the mask as they are."
        )
    return formats[path.suffix.lower()]
