"""Render a copy with OpenCV at full colour resolution, for those that are not encoded."""

import cv2
import numpy as np
import simplejpeg

from yolo_augment.images.decode import SourceImage
from yolo_augment.plan import Plan
from yolo_augment.render.grain import grain
from yolo_augment.render.operators import filtered, lay_over, shaded, toned, warped


def upright_rgb(image: SourceImage) -> np.ndarray:
    return warped(image.pixels(), image.upright_matrix, image.size, fill=0)


def retouched(image: SourceImage, plan: Plan) -> SourceImage:
    """Return the photo as the plan's other primitives take it."""
    rgb = upright_rgb(image) if plan.source_size == image.size else image.resized(plan.source_size)
    for function in plan.retouches:
        rgb = function(rgb)
    return SourceImage(plan.source_size, rgb)


def render_rgb(image: SourceImage, plan: Plan) -> np.ndarray:
    """Return one copy. It is the image's own array if the plan does nothing."""
    rgb = retouched(image, plan).pixels()
    if plan.tones:
        luma = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        rgb = _brightened(rgb, cv2.subtract(toned(luma, plan), luma, dtype=cv2.CV_16S))
    if plan.recolours:
        rgb = cv2.transform(rgb, plan.colour_matrix())
    if plan.field is not None:
        (rgb,) = shaded([rgb], *plan.field)
    if plan.moves:
        rgb = warped(rgb, plan.whole_matrix, plan.size, plan.fill)
    if plan.patches:
        rgb = rgb.copy()
        for place, copy, opacity in plan.patches:
            lay_over(rgb[place.slices], render_rgb(copy.photo.image, copy.plan) if copy else plan.fill, opacity)
    if plan.kernel is not None:
        (rgb,) = filtered([rgb], plan.kernel)
    if plan.adds_grain:
        rgb = _brightened(rgb, grain(plan))
    if plan.jpeg_quality:
        jpeg = simplejpeg.encode_jpeg(
            np.ascontiguousarray(rgb), plan.jpeg_quality, colorsubsampling="420", fastdct=False
        )
        rgb = simplejpeg.decode_jpeg(jpeg)
    return rgb


def _brightened(rgb: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return cv2.add(rgb, cv2.merge([levels] * 3), dtype=cv2.CV_8U)
