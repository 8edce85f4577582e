import os
import sys
from contextlib import closing

import pytest

from support import reported, ring
from viewer import Viewer


def pytest_addoption(parser):
    parser.addoption("--fuzz", type=int, default=1, help="multiply the seeded tests' rounds")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "registered" in item.fixturenames:
            item.add_marker("blender")


@pytest.fixture
def rounds(request):
    """How many rounds a seeded test runs, given its usual number."""
    return lambda usual: usual * request.config.getoption("--fuzz")


@pytest.fixture(params=["native", "numpy"])
def decoder(request, monkeypatch):
    monkeypatch.setenv("MESHOPT_GLTF_PORTABLE", "1" if request.param == "numpy" else "0")
    return request.param


@pytest.fixture(scope="session")
def registered():
    import meshopt_gltf

    meshopt_gltf.register()


@pytest.fixture
def blender(registered):
    """An empty scene, with the add-on registered."""
    import bpy

    bpy.ops.wm.read_homefile(use_empty=True)


@pytest.fixture
def load(blender, tmp_path, capfd):
    """Import a path or a Glb, and return what the operator reported."""
    import bpy

    def load(source, **options):
        path = source.write(tmp_path / "model.glb") if hasattr(source, "doc") else source
        capfd.readouterr()
        assert bpy.ops.import_scene.meshopt_gltf(filepath=str(path), **options) == {"FINISHED"}
        bpy.context.view_layer.update()
        return reported(capfd)

    return load


@pytest.fixture
def proxy(load, tmp_path):
    """A ring at a budget of 2,000, in front of a camera."""
    import bpy

    import looking

    (tmp_path / "shot").mkdir()
    load(ring().write(tmp_path / "shot/ring.glb"), triangle_budget=2000)
    looking.add_camera()
    return bpy.data.objects["Ring"]


@pytest.fixture
def source(tmp_path):
    return ring(20_000).write(tmp_path / "ring.glb")


@pytest.fixture
def path(blender, tmp_path):
    """Where to export an empty Blender's cache."""
    return tmp_path / "scene.pgeo"


@pytest.fixture(scope="session")
def viewer():
    """three.js and the Khronos validator, which `make test` installs."""
    with closing(Viewer()) as started:
        yield started


def pytest_sessionfinish(session, exitstatus):
    session.config.exit_status = int(exitstatus)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """bpy 4.2 can crash while the interpreter shuts down, which would hide the result."""
    if "bpy" in sys.modules and hasattr(config, "exit_status"):
        sys.stdout.flush()
        os._exit(config.exit_status)
