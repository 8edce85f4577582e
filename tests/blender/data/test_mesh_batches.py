"""Meshes that are prepared together come out just as they do one by one."""

import bpy
import numpy as np
import pytest

from meshopt_gltf.blender.data import attributes, mesh_batches, mesh_writer
from meshopt_gltf.common.errors import UserError
from meshopt_gltf.model.geometry import (
    FLAT,
    MATERIAL,
    NORMAL,
    POSITION,
    Attribute,
    Geometry,
    Mapping,
)
from shapes import Random, torus

pytestmark = pytest.mark.usefixtures("blender")


def ring(rng, kind):
    arrays, faces = torus(rng, rng.randint(20, 90), 2)
    count, corners = len(arrays["POSITION"]), faces.astype(np.int32).ravel()
    steps = Mapping((0, 2, 1), (1e-3, -1e-3, 1e-3), (float(rng.randint(2)), 0.0, 0.0))
    found = {
        POSITION: Attribute(
            "FLOAT_VECTOR", "POINT", (arrays["POSITION"] * 1e3).astype("i2"), steps
        ),
        NORMAL: Attribute("NORMAL", "POINT", arrays["NORMAL"].astype("f4"), Mapping.scaling(3)),
        "UVMap": Attribute("UV", "POINT", arrays["TEXCOORD_0"].astype("f4")),
    }
    if kind == "painted":
        paint = rng.randint(0, 256, (count, 4)).astype("u1")
        found["Color"] = Attribute("FLOAT_COLOR", "POINT", paint, Mapping.scaling(4, 1 / 255))
        found["_id"] = Attribute("INT", "POINT", rng.randint(0, 9, (count, 1)))
        found[MATERIAL] = Attribute("INT", "FACE", rng.randint(0, 3, (len(faces), 1)))
    elif kind == "partly flat":
        found[FLAT] = Attribute("BOOLEAN", "FACE", rng.rand(len(faces), 1) < 0.3)
    elif kind == "creased":
        found[NORMAL] = Attribute(
            "NORMAL", "CORNER", np.eye(3, dtype="f4")[rng.randint(0, 3, faces.size)]
        )
        found["UVMap"] = found["UVMap"].take(corners, "CORNER")
    loose = np.int32([[0, count // 2]] if kind == "wired" else []).reshape(-1, 2)
    return Geometry(found, corners, loose)


def contents(geometry, normals):
    mesh_writer.fill(mesh := bpy.data.meshes.new("Ring"), geometry, normals)
    assert not mesh.validate()
    layers = {a.name: (a.domain, attributes.read(a).tolist()) for a in mesh.attributes}
    return layers, attributes.corner_normals(mesh).tolist(), mesh_writer.active_attributes(mesh)


@pytest.mark.parametrize("normals", ["AUTOMATIC", "FAST", "IGNORE"])
def test_a_batch_gives_the_same_meshes(decoder, normals):
    rng = Random(0)
    meshes = [
        ring(rng, kind) for kind in ["plain", "painted", "partly flat", "creased", "wired"] * 3
    ]
    prepared = mesh_batches.prepared(meshes, normals)
    assert sum(ready.edges is not None for ready in prepared) == 12
    for mesh, ready in zip(meshes, prepared, strict=True):
        assert contents(ready, normals) == contents(mesh, normals)


def test_a_mesh_that_overflows_is_refused_and_its_neighbour_is_not():
    sound, huge = ring(Random(0), "plain"), ring(Random(1), "plain").scaled(1e45)
    sound, huge = mesh_batches.prepared([sound, huge], "AUTOMATIC")
    assert contents(sound, "AUTOMATIC")
    with pytest.raises(UserError, match="values of position that Blender cannot hold"):
        contents(huge, "AUTOMATIC")
