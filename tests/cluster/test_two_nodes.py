"""A run on a cluster of two nodes, and what can happen to it."""

import re
import shutil
import signal
import time

import pytest
from cluster_helpers import ADDRESS, made_alone, send, slow_down, title
from helpers import ROOT, wait_until
from nvidia.dali import backend

ON_RAY = ("--ray", ADDRESS)


def shares(log):
    return {name: float(share) for name, share in re.findall(r"node (\w+) ([\d.]+)% at", log)}


def leases(project):
    return list(project.output.glob(".yolo-augment/lease-*"))


def wait_for_work(*nodes):
    wait_until(lambda: all(any("Actor.run" in title(pid) for pid in node.actors()) for node in nodes))


@pytest.fixture
def nodes(add_node):
    return add_node("one"), add_node("two")


def test_two_nodes_make_the_files_of_one_machine(project, nodes):
    project.fill(150)
    project.add("broken.jpg", image=b"not a photo")
    brake = slow_down(project)
    run = project.start("--once", *ON_RAY)
    wait_for_work(*nodes)
    assert not (project.output / ".yolo-augment/journal.sqlite-wal").exists()
    brake.unlink()
    assert run.wait() == 1, project.log
    assert "2 CPU cores on 2 nodes" in project.log and "0 rendered" in project.log
    assert shares(project.log).keys() == {"one", "two"} and min(shares(project.log).values()) > 0
    project.run("--output", "alone", code=1)
    assert project.files() == project.files(project.folder / "alone") and not leases(project)
    assert "0 copies, 150 skipped" in project.run(code=(0, 1))


def test_a_node_that_is_killed_loses_no_source(project, nodes):
    project.fill(150)
    brake = slow_down(project)
    run = project.start("--once", *ON_RAY)
    wait_for_work(*nodes)
    time.sleep(1)
    nodes[1].kill()
    wait_until(lambda: "takes over a batch from node two" in project.log)
    brake.unlink()
    assert run.wait() == 0, project.log
    assert project.files() == made_alone(project)


def test_a_node_that_wakes_after_it_was_given_up_changes_nothing(project, nodes):
    project.fill(150)
    brake = slow_down(project)
    run = project.start("--once", *ON_RAY)
    wait_for_work(*nodes)
    time.sleep(1)
    actors = nodes[1].actors()
    send(signal.SIGSTOP, nodes[1].processes())
    brake.unlink()
    assert run.wait() == 0, project.log
    assert "takes over a batch from node two" in project.log
    before = project.times()
    send(signal.SIGCONT, actors)
    time.sleep(3)
    project.run()
    assert project.times() == before and not leases(project)
    assert project.files() == made_alone(project)


def test_an_actor_that_dies_or_hangs_is_replaced(project, add_node):
    node = add_node("one")
    project.fill(200)
    brake = slow_down(project, "from yolo_augment.workers.cluster import worker\nworker.SILENCE_SECONDS = 6")
    run = project.start("--once", *ON_RAY)
    for number, cause in ((signal.SIGKILL, "died"), (signal.SIGSTOP, "wrote nothing for 6 s")):
        wait_for_work(node)
        send(number, actors := node.actors())
        wait_until(lambda: cause in project.log and not any(map(title, actors)))  # noqa: B023
    wait_for_work(node)
    brake.unlink()
    assert run.wait() == 0, project.log
    assert project.files() == made_alone(project)


def test_a_node_that_joins_late_gets_work_and_an_idle_poll_holds_no_core(project, add_node):
    first = add_node("one")
    project.fill(300)
    brake = slow_down(project, "POLL_SECONDS = 0.2")
    project.start(*ON_RAY)
    wait_for_work(first)
    second = add_node("two")
    wait_for_work(second)
    brake.unlink()
    project.wait_for_polls()
    assert shares(project.log)["two"] > 0
    wait_until(lambda: not first.actors() and not second.actors())
    project.add("late.jpg")
    wait_until(lambda: (project.output / "images/late_7.jpg").exists())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_driver_leaves_no_actors_and_the_work_resumes(project, nodes, number):
    project.fill(150)
    brake = slow_down(project)
    run = project.start("--once", *ON_RAY)
    wait_for_work(*nodes)
    time.sleep(1)
    run.send_signal(number)
    assert run.wait(15) == (-number if number == signal.SIGKILL else 128 + number)
    wait_until(lambda: not any(node.actors() for node in nodes))
    assert "Traceback" not in project.log and "takes over" not in project.log
    brake.unlink()
    project.run()
    assert project.files() == made_alone(project) and not leases(project)


def test_nodes_that_see_other_folders_or_other_code_are_named_and_left_out(project, add_node):
    project.fill(300)
    project.output.mkdir()
    shutil.copytree(project.source, project.folder / "copy")
    module, edited = ROOT / "yolo_augment/plan.py", project.folder / "edited.py"
    edited.write_text(module.read_text() + "# edited")
    add_node("good")
    add_node("copied", mounts=[("--bind", project.folder / "copy", project.source)])
    add_node("unmounted", mounts=[("-t", "tmpfs", "none", project.output)])
    add_node("edited", mounts=[("--bind", edited, module)])
    add_node("bare", mounts=[("-t", "tmpfs", "none", ROOT / "yolo_augment")])
    brake = slow_down(project)
    run = project.start("--once", "--device", "cpu", *ON_RAY)
    wait_until(lambda: project.log.count("Not using") == 4, 120)
    brake.unlink()
    assert run.wait() == 0
    assert "node copied: it does not share the source" in project.log
    assert "node unmounted: it does not share the output" in project.log
    assert re.search("node edited: it has yolo-augment .*, and this machine has", project.log)
    assert "node bare: it has no yolo-augment" in project.log
    assert shares(project.log) == {"good": 100} and project.files() == made_alone(project)


def test_a_cluster_with_no_usable_node_stops_the_run(project, add_node):
    project.fill(3)
    add_node("one", mounts=[("-t", "tmpfs", "none", project.source)])
    assert "no node of the Ray cluster can do the work; node one" in project.run(*ON_RAY, code=2)
    assert not project.images()


def test_own_effects_and_their_helper_modules_travel(project, add_node):
    project.fill(4)
    (folder := project.folder / "settings").mkdir()
    (folder / "my_helper.py").write_text("def darken(plan, rng): plan.recolour(offset=-rng.uniform(20, 60))")
    (folder / "mine.py").write_text("from my_helper import darken\nRECIPE['darken'] = {'p': 1}")
    add_node("one", mounts=[("-t", "tmpfs", "none", folder)])
    assert shares(project.run("--config", folder / "mine.py", *ON_RAY)) == {"one": 100}
    project.run("--config", folder / "mine.py", "--output", "alone")
    assert project.files() == project.files(project.folder / "alone")


def test_an_own_effect_that_fails_on_a_node_stops_the_run_with_its_line(project, add_node):
    project.add("a.jpg", image=project.photo((123, 77)))
    project.configure("def odd(plan, rng):\n    assert plan.size != (123, 77)\nRECIPE['odd'] = {'p': 1}")
    add_node("one")
    assert re.search(r"error: .*mine.py, line 2: the effect odd failed", project.run(*ON_RAY, "-n", 1, code=2))


def test_the_graph_runs_in_an_actor_and_a_card_that_fails_is_named(project, add_node):
    project.fill(6)
    add_node("one", "--num-gpus=1")
    assert shares(project.run(*ON_RAY, "--device", "dali-cpu")) == {"one": 100}
    project.run("--device", "dali-cpu", "--output", "alone")
    assert project.files() == project.files(project.folder / "alone")
    if not backend.GetCUDADeviceCount():
        log = project.run(*ON_RAY, "--device", "gpu", "--rebuild", code=2)
        assert "node one gpu: no NVIDIA GPU was found" in log


def test_losing_the_head_is_an_error_and_the_work_resumes(project, add_node):
    head = add_node("one")
    project.fill(150)
    brake = slow_down(project, "from yolo_augment.workers.cluster import connect\nconnect.LOST_HEAD_SECONDS = 1")
    run = project.start("--once", *ON_RAY)
    wait_for_work(head)
    head.kill()
    assert run.wait(50) == 2 and "error: no Ray head answers" in project.log
    brake.unlink()
    project.run()
    assert project.files() == made_alone(project)
