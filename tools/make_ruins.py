"""Write the manual's scan of a ruined temple, with a camera and a sun. It needs only numpy."""

import argparse
from pathlib import Path

import numpy as np

from glb import Array, Glb
from ruins import site
from ruins.surfaces import Surface, normals
from shapes import Random, rotations, unit


def y_up(vectors: Array) -> Array:
    return np.asarray(vectors[..., [0, 2, 1]] * (1, 1, -1))


def add_mesh(glb: Glb, name: str, surface: Surface, material: int) -> int:
    points, faces, colors = surface
    rgba = np.insert(colors.clip(0, 1) * 65535, 3, 65535, axis=1).astype(np.uint16)
    arrays = {
        "POSITION": y_up(points),
        "NORMAL": y_up(normals(points, faces)),
        "COLOR_0": glb.accessor(rgba, normalized=True),
    }
    return glb.mesh(name, arrays, faces, material=material)


def looking(origin: Array, target: Array) -> list[float]:
    """The matrix of a camera or a light, by columns."""
    back = unit(y_up(origin - target))
    right = unit(np.cross((0, 1, 0), back))
    columns = np.vstack([right, np.cross(back, right), back, y_up(origin)])
    return [float(value) for value in np.column_stack([columns, (0, 0, 0, 1)]).ravel()]


def ruins(detail: float) -> Glb:
    glb, rng = Glb(), Random(0)
    material = glb.material("Scan", doubleSided=True)
    for name, surface in site.meshes(detail):
        centre = (surface.points.min(axis=0) + surface.points.max(axis=0)) / 2
        mesh = add_mesh(glb, name, surface.placed(-centre), material)
        glb.node(name, mesh=mesh, translation=y_up(centre).tolist())
    for name, surface, places in site.trees(detail):
        copies = {
            "TRANSLATION": y_up(places),
            "ROTATION": rotations((0, 1, 0), rng.uniform(0, 6, len(places))),
            "SCALE": rng.uniform(0.8, 1.2, (len(places), 1)).repeat(3, axis=1),
        }
        glb.instanced(name, add_mesh(glb, name, surface, material), copies)

    lens = {"yfov": 0.58, "znear": 0.1, "zfar": 3000}
    camera = glb.add("cameras", {"type": "perspective", "perspective": lens})
    glb.node("Camera", camera=camera, matrix=looking(site.EYE, site.TARGET))
    sun = {"type": "directional", "intensity": 3800, "color": [1, 0.86, 0.68]}
    glb.doc["extensions"] = {"KHR_lights_punctual": {"lights": [sun]}}
    light = {"KHR_lights_punctual": {"light": 0}}
    glb.node("Sun", matrix=looking(40 * site.TO_SUN, np.zeros(3)), extensions=light)
    return glb


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the .glb to write")
    parser.add_argument("--detail", type=float, default=1, help="2 gives four times the triangles")
    arguments = parser.parse_args()
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    path = ruins(arguments.detail).write(arguments.output)
    print(f"Wrote {path}: {path.stat().st_size / 1e6:,.0f} MB")
