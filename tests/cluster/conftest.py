import shutil
import tempfile

import pytest
from cluster_helpers import ADDRESS, ENVIRONMENT, Node

from benchmarks import loopback


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    if not loopback.is_isolated():
        pytest.skip("Ray is tested in a network namespace: run `make test-ray`")
    loopback.bring_up()


@pytest.fixture
def add_node(project, tmp_path_factory):
    """The first is the head. Each has one core."""
    nodes, logs = [], tmp_path_factory.mktemp("nodes")
    ray_folder = tempfile.mkdtemp(prefix="ray")  # short, as it holds sockets
    as_head = ["--head", f"--port={ADDRESS.split(':')[1]}", "--include-dashboard=false", f"--temp-dir={ray_folder}"]
    project.set_environment(**ENVIRONMENT)

    def add(name, *options, mounts=()):
        nodes.append(Node(name, logs / name, [*([f"--address={ADDRESS}"] if nodes else as_head), *options], mounts))
        return nodes[-1]

    yield add
    for node in nodes:
        node.kill()
    shutil.rmtree(ray_folder, ignore_errors=True)
