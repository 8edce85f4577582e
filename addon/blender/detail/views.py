"""From where the scene is looked at. Nothing here changes the open file."""

from typing import cast

import bpy
import numpy as np

from ...common.errors import UserError
from ...lod import select


def camera_view(depsgraph: bpy.types.Depsgraph) -> select.View:
    scene = depsgraph.scene_eval
    if not scene.camera or scene.camera.type != "CAMERA":
        raise UserError("The scene has no camera.")
    camera, render = scene.camera.evaluated_get(depsgraph), scene.render
    projection = camera.calc_matrix_camera(
        depsgraph,
        x=render.resolution_x,
        y=render.resolution_y,
        scale_x=render.pixel_aspect_x,
        scale_y=render.pixel_aspect_y,
    )
    share = render.resolution_percentage / 100
    width, height = render.resolution_x * share, render.resolution_y * share
    lens = cast(bpy.types.Camera, camera.data)
    return select.View(
        np.array(camera.matrix_world.normalized().inverted_safe(), float),
        np.array(projection, float),
        height,
        _pixels_per_radian(lens, width, height) if lens.type == "PANO" else 0,
    )


def _pixels_per_radian(lens: bpy.types.Camera, width: float, height: float) -> float:
    match lens.panorama_type:
        case "EQUIRECTANGULAR":
            spans = lens.longitude_max - lens.longitude_min, lens.latitude_max - lens.latitude_min
        case "FISHEYE_EQUIDISTANT":
            spans = lens.fisheye_fov, lens.fisheye_fov
        case "FISHEYE_EQUISOLID":
            spans = lens.sensor_width / lens.fisheye_lens, np.pi
        case _:
            spans = 2 * np.pi, np.pi
    return float(np.max((width, height) / np.maximum(np.abs(spans), 1e-6)))


def viewport_view(context: bpy.types.Context) -> select.View:
    """The view of the 3D viewport in use, or else of the largest."""
    areas = [
        area for area in (context.screen.areas if context.screen else ()) if area.type == "VIEW_3D"
    ]
    if not areas:
        raise UserError("There is no 3D viewport. Refine for the camera instead.")
    area = context.area if context.area in areas else max(areas, key=lambda a: a.width * a.height)
    view = cast(bpy.types.SpaceView3D, area.spaces.active).region_3d
    return select.View(
        np.array(view.view_matrix, float), np.array(view.window_matrix, float), area.height
    )
