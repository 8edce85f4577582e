"""Cameras and lights."""

from typing import Literal, cast

import bpy
import numpy as np
from mathutils import Matrix

from ...common.arrays import Array
from ...common.options import Lighting
from ...model.passes.blender_limits import Unstretching
from ...model.scene import Camera, Light
from ..data.custom_properties import set_extras
from ..data.gltf.origins import set_origin
from ..data.gltf.photometry import NO_FAR_PLANE, aspect_ratio, watts_per_unit
from .bindings import Binding, Formula

_LIGHT_TYPES: dict[str, Literal["POINT", "SPOT", "SUN"]] = {
    "point": "POINT",
    "spot": "SPOT",
    "directional": "SUN",
}


def new_camera(
    camera: Camera, render: bpy.types.RenderSettings, bindings: list[Binding]
) -> bpy.types.Camera:
    """An orthographic one is fitted so that the render crops nothing. Adds to `bindings`."""
    data = bpy.data.cameras.new(camera.name)
    data.sensor_fit, height = "VERTICAL", data.sensor_height
    far = NO_FAR_PLANE if camera.far is None else camera.far
    formulas = {
        "clip_start": Formula((((camera, "znear"), (camera.near,)),)),
        "clip_end": Formula((((camera, "zfar"), (far,)),)),
    }
    if camera.vertical_fov is None:
        data.type = "ORTHO"
        is_wide = camera.extent[0] > camera.extent[1] * aspect_ratio(render)
        data.sensor_fit = "HORIZONTAL" if is_wide else "VERTICAL"
        half = ((camera, "xmag" if is_wide else "ymag"), (camera.extent[not is_wide] / 2,))
        formulas["ortho_scale"] = Formula((half,), lambda rows: 2 * np.abs(rows))
    else:
        data.lens_unit = "FOV"
        angle = ((camera, "yfov"), (camera.vertical_fov,))
        formulas["lens"] = Formula((angle,), lambda a: height / 2 / np.tan(a.clip(1e-4, 3.1) / 2))
    bindings += _bound(data, formulas)
    set_extras(data, camera.extras)
    return data


def new_light(light: Light, lighting: Lighting, bindings: list[Binding]) -> bpy.types.Light:
    data = bpy.data.lights.new(light.name, _LIGHT_TYPES[light.kind])
    watts = watts_per_unit(light.kind, lighting)
    formulas = {
        "color": Formula((((light, "color"), light.color),)),
        "energy": Formula((((light, "intensity"), (light.intensity,)),), lambda rows: rows * watts),
    }
    if light.kind == "spot":
        inner = ((light, "innerConeAngle"), light.cone[:1])
        outer = ((light, "outerConeAngle"), light.cone[1:])
        formulas["spot_size"] = Formula((outer,), lambda rows: 2 * rows)
        formulas["spot_blend"] = Formula((inner, outer), _blend)
    if light.range:
        data.use_custom_distance = True
        formulas["cutoff_distance"] = Formula((((light, "range"), (light.range,)),))
    bindings += _bound(data, formulas)
    set_extras(data, light.extras)
    if lighting != "SPEC":
        set_origin(data, {"lighting": lighting})
    return data


def _blend(cones: Array) -> Array:
    blend: Array = 1 - cones[:, :1] / cones[:, 1:].clip(1e-9)
    return blend


def _bound(data: bpy.types.ID, formulas: dict[str, Formula]) -> list[Binding]:
    for name, formula in formulas.items():
        setattr(data, name, formula.at_rest().squeeze().tolist())
    return [Binding(data, name, formula) for name, formula in formulas.items()]


def keep_cone(obj: bpy.types.Object, unstretching: Unstretching) -> None:
    obj.matrix_parent_inverse = Matrix(unstretching.matrix.tolist())
    if unstretching.varies:
        limit = cast(bpy.types.LimitScaleConstraint, obj.constraints.new("LIMIT_SCALE"))
        for name in (f"{end}_{axis}" for end in ("min", "max") for axis in "xyz"):
            setattr(limit, f"use_{name}", True)
            setattr(limit, name, 1)
