import pytest
from helpers import Project
from hypothesis import settings
from nvidia.dali import backend

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not backend.GetCUDADeviceCount():
        pytest.skip("no NVIDIA GPU")


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    for process in project.processes:
        process.kill()
        process.wait()


@pytest.fixture(params=["cpu", "dali-cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def done(project):
    """A small dataset with its output."""
    for name in ("a.jpg", "b.png", "sub/c.jpg"):
        project.add(name)
    project.run()
    return project
