"""Turn each photo of a YOLO dataset into the original plus N random copies, and keep polling for new photos."""

NUM_AUGMENTATIONS = 7  # copies of each photo, beside the original; the other settings are in config.py

import argparse
import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path

from nvidia.dali import fn, pipeline_def, types
from nvidia.dali.data_node import DataNode as Node

from yolo_augment import cli, console, stop
from yolo_augment.devices import choose_engine
from yolo_augment.errors import CannotRun
from yolo_augment.journal import Journal
from yolo_augment.passes import Passes, locate_source
from yolo_augment.settings import Settings

# ---- The DALI graph ----
# It knows no effect. yolo_augment/effects.py folds the effects into a plan for each copy, and yolo_augment/graph.py
# feeds the plans in. Each `if` is decided sample by sample, so a copy pays only for what its plan needs.


@pipeline_def(enable_conditionals=True)
def augmentation_graph(copies: int, gpu: bool, download: bool) -> tuple[Node, ...]:
    """One decode for each photo, fanned out into one branch for each copy."""
    photo = fn.decoders.image(
        fn.external_source(name="encoded"),
        device="mixed" if gpu else "cpu",
        adjust_orientation=False,  # done below, from the same reading of the tag that the labels rest on
        jpeg_fancy_upsampling=True,  # as on the CPU
        hw_decoder_load=0.0,  # or pixels would depend on which decoder a photo's place in the batch gave it
        affine=False,  # several graphs run at once, and would pin their threads to the same cores
    )
    prepare, matrix, upright_size, size = inputs("prepare", "upright_matrix", "upright_size", "photo_size")
    if prepare[0]:
        photo = warp(photo, matrix, upright_size)
    if prepare[1]:  # MAX_SIZE
        photo = fn.resize(photo, size=size, antialias=True, interp_type=types.INTERP_LINEAR)

    tables = inputs("needs", "colour", "matrix", "size")  # a row for each branch, as each input costs Python time
    branches = []
    for number in range(copies):
        plan = [table[number] for table in tables] + inputs(f"field{number}", f"kernel{number}", f"noise{number}")
        image = render_copy(photo, size, plan, gpu)
        branches.append(image.cpu() if gpu and download else image)
    return tuple(branches)


def render_copy(image: Node, photo_size: Node, plan: Sequence[Node], gpu: bool) -> Node:
    needs, colour, matrix, size, field, kernel, noise = plan
    if needs[0]:  # brightness, contrast, hue, saturation, value, grey
        image = fn.coord_transform(image, MT=colour, dtype=types.UINT8)
    if needs[1]:  # fog, shadows
        small = field.gpu() if gpu else field
        gain = fn.resize(small[0], size=photo_size, antialias=False)
        offset = fn.resize(small[1], size=photo_size, antialias=False)
        image = fn.cast(image * gain + offset, dtype=types.UINT8)
    if needs[2]:  # flips, turns, scale, rotation, shear, shift
        image = warp(image, matrix, size)
    if needs[3]:  # motion blur, Gaussian blur
        image = fn.filter(image, kernel.gpu() if gpu else kernel)
    if needs[4]:  # sensor noise
        image = fn.cast(image + (noise.gpu() if gpu else noise), dtype=types.UINT8)
    return image


def warp(image: Node, matrix: Node, size: Node) -> Node:
    return fn.warp_affine(image, matrix=matrix, size=size, inverse_map=False, fill_value=0)


def inputs(*names: str) -> list[Node]:
    return [fn.external_source(name=name, layout="FHWC" if name.startswith("field") else None) for name in names]


# ---- The polling loop ----


def augment(settings: Settings, args: argparse.Namespace) -> int:
    """Do all that is new, again and again until stopped. Returns the exit code."""
    locate_source(settings)  # a wrong path is refused before anything is created
    with (
        stop.on_signal(),
        contextlib.closing(Journal(settings.output)) as journal,
        contextlib.closing(choose_engine(settings, augmentation_graph, journal)) as engine,
    ):
        console.say(engine.description)
        passes = Passes(settings, journal, engine, args.prune, args.rebuild, args.profile)
        while True:
            try:
                summary = passes.run()
                exit_code = stop.exit_code() or (1 if summary.rejected else 0)
            except CannotRun as error:  # a disk that is gone or full may come back
                if args.once:
                    raise
                console.warn(f"{error}. Trying again in {settings.poll_seconds:g} s.")
                exit_code = 2
            if args.once or stop.wait(settings.poll_seconds):
                return exit_code


def main(argv: Sequence[str] | None = None) -> int:
    try:
        words = sys.argv[1:] if argv is None else argv
        args, settings = cli.parse(words, Path(__file__).with_name("config.py"), NUM_AUGMENTATIONS)
        # These two are imported late because a run has no use for their drawing and plotting libraries.
        if args.command == "preview":
            from yolo_augment.preview import preview

            return preview(settings, args.names, args.out, args.effects)
        if args.command == "check":
            from yolo_augment.check import check

            return check(settings, args.out)
        return augment(settings, args)
    except CannotRun as error:
        console.warn(f"error: {error}")
        return 2
    except (KeyboardInterrupt, stop.Stopped):
        return 130


if __name__ == "__main__":
    sys.exit(main())
