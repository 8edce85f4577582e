"""Cameras and lights, in the units that an import reads."""

import math
from typing import cast

import bpy

from ....model.scene import Camera, Light
from ...data.gltf.origins import origin_of
from ...data.gltf.photometry import NO_FAR_PLANE, aspect_ratio, watts_per_unit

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


def light_of(data: bpy.types.Light) -> Light | None:
    """None for an area light."""
    if not (kind := _KINDS.get(data.type)):
        return None
    spot = cast(bpy.types.SpotLight, data)  # the others are subsets
    outer = spot.spot_size / 2 if kind == "spot" else 0
    cone = (outer and outer * (1 - spot.spot_blend), outer)
    watts = watts_per_unit(kind, origin_of(data).get("lighting", "SPEC"))
    intensity = spot.energy * 2 ** getattr(data, "exposure", 0) / watts
    return Light(data.name, kind, data.color[:], intensity, cone)
