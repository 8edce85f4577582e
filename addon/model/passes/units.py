"""Measure a scene in another unit of length, leaving every scale as it is."""

from dataclasses import replace

from ...common.arrays import Array
from ..geometry import Geometry
from ..keys import scaled
from ..scene import Camera, Light, Mesh, Scene


def convert_units(scene: Scene, geometries: dict[Mesh, Geometry], factor: float) -> None:
    """Multiply all lengths by `factor`. The scene looks the same from its cameras."""
    for mesh, geometry in geometries.items():
        geometries[mesh] = geometry.scaled(factor)
        mesh.cloud = mesh.cloud and mesh.cloud.scaled(factor)
    for node in scene.nodes:
        moved = tuple(factor * part for part in node.transform.translation)
        node.transform = node.transform._replace(translation=moved)
        if node.parent_inverse is not None:
            node.parent_inverse = _converted(node.parent_inverse, factor)
        if node.bind is not None:
            node.bind = _converted(node.bind, factor)
        if instances := node.instances:
            node.instances = replace(instances, translation=instances.translation * factor)
        if bone := node.bone:
            rest = _converted(bone.rest, factor)
            node.bone = replace(bone, rest=rest, length=bone.length * factor)
    for camera in {node.camera for node in scene.nodes if node.camera}:
        camera.near, camera.far = camera.near * factor, camera.far and camera.far * factor
        camera.extent = (camera.extent[0] * factor, camera.extent[1] * factor)
    for light in {node.light for node in scene.nodes if node.light}:
        light.intensity *= 1 if light.kind == "directional" else factor**2
        light.range = light.range and light.range * factor
    for clip in scene.clips:
        for (owner, name), track in clip.properties.items():
            if name == "range" or (isinstance(owner, Camera) and name != "yfov"):
                clip.properties[owner, name] = scaled(track, factor)
            elif isinstance(owner, Light) and name == "intensity" and owner.kind != "directional":
                clip.properties[owner, name] = scaled(track, factor**2)
        for (node, path), track in clip.tracks.items():
            if path == "translation":
                clip.tracks[node, path] = scaled(track, factor)


def _converted(matrix: Array, factor: float) -> Array:
    matrix = matrix.copy()
    matrix[:3, 3] *= factor
    return matrix
