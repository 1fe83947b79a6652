"""Turn each photo of a YOLO dataset into the original plus N random copies, and keep polling for new photos."""

NUM_AUGMENTATIONS = 7  # copies of each photo, beside the original; the other settings are in config.py

if __name__ == "__main__":  # before the imports, which take half a second
    from yolo_augment.commands.signals import guard_start_up

    guard_start_up()

import argparse
import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from nvidia.dali import fn, pipeline_def, types
from nvidia.dali.data_node import DataNode as Node

from yolo_augment.commands import cli, console, signals
from yolo_augment.commands.init import init
from yolo_augment.commands.summary import print_summary
from yolo_augment.common.cancel import Cancelled, CancelToken
from yolo_augment.common.errors import CANNOT_RUN, CannotRun, Fatal
from yolo_augment.common.progress import Progress
from yolo_augment.job.opening import locate_source, open_journal
from yolo_augment.job.runner import Runner
from yolo_augment.render.base import Rendered
from yolo_augment.render.dali.feed import EXTRAS
from yolo_augment.render.operators import CLAHE_CLIP_LIMIT, CLAHE_TILES
from yolo_augment.settings.model import Settings
from yolo_augment.workers.dali_setup import DaliParts
from yolo_augment.workers.devices import start_workers
from yolo_augment.workers.options import DeviceOptions
from yolo_augment.workers.pool import ProcessPool
from yolo_augment.workers.processes import tune_process

# ---- The DALI graph ----
# It knows no effect. The effects fold their random draws into a plan for each copy, and render/dali/feed.py feeds the
# plans in. Each `if` is decided sample by sample, so a copy pays only for what its plan needs.


@pipeline_def(enable_conditionals=True)
def augmentation_graph(copies: int, gpu: bool, extras: Sequence[str] = ()) -> tuple[Node, ...]:
    """One decode for each photo, fanned out into one branch for each copy."""
    source = inputs("encoded", "is_turned", "upright_matrix", "upright_size", "is_shrunk", "source_size")
    photo = fn.decoders.image(
        source["encoded"],
        device="mixed" if gpu else "cpu",
        adjust_orientation=False,  # done below, from the same reading of the tag that the labels rest on
        jpeg_fancy_upsampling=True,  # as on the CPU
        hw_decoder_load=0.0,  # or pixels would depend on which decoder a photo's place in the batch gave it
        affine=False,  # several pipelines run at once, and would pin their threads to the same cores
    )
    if source["is_turned"]:  # EXIF orientation
        photo = warp(photo, source["upright_matrix"], source["upright_size"])
    if source["is_shrunk"]:  # MAX_SIZE
        photo = fn.resize(photo, size=source["source_size"], antialias=True, interp_type=types.INTERP_LINEAR)

    # These have a row for each branch, because every input costs Python time.
    tables = inputs("recolours", "shades", "moves", "blurs", "adds_noise", "colour_matrix", "matrix", "size")
    for extra in extras:
        tables |= inputs(*EXTRAS[extra])
    branches = []
    for branch in range(copies):
        plan = {name: table[branch] for name, table in tables.items()}
        plan["field"] = fn.external_source(name=f"field{branch}", layout="FHWC")
        plan["kernel"] = fn.external_source(name=f"kernel{branch}")
        plan["noise"] = fn.external_source(name=f"noise{branch}")
        if "overlays" in extras:
            plan["overlay"] = fn.external_source(name=f"overlay{branch}", layout="HWC")
        branches.append(render_copy(photo, source["source_size"], plan, gpu))
    return tuple(branches)


def render_copy(image: Node, source_size: Node, plan: Mapping[str, Node], gpu: bool) -> Node:
    def on_device(values: Node) -> Node:
        return values.gpu() if gpu else values

    if plan.get("tones"):  # gamma, CLAHE
        image = tone(image, plan)
    if plan["recolours"]:  # brightness, contrast, hue, saturation, value, grey
        image = fn.coord_transform(image, MT=plan["colour_matrix"], dtype=types.UINT8)
    if plan["shades"]:  # fog, shadows, glare
        field = on_device(plan["field"])
        gain = fn.resize(field[0], size=source_size, antialias=False)
        offset = fn.resize(field[1], size=source_size, antialias=False)
        image = fn.cast(image * gain + offset, dtype=types.UINT8)
    if plan.get("fills"):  # a warp has one fill for the whole graph, so this colour is made 0 for it
        fill = on_device(plan["fill"])
        image = fn.cast(move(image - fill, plan) + fill, dtype=types.UINT8)
    else:
        image = move(image, plan)
    if plan.get("overlays"):  # cutout, mosaic, copy-paste
        overlay = on_device(plan["overlay"])
        image = fn.cast(image * (1 - overlay[:, :, 3:] / 255) + overlay[:, :, :3], dtype=types.UINT8)
    if plan["blurs"]:  # motion blur, Gaussian blur, sharpening
        image = fn.filter(image, on_device(plan["kernel"]))
    if plan["adds_noise"]:  # noise, rain, snow
        image = fn.cast(image + on_device(plan["noise"]), dtype=types.UINT8)
    if plan.get("compresses"):
        image = fn.jpeg_compression_distortion(image, quality=plan["quality"])
    return image


def tone(image: Node, plan: Mapping[str, Node]) -> Node:
    luma = fn.coord_transform(image, M=[0.299, 0.587, 0.114], dtype=types.UINT8)
    new = fn.cast(luma, dtype=types.FLOAT)
    if plan.get("equalises"):
        # On the CPU, as DALI's GPU kernel is not OpenCV's CLAHE to 38 dB.
        equalised = fn.clahe(luma.cpu(), tiles_x=CLAHE_TILES, tiles_y=CLAHE_TILES, clip_limit=CLAHE_CLIP_LIMIT)
        new = new + (equalised - new) * plan["equalised"]
    return fn.cast(image + (255 * (new / 255) ** plan["gamma"] - luma), dtype=types.UINT8)


def move(image: Node, plan: Mapping[str, Node]) -> Node:
    if plan.get("projects"):
        image = fn.experimental.warp_perspective(image, matrix=plan["projection"], size=plan["size"], inverse_map=False)
    elif plan["moves"]:  # flips, turns, scale, rotation, shear, shift, crops
        image = warp(image, plan["matrix"], plan["size"])
    return image


def warp(image: Node, matrix: Node, size: Node) -> Node:
    return fn.warp_affine(image, matrix=matrix, size=size, inverse_map=False, fill_value=0)


def inputs(*names: str) -> dict[str, Node]:
    return {name: fn.external_source(name=name) for name in names}


# ---- The writer thread pool ----


class WriterPool:
    """Writes the graph's copies with their labels, and first encodes those that nvJPEG has not."""

    def __init__(self, threads: int) -> None:
        self._threads = ThreadPoolExecutor(threads, "writer")

    def write_all(self, write: Callable[[Rendered], None], copies: Sequence[Rendered]) -> None:
        writes = [self._threads.submit(write, copy) for copy in copies]
        wait(writes)  # all of them, even if one fails: its source may go to another worker next
        for finished in writes:
            finished.result()


DALI_PARTS = DaliParts(augmentation_graph, WriterPool)


# ---- The polling loop ----


@contextlib.contextmanager
def started(
    settings: Settings, progress: Progress, prune: bool, rebuild: bool
) -> Iterator[tuple[Runner, CancelToken, str]]:
    """Take the output folder and start the workers. Gives a runner, what stops it, and a line on the devices chosen."""
    with signals.cancel_on_signal() as cancel, contextlib.ExitStack() as stack:
        pool = stack.enter_context(contextlib.closing(ProcessPool(settings.workers, cancel)))  # first, as it forks
        layout = locate_source(settings, cancel)
        journal = stack.enter_context(contextlib.closing(open_journal(settings, layout, cancel)))
        workers = start_workers(settings.options(DeviceOptions), DALI_PARTS, pool, cancel)
        dispatcher, choice = stack.enter_context(workers)
        runner = Runner(settings, journal, dispatcher, cancel, progress, prune, rebuild, layout)
        del layout  # it is large, and only for the first pass
        yield runner, cancel, choice


def augment(settings: Settings, args: argparse.Namespace) -> int:
    """Do all that is new, again and again until stopped, and return the exit code."""
    with started(settings, console.progress, args.prune, args.rebuild) as (runner, cancel, choice):
        console.say(choice)
        while True:
            try:
                summary = runner.run()
                print_summary(summary, args.profile)
                exit_code = 1 if summary.rejected else 0
            except CannotRun as error:  # a disk that is gone or full may come back
                if args.once or isinstance(error, Fatal):
                    raise
                console.warn(f"{error}. Trying again in {settings.poll_seconds:g} s.")
                exit_code = CANNOT_RUN
            if cancel.cancelled:
                return cancel.exit_code
            if args.once:
                return exit_code
            cancel.sleep(settings.poll_seconds)
            if cancel.cancelled:
                return exit_code


def main(argv: Sequence[str] | None = None) -> int:
    tune_process()
    console.show_log_messages()
    default_config = Path(__file__).resolve().with_name("config.py")
    try:
        args = cli.parse(sys.argv[1:] if argv is None else argv)
        if args.command == "init":
            return init(args.file, default_config, NUM_AUGMENTATIONS, args.preset)
        settings = cli.settings_from(args, default_config, NUM_AUGMENTATIONS)
        if args.command == "preview":  # these two are imported late, to keep the main job's start short
            from yolo_augment.commands.preview import preview

            return preview(settings, args.names, args.out, args.effects, args.preset)
        if args.command == "check":
            from yolo_augment.commands.check import check

            return check(settings, args.out)
        return augment(settings, args)
    except CannotRun as error:
        console.warn(f"error: {error}")
    except (KeyboardInterrupt, Cancelled):
        return signals.INTERRUPTED
    except Exception as error:
        console.warn(signals.unexpected_error(error))
    return CANNOT_RUN


if __name__ == "__main__":
    sys.exit(main())
