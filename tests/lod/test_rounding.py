"""Simplified levels round their floats where that cannot show, and nowhere else."""

import numpy as np
import pytest

from meshopt_gltf.formats import gltf
from meshopt_gltf.lod import select
from meshopt_gltf.model.nearest import nearest
from shapes import Random, grid, torus
from support import contents, convert, one_mesh, open_edges
from views import HERE


def proxy_of(cache, budget):
    return cache.load(0, select.for_budget([select.Placed(cache.graphs[0], HERE)], budget)[0])


def values(geometry, name):
    return geometry.attributes[name].values()


def has_short_floats(geometry, name):
    return ~(values(geometry, name).view(np.uint32) & 0xFF).any(axis=1)


@pytest.mark.parametrize("color_type", [np.float32, np.uint16])
def test_a_rough_surface_is_rounded_unnoticeably_and_its_source_is_exact(tmp_path, color_type):
    arrays, faces = torus(Random(0), 30_000, 4)
    shade = np.abs(np.sin(9 * arrays["POSITION"])) ** 4
    glb = one_mesh({name: arrays[name] for name in ("POSITION", "NORMAL")}, faces)
    stored = (shade * (65535 if color_type is np.uint16 else 1)).astype(color_type)
    color = glb.accessor(stored, **({"normalized": True} if color_type is np.uint16 else {}))
    glb.doc["meshes"][0]["primitives"][0]["attributes"]["COLOR_0"] = color
    cache = convert(path := glb.write(tmp_path / "a.glb"))
    source, proxy = next(iter(gltf.read(path).users())).load(), proxy_of(cache, 4000)
    assert contents(cache.load(0)) == contents(source)

    assert has_short_floats(proxy, "position").mean() > 0.5
    assert open_edges(values(proxy, "position"), proxy.triangles()) == 0
    origins, gaps = nearest(values(proxy, "position"), values(source, "position"))
    assert gaps.max() < 2e-3
    assert 0 < np.abs(values(proxy, ".normal") - values(source, ".normal")[origins]).max() < 0.01
    on_display = [np.sqrt(values(geometry, "Color")) for geometry in (proxy, source)]
    assert 0 < np.abs(on_display[0] - on_display[1][origins]).max() < 2 / 255


def test_a_plane_of_one_colour_keeps_its_values(tmp_path):
    uv, faces = grid(50)
    arrays = {
        "POSITION": np.column_stack([0.3 + 0.7 * uv, np.full(len(uv), 0.1)]),
        "NORMAL": np.tile([0.6, 0, 0.8], (len(uv), 1)),
        "COLOR_0": np.tile([0.8, 0.1, 0.3], (len(uv), 1)),
    }
    cache = convert(one_mesh(arrays, faces).write(tmp_path / "a.glb"))
    source, proxy = cache.load(0), proxy_of(cache, 300)
    for name in ("position", ".normal", "Color"):
        assert set(map(bytes, values(proxy, name))) <= set(map(bytes, values(source, name)))


def test_an_open_border_keeps_to_its_line(tmp_path):
    uv, faces = grid(60)
    hills = np.column_stack([0.3 + 0.7 * uv, 0.05 * np.sin(20 * uv).prod(axis=1)])
    cache = convert(one_mesh({"POSITION": hills}, faces).write(tmp_path / "a.glb"))
    proxy = proxy_of(cache, 1000)
    across = values(proxy, "position")[:, 0]
    assert has_short_floats(proxy, "position").any()
    assert set(across[across < 0.305].tolist()) == {float(np.float32(0.3))}
