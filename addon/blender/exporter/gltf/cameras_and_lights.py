"""Cameras and lights, in the units that an import reads."""

import math
from typing import cast

import bpy
import numpy as np

from ....common.arrays import Array
from ....model.scene import Camera, Light
from ....model.transform import Vector
from ...data.gltf.origins import origin_of
from ...data.gltf.photometry import NO_FAR_PLANE, aspect_ratio, blackbody, watts_per_unit

_KINDS = {"POINT": "point", "SPOT": "spot", "SUN": "directional"}


def camera_of(data: bpy.types.Camera, render: bpy.types.RenderSettings) -> Camera | None:
    """None for a panoramic one."""
    if data.type not in ("PERSP", "ORTHO"):
        return None
    aspect = aspect_ratio(render)
    is_vertical = data.sensor_fit == "VERTICAL" or (data.sensor_fit == "AUTO" and aspect < 1)
    height = 1 if is_vertical else 1 / aspect  # in the size that the camera states
    far = None if data.clip_end == NO_FAR_PLANE else data.clip_end
    camera = Camera(data.name, None, (0, 0), data.clip_start, far)
    if data.type == "ORTHO":
        camera.extent = (data.ortho_scale * height * aspect, data.ortho_scale * height)
    else:
        sensor = data.sensor_height if data.sensor_fit == "VERTICAL" else data.sensor_width
        camera.vertical_fov = 2 * math.atan(sensor * height / (2 * data.lens))
    return camera


def light_of(data: bpy.types.Light, engine: str) -> Light | None:
    """Return None for an area light. Only Cycles, as the render `engine`, reads a light's nodes."""
    if not (kind := _KINDS.get(data.type)):
        return None
    spot = cast(bpy.types.SpotLight, data)  # the others are subsets
    outer = spot.spot_size / 2 if kind == "spot" else 0
    cone = (outer and outer * (1 - spot.spot_blend), outer)
    power = spot.energy * 2 ** getattr(data, "exposure", 0)
    if not getattr(data, "normalize", True):
        power *= data.area()
    color = np.array(data.color)
    if getattr(data, "use_temperature", False):
        color *= data.temperature_color
    if engine == "CYCLES":
        color *= _emission(data.node_tree)
    peak = max(1.0, float(color.max()))  # glTF's colours end at 1
    intensity = power * peak / watts_per_unit(kind, origin_of(data).get("lighting", "SPEC"))
    reach = data.cutoff_distance if kind != "directional" and data.use_custom_distance else None
    return Light(data.name, kind, tuple((color / peak).tolist()), intensity, cone, range=reach)


def _emission(tree: bpy.types.ShaderNodeTree | None) -> Array:
    """Return the factor that a light's Emission node puts on its colour, if that is constant."""
    output = tree and tree.get_output_node("CYCLES")
    shader = output and _source(output.inputs["Surface"])
    if not shader or shader.type != "EMISSION":
        return np.ones(3)
    return _constant(shader.inputs["Color"]) * _constant(shader.inputs["Strength"])


def _source(socket: bpy.types.NodeSocket) -> bpy.types.Node | None:
    node = socket.links[0].from_node if socket.links else None
    return _source(node.inputs[0]) if node and node.type == "REROUTE" else node


def _constant(socket: bpy.types.NodeSocket) -> Array:
    node = _source(socket)
    if not node or node.type in ("RGB", "VALUE"):
        return np.resize((node.outputs[0] if node else socket).default_value, 3)  # type: ignore[attr-defined]
    if node.type == "BLACKBODY":
        return blackbody(_constant(node.inputs[0])[0])
    return _constant(node.inputs["Strength"]) if node.type == "LIGHT_FALLOFF" else np.ones(3)


def properties_of(carried: Camera | Light | None) -> dict[str, Vector]:
    """Return those that can be animated, by glTF's names."""
    found: dict[str, Vector] = {}
    if isinstance(carried, Light):
        found = {"color": carried.color, "intensity": (carried.intensity,)}
        found |= {"range": (carried.range,)} if carried.range else {}
        if carried.kind == "spot":
            found |= {"innerConeAngle": carried.cone[:1], "outerConeAngle": carried.cone[1:]}
    elif carried:
        found = {"znear": (carried.near,)} | ({"zfar": (carried.far,)} if carried.far else {})
        if carried.vertical_fov is None:
            found |= {"xmag": (carried.extent[0] / 2,), "ymag": (carried.extent[1] / 2,)}
        else:
            found["yfov"] = (carried.vertical_fov,)
    return found
