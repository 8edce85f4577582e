import numpy as np
import pytest

from glb import Glb
from meshopt_gltf.lod import build
from meshopt_gltf.pipeline.encoding import workers
from shapes import Random, torus


@pytest.fixture
def small_tasks(monkeypatch):
    """So that a mesh of a few thousand triangles has sections, and several rounds of joins."""
    monkeypatch.setattr(build, "TASK_TRIANGLES", 2048)
    monkeypatch.setattr(build, "LARGEST_GROUPS", (1024, 4096, 65_536))
    monkeypatch.setattr(build, "_TRIANGLES_PER_PIN", 2)


@pytest.fixture
def tasks(monkeypatch):
    """Those that are really run."""
    seen, run_task = [], workers.run_task

    def spy(task, *others):
        seen.append(task)
        return run_task(task, *others)

    monkeypatch.setattr(workers, "run_task", spy)
    return seen


@pytest.fixture
def write_site(tmp_path):
    """Sixteen tiles that meet, two meshes that meet nothing, and a cloud. A tile can be dented."""

    def write(triangles=32_000, dented=None, seed=0):
        glb, (arrays, faces) = Glb(), torus(Random(seed), triangles, 3)
        tiles = (arrays["TEXCOORD_0"][faces].mean(axis=1) * 4).astype(int) @ (4, 1)
        for number in range(16):
            used, local = np.unique(faces[tiles == number], return_inverse=True)
            own = {name: values[used] for name, values in arrays.items()}
            if number == dented:
                own["POSITION"][np.bincount(local.ravel()) == 6] *= 1.001
            glb.node(f"Tile {number}", mesh=glb.mesh(f"Tile {number}", own, local))
        for number in range(2):
            glb.node("Rock", mesh=glb.mesh("Rock", *torus(Random(number), 200, 2)))
        glb.node("Cloud", mesh=glb.mesh("Cloud", {"POSITION": arrays["POSITION"]}, mode=0))
        lines = glb.mesh("Wire", {"POSITION": arrays["POSITION"][:10]}, mode=3)
        glb.node("Wire", mesh=lines)
        return glb.write(tmp_path / "site.glb")

    return write
