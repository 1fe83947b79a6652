"""Check an image file and decode it to the pixels that a trainer would see."""

import contextlib
import io
import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
import simplejpeg
from PIL import Image, ImageOps
from PIL.JpegImagePlugin import JpegImageFile

from yolo_augment.common.errors import Rejected
from yolo_augment.common.geometry import IDENTITY, Matrix, Size, then_about_centre
from yolo_augment.images import jpeg
from yolo_augment.images.orientation import UPRIGHT, orientation_of

FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "AVIF", "JPEG2000")
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
DNG_VERSION_TAG = 50706
DECODER_BYTES_A_PIXEL = 12  # the most that one needs: 16-bit RGBA, and the result
MIN_SIDE = 10  # trainers refuse anything smaller
MAX_SIDE = 32_000  # OpenCV warps with 16-bit coordinates


@dataclass(slots=True)
class SourceImage:
    """An image's stored pixels, or a plain JPEG of them, and the matrix that sets them upright.

    Damage inside such a JPEG shows only when it is read through: `decoded` and `checked` raise Rejected for it.
    """

    size: Size  # upright
    rgb: np.ndarray | None = None
    encoded: bytes = b""
    upright_matrix: Matrix = IDENTITY
    reduction: int = 1  # `rgb` has one pixel for this many along each side; only `reduced` sets it

    @property
    def is_turned(self) -> bool:
        return self.upright_matrix != IDENTITY

    @property
    def memory(self) -> int:
        return len(self.encoded) if self.rgb is None else self.rgb.nbytes

    @property
    def stored_size(self) -> Size:
        return self.as_stored(self.size)

    @property
    def extent(self) -> tuple[float, float]:
        """How far the picture reaches in its stored pixels. After a reduction, the last ones can be partly outside."""
        width, height = self.stored_size
        return width / self.reduction, height / self.reduction

    def as_stored(self, upright: Size) -> Size:
        return upright[::-1] if self.upright_matrix[0] == 0 else upright

    def set_upright(self, pixels: np.ndarray) -> np.ndarray:
        """Turn the stored pixels, or a resized version of them, as the orientation says."""
        xx, xy, _, yx, yy, _ = map(int, self.upright_matrix)
        if xx == 0:
            pixels, xx, yy = pixels.swapaxes(0, 1), xy, yx
        return np.ascontiguousarray(pixels[::yy, ::xx])

    def pixels(self) -> np.ndarray:
        """Return the stored pixels as RGB, not yet upright."""
        if self.rgb is not None:
            return self.rgb
        try:
            return simplejpeg.decode_jpeg(self.encoded, strict=True)
        except ValueError:
            return simplejpeg.decode_jpeg(jpeg.without_quirks(self.encoded))

    def resized(self, size: Size) -> np.ndarray:
        """Return the upright RGB pixels at any size. What shrinks is antialiased."""
        no_larger = min(size[0], self.size[0]), min(size[1], self.size[1])
        if no_larger != self.size:
            pixels = self._shrunk(no_larger)
        else:
            pixels = self.set_upright(self.pixels()) if self.is_turned else self.pixels()
        return pixels if no_larger == size else cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC)

    def _shrunk(self, size: Size) -> np.ndarray:
        image, (width, height) = self.reduced(size), self.as_stored(size)
        across, down = width / image.extent[0], height / image.extent[1]
        pixels = cv2.resize(image.pixels(), None, fx=across, fy=down, interpolation=cv2.INTER_AREA)
        return self.set_upright(pixels[:height, :width])

    def reduced(self, least: tuple[float, float]) -> "SourceImage":
        """Decode a JPEG at a half, a quarter or an eighth, if that leaves this size. All of it is still read."""
        factor = next((f for f in (8, 4, 2) if f * least[0] <= self.size[0] and f * least[1] <= self.size[1]), 1)
        if self.rgb is None and factor > 1:
            width, height = (math.ceil(side / factor) for side in self.stored_size)
            with contextlib.suppress(ValueError):  # a quirk or damage, which `decoded` tells apart
                rgb = simplejpeg.decode_jpeg(self.encoded, min_width=width, min_height=height, strict=True)
                return replace(self, rgb=rgb, encoded=b"", reduction=factor)
        return self.decoded()

    def decoded(self) -> "SourceImage":
        return replace(self, rgb=self.pixels(), encoded=b"")

    def checked(self) -> "SourceImage":
        """Look for damage, which is cheaper than decoding."""
        if self.encoded and jpeg.first_warning(self.encoded):
            return replace(self, encoded=jpeg.without_quirks(self.encoded))
        return self

    def oriented(self, orientation: int) -> "SourceImage":
        """Return this stored image as it is shown with an EXIF orientation."""
        if orientation not in UPRIGHT:
            return self
        width, height = self.size
        size = (height, width) if orientation > 4 else (width, height)
        matrix = then_about_centre(IDENTITY, UPRIGHT[orientation], self.size, size)
        return replace(self, size=size, upright_matrix=matrix)


def open_image(data: bytes, max_megapixels: float) -> SourceImage:
    """Check a file's header, and decode it unless it is a plain JPEG. Raises Rejected with the cause."""
    header = _read_header(data, max_megapixels)
    if header.format in ("AVIF", "HEIF"):
        return _decode_with_pillow(header)
    if DNG_VERSION_TAG in getattr(header, "tag_v2", ()):
        raise Rejected("a raw DNG, of which only the small preview could be read; export it as a JPEG or TIFF")
    if not isinstance(header, JpegImageFile):
        return _decode_with_opencv(data, header)
    if header.mode == "CMYK":
        return _decode_with_opencv(jpeg.without_quirks(data), header)
    image = SourceImage(header.size, encoded=data).oriented(orientation_of(header))
    first_component, *_ = header.layer[0]
    stored_as_rgb = header.info.get("adobe_transform") == 0 or first_component == ord("R")
    return image.decoded() if stored_as_rgb else image


def is_heic(data: bytes) -> bool:
    return data[4:8] == b"ftyp" and data[8:12] in HEIF_BRANDS and b"avif" not in data[:64]


def _open_header(data: bytes) -> Image.Image:
    if is_heic(data):
        import pillow_heif  # few datasets need it

        return pillow_heif.HeifImageFile(io.BytesIO(data))
    return Image.open(io.BytesIO(data), formats=FORMATS)


def _read_header(data: bytes, max_megapixels: float) -> Image.Image:
    if not data:
        raise Rejected("the file is empty")
    try:
        header = _open_header(data)
    except MemoryError:
        raise
    except Exception:  # Pillow raises many kinds on a damaged header
        if data.startswith(b"\xff\xd8"):
            raise Rejected("the JPEG's header is cut short or damaged, or it has more than 8 bits a sample") from None
        raise Rejected(f"not a JPEG, PNG or other supported image, or cut short; it starts {data[:12]!r}") from None
    width, height = header.size
    if width * height > max_megapixels * 1e6:
        raise Rejected(f"{width}x{height} is more than {max_megapixels:g} megapixels (MAX_MEGAPIXELS)")
    if not MIN_SIDE <= min(width, height) <= max(width, height) <= MAX_SIDE:
        raise Rejected(f"{width}x{height}: each side must be from {MIN_SIDE} to {MAX_SIDE:,} pixels")
    return header


def _decode_with_pillow(header: Image.Image) -> SourceImage:
    """As Ultralytics does for AVIF and HEIC."""
    try:
        pixels = np.array(ImageOps.exif_transpose(header).convert("RGB"))
    except MemoryError:
        raise
    except Exception:  # the plug-ins raise many kinds
        raise _unreadable(header) from None
    return SourceImage((pixels.shape[1], pixels.shape[0]), rgb=pixels)


def _unreadable(header: Image.Image) -> Rejected:
    # Decoders report a lack of memory as they do damage. This raises MemoryError if that may be the cause.
    np.empty(DECODER_BYTES_A_PIXEL * header.width * header.height, np.uint8)
    return Rejected(f"the {header.format} image is cut short, damaged, or of a kind that cannot be read")


def _decode_with_opencv(data: bytes, header: Image.Image) -> SourceImage:
    """The very call that Ultralytics makes, which also sets the picture upright."""
    try:
        if header.format == "TIFF":
            header.load()  # OpenCV fills damaged strips with black, where Pillow raises
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    except (OSError, ValueError, cv2.error):
        pixels = None
    if pixels is None:
        raise _unreadable(header)
    size = pixels.shape[1], pixels.shape[0]
    return SourceImage(size, rgb=cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels))
