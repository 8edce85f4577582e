"""The cameras of a frame, and the viewport's."""

from collections.abc import Sequence
from typing import cast

import bpy
import numpy as np
from mathutils import Matrix

from ....common.arrays import Array
from ....common.errors import UserError
from ....lod import select
from ....lod.eyes import Eye, Pair
from .engines import is_eevee, is_rasterizer

_ALL_ROUND = (-np.pi, -np.pi / 2), (np.pi, np.pi / 2)
_PROBE_PIXEL = 2 * np.pi / 1024  # radians


def rendering_cameras(
    depsgraph: bpy.types.Depsgraph, others: Sequence[bpy.types.Object]
) -> list[bpy.types.Object]:
    """Return the cameras of all views, for the scene's camera and any that may replace it."""
    chosen = [camera.evaluated_get(depsgraph) for camera in others]
    if depsgraph.scene_eval.camera or not chosen:
        chosen.append(_scene_camera(depsgraph))
    return list(dict.fromkeys(each for camera in chosen for each in _of_views(depsgraph, camera)))


def eyes(depsgraph: bpy.types.Depsgraph, cameras: list[bpy.types.Object]) -> list[Eye]:
    """Return every picture that a frame takes, or none if a camera is of an unknown kind."""
    scene, found = depsgraph.scene_eval, []
    for camera in cameras:
        kind = _lens_of(camera).type
        if kind not in ("PERSP", "ORTHO", "PANO"):
            return []
        pictures = [_panorama(depsgraph, camera)] if kind == "PANO" else []
        if kind != "PANO" or is_rasterizer(scene):  # which may take a panorama for a perspective
            pictures.append(_flat_picture(depsgraph, camera))
        for picture in pictures:
            found += _in_stereo(picture, _lens_of(camera)) if _is_stereo(scene) else [picture]
    return found + (_probes(depsgraph) if is_eevee(scene) else [])


def camera_view(depsgraph: bpy.types.Depsgraph) -> select.View:
    """Return what the scene's camera sees directly."""
    camera = _scene_camera(depsgraph)
    is_panorama = _lens_of(camera).type == "PANO"
    return select.View(
        np.array(camera.matrix_world.normalized().inverted_safe(), float),
        _projection(depsgraph, camera),
        _resolution(depsgraph.scene_eval)[1],
        1 / _panorama(depsgraph, camera).pixel[0] if is_panorama else 0,
    )


def viewport_view(context: bpy.types.Context) -> select.View:
    """Return the view of the 3D viewport in use, or else of the largest."""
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


def _lens_of(camera: bpy.types.Object) -> bpy.types.Camera:
    return cast(bpy.types.Camera, camera.data)


def _scene_camera(depsgraph: bpy.types.Depsgraph) -> bpy.types.Object:
    camera = depsgraph.scene_eval.camera
    if not camera or camera.type != "CAMERA":
        raise UserError("The scene has no camera.")
    return camera.evaluated_get(depsgraph)


def _is_stereo(scene: bpy.types.Scene) -> bool:
    return bool(scene.render.use_multiview and scene.render.views_format == "STEREO_3D")


def _of_views(depsgraph: bpy.types.Depsgraph, camera: bpy.types.Object) -> list[bpy.types.Object]:
    """Return a camera, and those whose names end as the views' do in place of its own."""
    scene = depsgraph.scene.original
    if not scene.render.use_multiview or _is_stereo(scene):
        return [camera]
    suffixes = [view.camera_suffix for view in scene.render.views]
    endings = (suffix for suffix in suffixes if camera.name.endswith(suffix))
    stem = camera.name.removesuffix(max(endings, key=len, default=""))
    names = {stem + view.camera_suffix for view in scene.render.views if view.use} - {camera.name}
    others = (obj for obj in scene.objects if obj.name in names and obj.type == "CAMERA")
    return [camera, *(obj.evaluated_get(depsgraph) for obj in others)]


def _resolution(scene: bpy.types.Scene) -> Array:
    render = scene.render
    size: Array = (
        np.array([render.resolution_x, render.resolution_y]) * render.resolution_percentage / 100
    )
    return size.clip(min=1)


def _projection(depsgraph: bpy.types.Depsgraph, camera: bpy.types.Object) -> Array:
    render = depsgraph.scene_eval.render
    projection = camera.calc_matrix_camera(
        depsgraph,
        x=render.resolution_x,
        y=render.resolution_y,
        scale_x=render.pixel_aspect_x,
        scale_y=render.pixel_aspect_y,
    )
    return np.array(projection, float)


def _pair(values: Array) -> Pair:
    return float(values[0]), float(values[1])


def _flat_picture(depsgraph: bpy.types.Depsgraph, camera: bpy.types.Object) -> Eye:
    """Return a perspective or orthographic picture, as far as it is in the render region."""
    projection, render = _projection(depsgraph, camera), depsgraph.scene_eval.render
    is_ortho = _lens_of(camera).type == "ORTHO"
    size = 2 / projection.diagonal()[:2]
    corner = ((-projection[:2, 3] if is_ortho else projection[:2, 2]) - 1) * size / 2
    low, high = corner, corner + size
    if render.use_border:
        low = corner + size * (render.border_min_x, render.border_min_y)
        high = corner + size * (render.border_max_x, render.border_max_y)
    pixel = size / _resolution(depsgraph.scene_eval)
    kind = "ORTHO" if is_ortho else "PERSP"
    return _eye(depsgraph, camera, kind, (_pair(low), _pair(high)), _pair(pixel))


def _panorama(depsgraph: bpy.types.Depsgraph, camera: bpy.types.Object) -> Eye:
    """Return a picture that covers at least a panorama's angles, with pixels at least as fine."""
    lens, resolution = _lens_of(camera), _resolution(depsgraph.scene_eval)
    frame: tuple[Pair, Pair] = _ALL_ROUND
    spans = np.array([2 * np.pi, np.pi])  # the angles that the picture's pixels would cover
    match lens.panorama_type:
        case "EQUIRECTANGULAR":
            ends = [
                [lens.longitude_min, lens.latitude_min],
                [lens.longitude_max, lens.latitude_max],
            ]
            low, high = np.sort(ends, axis=0)
            frame, spans = (_pair(low), _pair(high)), high - low
        case "FISHEYE_EQUIDISTANT":
            spans[:] = lens.fisheye_fov
        case "FISHEYE_EQUISOLID":
            spans[:] = lens.sensor_width / max(lens.fisheye_lens, 0.01)
        case "FISHEYE_LENS_POLYNOMIAL":
            terms = [getattr(lens, f"fisheye_polynomial_k{power}") for power in range(5)]
            angles = np.polyval(terms[::-1], np.linspace(0, lens.sensor_width / 2, 9))
            spans[:] = min(2 * np.pi, 16 * np.median(np.abs(np.diff(angles))))
        case "CENTRAL_CYLINDRICAL":
            height = lens.central_cylindrical_range_v_max - lens.central_cylindrical_range_v_min
            spans[0] = lens.central_cylindrical_range_u_max - lens.central_cylindrical_range_u_min
            spans[1] = np.arctan2(height, lens.central_cylindrical_radius)
        case "EQUIANGULAR_CUBEMAP_FACE":
            spans[:] = np.pi / 2
    if lens.panorama_type.startswith("FISHEYE_EQUI") and lens.fisheye_fov < np.pi:
        frame = (-lens.fisheye_fov / 2,) * 2, (lens.fisheye_fov / 2,) * 2
    pixel = float(np.min(np.abs(spans).clip(min=1e-4) / resolution))
    return _eye(depsgraph, camera, "PANO", frame, (pixel, pixel))


def _eye(
    depsgraph: bpy.types.Depsgraph,
    camera: bpy.types.Object,
    kind: str,
    frame: tuple[Pair, Pair],
    pixel: Pair,
) -> Eye:
    lens, matrix = _lens_of(camera), np.array(camera.matrix_world.normalized(), float)
    if not abs(np.linalg.det(matrix)) > 1e-6:
        raise UserError(f'The camera "{camera.name}" has a scale of zero.')
    eye = Eye(kind, matrix, *frame, pixel, (lens.clip_start, lens.clip_end))
    if not lens.dof.use_dof:
        return eye
    focus = lens.dof.focus_distance
    if target := lens.dof.focus_object:
        place = np.array(target.evaluated_get(depsgraph).matrix_world.translation)
        focus = abs((place - matrix[:3, 3]) @ matrix[:3, 2])
    radius = (1 if kind == "ORTHO" else lens.lens / 1000) / max(2 * lens.dof.aperture_fstop, 1e-5)
    return eye._replace(
        aperture=radius / min(1, max(lens.dof.aperture_ratio, 0.01)), focus=max(focus, 1e-5)
    )


def _in_stereo(eye: Eye, lens: bpy.types.Camera) -> list[Eye]:
    """Return the left and the right eye of a stereo camera."""
    stereo = lens.stereo
    apart = stereo.interocular_distance
    if eye.kind == "PANO":  # the eyes may turn with each ray, which a wide lens allows for
        return [eye._replace(aperture=eye.aperture + apart, focus=np.inf)]
    left = {"LEFT": 0.0, "CENTER": -apart / 2, "RIGHT": -apart}[stereo.pivot]
    return [_moved_aside(eye, lens, offset) for offset in (left, left + apart)]


def _moved_aside(eye: Eye, lens: bpy.types.Camera, offset: float) -> Eye:
    """Return one eye of a stereo camera, which converges with the other as Blender has it do."""
    stereo, move = lens.stereo, Matrix.Translation((offset, 0, 0))
    slope, shift = offset / stereo.convergence_distance, 0.0
    if stereo.convergence_mode == "TOE" and stereo.pivot == "CENTER":
        move @= Matrix.Rotation(np.arctan(slope), 4, "Y")
    elif stereo.convergence_mode == "TOE":
        turn = Matrix.Rotation(np.arctan(slope / 2), 4, "Y")
        move = turn @ move @ turn
    elif stereo.convergence_mode == "OFFAXIS":
        sensor = lens.sensor_height if lens.sensor_fit == "VERTICAL" else lens.sensor_width
        frame = lens.ortho_scale if eye.kind == "ORTHO" else sensor / lens.lens
        shift = -slope * frame * lens.lens / lens.sensor_width
    (left, bottom), (right, top) = eye.low, eye.high
    return eye._replace(
        matrix=eye.matrix @ np.array(move), low=(left + shift, bottom), high=(right + shift, top)
    )


def _probes(depsgraph: bpy.types.Depsgraph) -> list[Eye]:
    """Return the pictures of EEVEE's sphere probes, which its reflections show."""
    found = []
    for obj in depsgraph.objects:
        if isinstance(probe := obj.data, bpy.types.LightProbe) and probe.type == "SPHERE":
            matrix = np.eye(4)
            matrix[:3, 3] = obj.matrix_world.translation[:]
            clipping = probe.clip_start, probe.clip_end  # type: ignore[attr-defined]
            found.append(Eye("PANO", matrix, *_ALL_ROUND, (_PROBE_PIXEL,) * 2, clipping))
    return found
