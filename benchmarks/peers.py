"""The peers, each doing the same job from file to file.

python benchmarks/peers.py PEER SOURCE OUTPUT COPIES WORKERS MAX_SIZE

It imports nothing from the tool, and each peer only what it needs, so that no peer pays for another's start-up.
"""

import multiprocessing
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np

PEER, SOURCE, OUTPUT = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
COPIES, WORKERS, MAX_SIZE = map(int, sys.argv[4:7])  # a MAX_SIZE of 0 is none
Work = Callable[[Path], None]
work: Work  # a global, so that forked workers have it


def read_pixels(image: Path) -> np.ndarray:
    """Shrunk once for all its copies, and antialiased."""
    pixels: np.ndarray = cv2.imread(str(image))
    scale = MAX_SIZE / max(pixels.shape)
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) if 0 < scale < 1 else pixels


def read_boxes(image: Path) -> tuple[np.ndarray, list[int]]:
    rows = np.array((SOURCE / "labels" / f"{image.stem}.txt").read_text().split(), np.float32).reshape(-1, 5)
    return rows[:, 1:], rows[:, 0].astype(int).tolist()


def copy_original(image: Path) -> None:
    shutil.copyfile(image, OUTPUT / "images" / image.name)
    shutil.copyfile(SOURCE / "labels" / f"{image.stem}.txt", OUTPUT / "labels" / f"{image.stem}.txt")


def write_copy(stem: str, jpeg: Any, boxes: Any, classes: Sequence[float]) -> None:
    (OUTPUT / "images" / f"{stem}.jpg").write_bytes(jpeg)
    rows = zip(classes, np.asarray(boxes).tolist())
    text = "".join(f"{int(kind)} {x:.6f} {y:.6f} {w:.6f} {h:.6f}\n" for kind, (x, y, w, h) in rows)
    (OUTPUT / "labels" / f"{stem}.txt").write_text(text)


def encode(bgr: np.ndarray) -> np.ndarray:
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 95])[1]


def with_library(library: Any, more_effects: Sequence[Any] = ()) -> Work:
    """Albumentations and augrs have the same interface."""
    effects = [
        library.HorizontalFlip(p=0.5),
        library.RandomBrightnessContrast(brightness_limit=(-0.05, 0.05), contrast_limit=(-0.05, 0.05), p=0.5),
        library.Affine(scale=(0.8, 1.2), rotate=(-25, 25), translate_percent=(-0.1, 0.1), p=0.7),
        *more_effects,
        library.HueSaturationValue(hue_shift_limit=8, sat_shift_limit=8, val_shift_limit=8, p=0.3),
    ]
    transform = library.Compose(effects, bbox_params=library.BboxParams("yolo", label_fields=["classes"], clip=True))

    def augment(image: Path) -> None:
        pixels, (boxes, classes) = read_pixels(image), read_boxes(image)
        copy_original(image)
        for number in range(1, COPIES + 1):
            result = transform(image=pixels, bboxes=boxes, classes=classes)
            write_copy(f"{image.stem}_{number}", encode(result["image"]), result["bboxes"], result["classes"])

    return augment


def albumentations(fog: bool) -> Work:
    sys.modules["torch"] = None  # type: ignore[assignment]  # or it spends seconds importing one that it does not use
    import albumentations as library

    weather = [library.RandomFog(fog_coef_range=(0, 0.3), p=0.2)] if fog else []
    return with_library(library, [*weather, library.RandomShadow(p=0.2), library.MotionBlur(blur_limit=(3, 5), p=0.2)])


def augrs() -> Work:
    import augrs as library

    return with_library(library)


def floor() -> Work:
    """No augmentation at all, and the quickest way to encode."""
    import simplejpeg

    def encode_again(image: Path) -> None:
        pixels, label = read_pixels(image), (SOURCE / "labels" / f"{image.stem}.txt").read_bytes()
        half = cv2.resize(pixels, [(side + 1) // 2 for side in pixels.shape[1::-1]], interpolation=cv2.INTER_AREA)
        luma, (_, cr, cb) = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), cv2.split(cv2.cvtColor(half, cv2.COLOR_BGR2YCrCb))
        if luma.shape[0] % 2 or luma.shape[1] % 2:
            luma = np.pad(luma, (0, 1))[:-1, :-1]  # TurboJPEG reads up to an even size
        copy_original(image)
        for number in range(1, COPIES + 1):
            jpeg = simplejpeg.encode_jpeg_yuv_planes(luma, cb, cr, 95, fastdct=False)
            (OUTPUT / "images" / f"{image.stem}_{number}.jpg").write_bytes(jpeg)
            (OUTPUT / "labels" / f"{image.stem}_{number}.txt").write_bytes(label)

    return encode_again


def plain_dali(images: list[Path], gpu: bool) -> None:
    """The obvious port: a decode for each copy, an operator for each effect, and OpenCV encoding on threads."""
    from nvidia.dali import fn, pipeline_def, types

    def draw(p: float, low: float, high: float, neutral: float = 0.0, shape: Sequence[int] = ()) -> Any:
        return neutral + fn.random.coin_flip(probability=p) * (
            fn.random.uniform(range=(low, high), shape=shape) - neutral
        )

    @pipeline_def(batch_size=32, num_threads=WORKERS, device_id=0 if gpu else None, prefetch_queue_depth=1)
    def graph() -> Any:
        data, corners, shadow, kernel = (
            fn.external_source(name=name) for name in ("data", "corners", "shadow", "kernel")
        )
        size = fn.cast(fn.peek_image_shape(data)[:2], dtype=types.FLOAT)
        frame = fn.stack(size[1], size[0])
        image = fn.decoders.image(data, device="mixed" if gpu else "cpu", output_type=types.BGR)
        flip, moves = fn.random.coin_flip(), fn.random.coin_flip(probability=0.7)
        image = fn.flip(image, horizontal=flip)
        image = fn.brightness_contrast(
            image, brightness_shift=draw(0.5, -0.05, 0.05), contrast=draw(0.5, 0.95, 1.05, 1.0)
        )
        matrix = fn.transforms.scale(scale=1 + moves * draw(1, -0.2, 0.2, shape=[2]), center=frame / 2)
        matrix = fn.transforms.rotation(matrix, angle=moves * draw(1, -25, 25), center=frame / 2)
        matrix = fn.transforms.translation(matrix, offset=moves * draw(1, -0.1, 0.1, shape=[2]) * frame)
        image = fn.warp_affine(image, matrix=matrix, inverse_map=False, fill_value=0)
        fog = draw(0.2, 0, 0.3)
        image = fn.brightness_contrast(image, brightness=1 - fog, brightness_shift=fog * 0.9)
        image = fn.cast(image * fn.resize(shadow.gpu() if gpu else shadow, size=size), dtype=types.UINT8)
        image = fn.filter(image, kernel.gpu() if gpu else kernel)
        image = fn.hsv(
            image, hue=draw(0.3, -16, 16), saturation=draw(0.3, 0.9, 1.1, 1.0), value=draw(0.3, 0.95, 1.05, 1.0)
        )
        points = fn.reshape(fn.bb_flip(corners, ltrb=True, horizontal=flip), shape=[-1, 2]) * frame
        return image.cpu() if gpu else image, fn.coord_transform(points, MT=matrix) / frame

    def finish(image: Path, number: int, pixels: Any, points: Any) -> None:
        if number == 1:
            copy_original(image)
        corners = np.asarray(points).reshape(-1, 4, 2).clip(0, 1)
        low, high = corners.min(1), corners.max(1)
        boxes = np.hstack([(low + high) / 2, high - low])
        write_copy(f"{image.stem}_{number}", encode(np.asarray(pixels)), boxes, read_boxes(image)[1])

    def sample(image: Path) -> tuple[np.ndarray, ...]:
        x, y, w, h = read_boxes(image)[0].T
        left, top, right, bottom = np.clip([x - w / 2, y - h / 2, x + w / 2, y + h / 2], 0, 1)
        corners = np.stack([left, top, right, bottom, left, bottom, right, top], 1).reshape(-1, 4)
        shadow = np.ones((90, 160, 1), np.float32)
        if rng.random() < 0.2:
            cv2.fillPoly(shadow, [rng.integers((0, 45), (160, 90), (5, 2), np.int32)], 0.5)
        length = rng.choice([3, 5]) if rng.random() < 0.2 else 1
        return np.fromfile(image, np.uint8), corners, shadow, np.eye(length, dtype=np.float32) / np.float32(length)

    rng, pipeline = np.random.default_rng(), graph()
    pending: Iterable[None] = ()
    copies = [(image, number) for image in images for number in range(1, COPIES + 1)]
    with ThreadPoolExecutor(WORKERS) as pool:
        for start in range(0, len(copies), 32):
            batch = copies[start : start + 32]
            columns = map(list, zip(*(sample(image) for image, _ in batch)))
            pixels, points = pipeline.run(**dict(zip(("data", "corners", "shadow", "kernel"), columns)))
            list(pending)  # the last batch was encoded while this one rendered
            pending = pool.map(finish, *zip(*batch), pixels, points)
        list(pending)


def start_worker() -> None:
    global work
    work = floor() if PEER == "floor" else albumentations(fog=False)  # built here, so each has its own random stream


def do_work(image: Path) -> None:
    work(image)


def main() -> None:
    for name in ("images", "labels"):
        (OUTPUT / name).mkdir(parents=True, exist_ok=True)
    images = sorted((SOURCE / "images").iterdir())
    if PEER != "owner":
        cv2.setNumThreads(0)
    if PEER in ("dali", "dali-cpu"):
        plain_dali(images, gpu=PEER == "dali")
    elif PEER in ("owner", "augrs"):
        with ThreadPoolExecutor(None if PEER == "owner" else WORKERS) as threads:
            list(threads.map(albumentations(fog=True) if PEER == "owner" else augrs(), images))
    else:
        start_worker()  # imports once, before the fork
        with multiprocessing.get_context("fork").Pool(WORKERS, start_worker) as pool:
            pool.map(do_work, images, chunksize=max(1, len(images) // (WORKERS * 32)))


if __name__ == "__main__":
    main()
