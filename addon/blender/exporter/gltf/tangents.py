"""Tangents, as Blender computes them, for the meshes whose materials need any."""

import bpy
import numpy as np

from ....common.arrays import Array
from ....formats.gltf.materials import ANISOTROPY, textures_of
from ....formats.gltf.primitives import set_name
from ....model.geometry import NORMAL, POSITION, TANGENT, TANGENT_SIGN, Attribute, Geometry
from ....model.normals import corner_normals
from ....model.scene import Material, Mesh, Scene
from ...data import attributes, mesh_writer


def add_tangents(scene: Scene, skipped: set[Mesh]) -> None:
    for mesh in scene.users():
        slots = mesh.slots
        materials = [m for s in slots for m in (s.material, *(v for v, _ in s.variants)) if m]
        names = (name for material in materials if (name := _uv_map(material, mesh)) is not None)
        if mesh in skipped or (name := next(names, None)) is None:
            continue
        geometry = mesh.load()
        if geometry.face_count and TANGENT not in geometry.attributes:
            geometry.attributes.setdefault(NORMAL, corner_normals(geometry))
            uvs = geometry.attributes.get(name or geometry.active.get("render_uv", ""))
            tangents, signs = _along_uvs(geometry, uvs) if uvs else _around_z(geometry)
            geometry.attributes[TANGENT] = Attribute("NORMAL", "CORNER", tangents)
            geometry.attributes[TANGENT_SIGN] = Attribute("FLOAT", "CORNER", signs)


def _uv_map(material: Material, mesh: Mesh) -> str | None:
    """Return the name of the one that the tangents follow, or None if none are needed."""
    textures = textures_of(material.definition)
    bumps = [info for key, info in textures if key.lower().endswith("normaltexture")]
    if bumps and mesh.packing.is_packed and "TANGENT" not in mesh.packing.types:
        return None  # its source left them to the viewer, which is smaller
    if bumps:
        usual = set_name("UVMap", bumps[0]["texCoord"])
        return material.attributes.get(usual, usual if bumps[0]["texCoord"] else "")
    return "" if ANISOTROPY in material.definition.get("extensions", ()) else None


def _at_corners(geometry: Geometry, attribute: Attribute) -> Array:
    values = attribute.values()
    return values[geometry.corners] if attribute.domain == "POINT" else values


def _along_uvs(geometry: Geometry, uvs: Attribute) -> tuple[Array, Array]:
    """Return MikkTSpace's tangent and sign at each corner. It takes only triangles and quads."""
    used, starts = np.arange(len(geometry.corners)), geometry.face_starts
    if geometry.triangulation is not None and geometry.face_sizes().max() > 4:
        used, starts = geometry.triangulation.ravel(), None
    given = {
        POSITION: geometry.attributes[POSITION],
        NORMAL: Attribute(
            "NORMAL", "CORNER", _at_corners(geometry, geometry.attributes[NORMAL])[used]
        ),
        "UVMap": Attribute("UV", "CORNER", _at_corners(geometry, uvs)[used]),
    }
    scratch = bpy.data.meshes.new("Meshopt glTF scratch")
    try:
        mesh_writer.fill(
            scratch, Geometry(given, geometry.corners[used], face_starts=starts), "FAST"
        )
        scratch.calc_tangents(uvmap="UVMap")
        found = np.empty((len(geometry.corners), 4), np.float32)
        found[used, :3] = attributes.read_field(scratch.loops, "tangent", "f4", 3)
        found[used, 3:] = attributes.read_field(scratch.loops, "bitangent_sign", "f4", 1)
    finally:
        bpy.data.meshes.remove(scratch)
    return found[:, :3], found[:, 3:]


def _around_z(geometry: Geometry) -> tuple[Array, Array]:
    """Return the tangents that Blender gives a mesh without UVs."""
    positions = _at_corners(geometry, geometry.attributes[POSITION])
    normals = _at_corners(geometry, geometry.attributes[NORMAL])
    circling = np.cross((0, 0, 1), positions - (positions.min(axis=0) + positions.max(axis=0)) / 2)
    tangents = np.cross(normals, np.cross(circling, normals))
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True).clip(1e-20)
    return tangents.astype(np.float32), np.ones((len(tangents), 1), np.float32)
