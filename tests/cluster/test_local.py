"""--ray local, and addresses that lead nowhere."""

import ipaddress
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from cluster_helpers import ADDRESS, descendants, made_alone, send, slow_down, title
from helpers import ROOT, wait_until

LISTENING = "0A"


def listening_addresses():
    for table in ("tcp", "tcp6"):
        for row in map(str.split, Path("/proc/net", table).read_text().splitlines()[1:]):
            if row[3] == LISTENING:
                words = bytes.fromhex(row[1].partition(":")[0])
                address = ipaddress.ip_address(b"".join(words[at : at + 4][::-1] for at in range(0, len(words), 4)))
                yield getattr(address, "ipv4_mapped", None) or address


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_it_listens_on_loopback_alone_and_ends_with_the_run(project, number):
    project.fill(100)
    brake = slow_down(project)
    run = project.start("--once", "--ray", "local")
    wait_until(lambda: any("Actor.run" in title(pid) for pid in descendants(run.pid)))
    processes, addresses = descendants(run.pid), list(listening_addresses())
    assert addresses and all(address.is_loopback for address in addresses)
    assert not any("dashboard.py" in title(pid) for pid in processes)  # which also holds the usage statistics
    if number == signal.SIGINT:
        os.killpg(run.pid, number)  # as a terminal does
        assert run.wait(20) == 130 and "Stopped" in project.log
    else:
        run.kill()
    wait_until(lambda: all("Agent" in name for name in filter(None, map(title, processes))), 15)
    send(signal.SIGKILL, processes)  # after a kill, Ray's idle agents take a minute to end
    brake.unlink()
    project.run("--ray", "local")
    assert project.files() == made_alone(project)


def test_an_address_where_nothing_listens_is_refused_at_once(project):
    project.fill(1)
    assert "no Ray head answers at 127.0.0.1:6399" in project.run("--ray", "127.0.0.1:6399", code=2)


def test_a_card_that_the_cluster_lacks_is_refused(project, add_node):
    project.fill(1)
    add_node("one", "--num-gpus=0")
    assert "the Ray cluster has none" in project.run("--ray", ADDRESS, "--device", "gpu", code=2)
    assert "the cluster chooses the cards" in project.run("--ray", ADDRESS, "--device", "gpu:1", code=2)


def test_the_benchmark_runs():
    command = [sys.executable, "-m", "benchmarks.cluster", "--sources=2", "--driver-sources=200"]
    text = subprocess.check_output(command, cwd=ROOT, text=True)
    assert "| --ray local |" in text and "| 200 sources |" in text
