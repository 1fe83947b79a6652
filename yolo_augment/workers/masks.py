"""Decide which of a source's output masks must change, and make them. They are the same on every device."""

import contextlib

import xxhash

from yolo_augment.common.errors import Rejected
from yolo_augment.copies import mask_of
from yolo_augment.datasets.source import read_image
from yolo_augment.images.compare import same_picture
from yolo_augment.images.decode import SourceImage
from yolo_augment.output.state import OutputState
from yolo_augment.output.writer import NewMask, SourceWriter
from yolo_augment.plan import Copy
from yolo_augment.render.rgb import render_rgb
from yolo_augment.workers.planning import Planned
from yolo_augment.workers.task import Context


def changed_masks(planned: Planned, files: SourceWriter, context: Context) -> tuple[dict[int, NewMask], int]:
    """Return the changes by number, and how many adopted copies cannot get a mask."""
    mask, options = planned.sample.mask, context.masking
    origin = xxhash.xxh3_64_intdigest(mask.data + f"{options.masks} {options.mask_fill}".encode()) | 1 if mask else 0
    changes, unmatched = {}, 0
    for number, state in enumerate(files.outputs):
        is_wanted = number < len(planned.outputs)
        if (state.current or not is_wanted) and _stands(state, origin, is_wanted, context):
            continue
        if not (mask and is_wanted):
            changes[number] = NewMask()
        elif number == 0 and not planned.paths.parts:
            changes[number] = NewMask(mask.data, origin)
        elif (
            state.is_done
            and not state.ours
            and not _shows(files.paths.find_image(number), planned.outputs[number], context)
        ):
            unmatched += 1
        else:
            changes[number] = NewMask(mask.to_png(mask_of(*planned.outputs[number], options), options.is_soft), origin)
    return changes, unmatched


def _stands(state: OutputState, origin: int, is_wanted: bool, context: Context) -> bool:
    """For an image that keeps its picture: return whether its mask, or its lack of one, is right."""
    if not state.mask_origin:
        return not (origin and is_wanted)
    return state.mask.exists and (state.mask_origin == origin or not context.has_masks)


def _shows(path: str, copy: Copy, context: Context) -> bool:
    """An adopted copy may have been made with another matrix."""
    with contextlib.suppress(OSError, Rejected):
        theirs, (photo, plan) = read_image(path, context.limits), copy
        return theirs.size == plan.size and same_picture(theirs, SourceImage(plan.size, render_rgb(photo.image, plan)))
    return False
