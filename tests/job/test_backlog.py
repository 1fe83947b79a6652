"""A large new dataset is scanned and claimed in steps."""

from helpers import wait_until
from output_helpers import like_a_fresh_run

SMALL_STEPS = """
from yolo_augment.job import backlog
from yolo_augment.workers import task_queue
backlog.STEP, task_queue.LEAST_WAITING_A_SLOT = 3, 1
"""


def add_awkward_sources(project):
    for name in ("a.jpg", "a.png", "a_1.jpg", "a_1_1.jpg", "b.jpg", "sub/a.jpg", "z.jpg", "z_2.png"):
        project.add(f"train/{name}")
    twin = project.add("val/v.jpg").read_bytes()
    project.add("train/y.jpg", image=twin)


def test_steps_give_the_names_and_files_of_one_claim_and_leave_out_twins(project):
    add_awkward_sources(project)
    project.run("--output", "at-once")
    project.configure(SMALL_STEPS)
    project.run()
    assert project.files() == project.files(project.folder / "at-once")
    assert "train/y.jpg" not in project.images() and "0 copies" in project.run()


def test_a_run_that_is_killed_between_steps_still_takes_unlabelled_photos_as_at_a_first_pass(project):
    project.fill(120)
    project.add("zz.jpg", label=None)
    project.put("data.yaml", "train: images\nnc: 120\n")
    project.configure(SMALL_STEPS)
    run = project.start("--once")
    wait_until(lambda: any(project.output.rglob("0_7.jpg")))
    run.kill()
    run.wait()
    project.run()
    assert any(project.output.rglob("zz_7.jpg")) and like_a_fresh_run(project)


def test_stamps_from_the_pool_are_those_of_one_process_and_show_an_edit(project):
    add_awkward_sources(project)
    (project.source / "images/train/dead.jpg").symlink_to("nowhere")
    project.run(code=1)
    project.configure("from yolo_augment.datasets import scan, stamps\nscan.MOST_PENDING, stamps.CHUNK = 5, 2")
    assert "Done: 0 sources" in project.run(code=1)
    project.put("labels/train/b.txt", "0 0.4 0.4 0.2 0.2")
    assert "Done: 1 source, 7 copies" in project.run(code=1)
