"""Questions about an output folder, and things that happen to one."""

import os
import shutil

from helpers import as_trainer_reads, encode


def rewritten(project, *args, **options):
    """The names that a run writes, and what it prints."""
    before = project.times()
    text = project.run(*args, **options)
    return {
        name
        for name, stamp in project.times().items()
        if before.get(name) != stamp and not name.startswith("set-aside")
    }, text


def pairs(stem, numbers, suffix=".jpg"):
    names = [(f"{stem}_{n}", ".jpg") if n else (stem, suffix) for n in numbers]
    return {path for name, ending in names for path in (f"images/{name}{ending}", f"labels/{name}.txt")}


def like_a_fresh_run(project, *args):
    project.run("--output", "fresh", *args)
    return visible(project) == project.files(project.folder / "fresh")


def visible(project):
    return {name: data for name, data in project.files().items() if not name.startswith("set-aside")}


def set_aside(project):
    return project.files(project.output / "set-aside")


def edit(project, name, content):
    (project.output / name).write_bytes(content)
    return content


def saved_again(data):
    """A JPEG as a trainer repairs it, or as the Albumentations script writes an original."""
    return encode(as_trainer_reads(data), quality=92)


def cut_power(path, damage=lambda data: bytes(len(data))):
    """Damage a file as a power cut does, which leaves its times alone."""
    before = path.stat()
    path.write_bytes(damage(path.read_bytes()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def lose_journal(project):
    shutil.rmtree(project.output / ".yolo-augment")


def add_yaml_dataset(project, names="[cat, dog]", train="abc", val="v"):
    for split, stems in (("train", train), ("val", val)):
        for stem in stems:
            project.add(f"{split}/{stem}.jpg")
    project.put("data.yaml", f"train: images/train\nval: images/val\nnames: {names}\n")


SPY_ON_OPEN = (
    "import sys; sys.addaudithook(lambda event, args: event == 'open' and print('opened', args[0], flush=True))"
)
