"""Allow for the colours that a picture loses when it is saved with a palette, as in a GIF or a small PNG."""

import math

import cv2
import numpy as np
from PIL import Image

LEAST_COLOURS, MOST_COLOURS = 8, 256
FAITHFUL_COLOURS = 64  # with fewer, quantisers give a rare colour any entry at all
FEWER_COLOURS = 0.7  # one camera's frames with a palette each have about as many
PALETTE_STEP = 32  # levels; quick quantisers miss the nearest of 256 colours by this much, and of fewer by more
LEAST_CHANGED = 0.1  # of the pixels; a drawing has few colours too, but another object changes no more than itself
MOST_SCATTER = 2.0  # mean levels, for each palette; reductions stay under 1.6, and a shift by 3 px gives about 8
USUAL_SHARE = 0.05  # of the pixels of one shade
DITHER_WINDOW = (5, 5)  # dithering gets a colour right only over a few pixels


def count_colours(rgb: np.ndarray) -> int | None:
    """Return how many colours a picture with a palette has. Any grey picture has few, so that is none."""
    colours = Image.fromarray(rgb[::8, ::8]).getcolors(MOST_COLOURS) and Image.fromarray(rgb).getcolors(MOST_COLOURS)
    if not colours or len(colours) < LEAST_COLOURS:
        return None
    return len(colours) if np.ptp([colour for _, colour in colours], axis=1).any() else None


def with_one_palette(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """If one picture could be a reduction of the other, return it, and the other rounded as far as that explains."""
    fewer, more = (count_colours(rgb) or math.inf for rgb in (one, other))
    reduced, full = (one, other) if fewer < more else (other, one)
    if min(fewer, more) >= FEWER_COLOURS * max(fewer, more):
        return None
    full = np.asarray(Image.fromarray(full).resize(reduced.shape[1::-1]))
    palettes = sum(map(math.isfinite, (fewer, more)))
    if np.not_equal(full, reduced).any(2).mean() < LEAST_CHANGED or _scatter(full, reduced) > MOST_SCATTER * palettes:
        return None
    return reduced, np.where(_explained(full, reduced)[..., None], reduced, full)


def _scatter(full: np.ndarray, reduced: np.ndarray) -> float:
    """Return how far the reduced picture's brightness is from depending only on the other's colour."""
    shades, luma = _shades(full, bits=5), cv2.cvtColor(reduced, cv2.COLOR_RGB2GRAY)
    expected = np.bincount(shades.ravel(), luma.ravel())[shades] / np.bincount(shades.ravel())[shades]
    return float(np.abs(cv2.blur(expected - luma, DITHER_WINDOW)).mean())


def _explained(full: np.ndarray, reduced: np.ndarray) -> np.ndarray:
    """Return, for each pixel, whether a quantiser could have given it its entry of the palette."""
    _, first, entries = np.unique(_shades(reduced, bits=8), return_index=True, return_inverse=True)
    palette = Image.new("P", (1, 1))
    palette.putpalette(reduced.reshape(-1, 3)[first].tobytes())
    nearest = np.asarray(Image.fromarray(full).quantize(palette=palette, dither=Image.Dither.NONE).convert("RGB"))
    allowed = 2.0 * _distance(full, nearest)
    is_near = _distance(full, reduced) <= allowed + PALETTE_STEP * (MOST_COLOURS / len(first)) ** (1 / 3)
    if len(first) >= FAITHFUL_COLOURS:
        return is_near
    is_dithered = _distance(cv2.blur(full, DITHER_WINDOW), cv2.blur(reduced, DITHER_WINDOW)) <= allowed
    shades = _shades(full, bits=4)
    pairs = shades * MOST_COLOURS + entries
    is_usual = np.bincount(pairs.ravel())[pairs] >= USUAL_SHARE * np.bincount(shades.ravel())[shades]
    return is_near | is_dithered | is_usual


def _shades(rgb: np.ndarray, bits: int) -> np.ndarray:
    """Return a number for each pixel's colour, with this many bits for each channel."""
    return (rgb >> 8 - bits).astype(np.int32) @ [1 << 2 * bits, 1 << bits, 1]


def _distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return cv2.absdiff(one, other).max(2)
