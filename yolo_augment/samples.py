"""Draw labelled, photo-like street scenes, for the demo, the self-check and the benchmark.

python -m yolo_augment.samples DIR
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from yolo_augment.common.geometry import Size

CLASSES = ("car", "truck", "tree")
PAINTS = ((200, 45, 40), (235, 235, 230), (40, 90, 190), (235, 190, 50), (165, 170, 178), (30, 140, 140))
Row = tuple[int, float, float, float, float]


def scene(size: Size, seed: int, objects: int = 12) -> tuple[np.ndarray, list[Row]]:
    """An RGB view from above, with its YOLO rows. Its grain makes it about as costly to encode as a photo."""
    rng = np.random.default_rng(seed)
    width, height = size
    grass = np.array([98, 132, 74]) + rng.normal(0, 10, 3)
    fields = grass + rng.normal(0, 14, (5, 8, 1)) + rng.normal(0, 6, (5, 8, 3))
    image = cv2.resize(fields.clip(0, 255).astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)
    top, bottom = int(height * rng.uniform(0.25, 0.35)), int(height * rng.uniform(0.65, 0.75))
    image[top:bottom] = (92, 94, 100)
    for left in range(0, width, max(4, width // 12)):
        image[(top + bottom) // 2 :][: max(1, height // 120), left : left + width // 24] = (225, 225, 215)

    rows = []
    across = int(np.ceil(np.sqrt(objects * 2.5)))
    cell = np.array([width / across, height / np.ceil(objects * 2 / across)])
    for place in rng.permutation(objects * 2)[:objects]:
        centre = (np.array([place % across, place // across]) + 0.5 + rng.uniform(-0.08, 0.08, 2)) * cell
        kind = int(rng.random() < 0.25) if top < centre[1] < bottom else 2
        half = np.minimum(np.array([(0.34, 0.17), (0.5, 0.2), (0.3, 0.3)][kind]) * cell.min() * 1.2, cell * 0.42)
        (x, y), (dx, dy) = centre.astype(int).tolist(), np.maximum(half, 1).astype(int).tolist()
        if kind == 2:
            cv2.ellipse(image, (x, y), (dx, dy), 0, 0, 360, (38, 84, 44), -1, cv2.LINE_AA)
            cv2.ellipse(
                image, (x - dx // 5, y - dy // 5), (dx // 2, dy // 2), 0, 0, 360, (62, 112, 56), -1, cv2.LINE_AA
            )
        else:
            cv2.rectangle(image, (x - dx, y - dy), (x + dx, y + dy), PAINTS[rng.integers(len(PAINTS))], -1)
            for start, end in ((0.55, 0.75),) if kind else ((0.15, 0.45), (-0.7, -0.5)):  # windows
                corners = (x + int(dx * start), y - dy * 3 // 4), (x + int(dx * end), y + dy * 3 // 4)
                cv2.rectangle(image, *corners, (35, 45, 60), -1)
        rows.append((kind, (x + 0.5) / width, (y + 0.5) / height, (2 * dx + 1) / width, (2 * dy + 1) / height))

    for coarseness, strength in ((9, 4), (2, 4)):
        grain = rng.standard_normal((height // coarseness + 1, width // coarseness + 1), np.float32) * strength
        image = cv2.add(image, cv2.merge([cv2.resize(grain, size).astype(np.int8)] * 3), dtype=cv2.CV_8U)
    return cv2.GaussianBlur(image, (3, 3), 0.7), rows


def write_dataset(folder: Path, count: int, size: Size, objects: int = 12, suffix: str = ".jpg") -> None:
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "classes.txt").write_text("\n".join(CLASSES) + "\n")
    for number in range(count):
        image, rows = scene(size, number, objects)
        cv2.imwrite(str(folder / f"images/street-{number:03}{suffix}"), image[..., ::-1])
        text = "".join(f"{kind} {x:.6f} {y:.6f} {width:.6f} {height:.6f}\n" for kind, x, y, width, height in rows)
        (folder / f"labels/street-{number:03}.txt").write_text(text)


if __name__ == "__main__":
    write_dataset(Path(sys.argv[1]), 12, (960, 540))
