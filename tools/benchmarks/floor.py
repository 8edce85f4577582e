"""The floor of an import: what `bpy` alone takes to make its datablocks from finished arrays.

`record` imports a workload and saves all that it made, in the form that each call takes. `replay`,
in a fresh process, times only those calls and the view-layer update.
"""

import gc
import json
import pickle
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from benchmarks.worker import Json, empty_blender, finish, timed
from meshopt_gltf.blender import compat
from meshopt_gltf.blender.data import attributes, geometry_nodes
from meshopt_gltf.blender.importer.materials.plain import plain_material
from meshopt_gltf.blender.importer.name_order import by_name, quickest_order
from meshopt_gltf.model.clouds import Cloud
from meshopt_gltf.model.scene import Material
from scene_sums import differences, read

data: Any = bpy.data
_PLACE = ("location", "rotation_quaternion", "scale")


def record(source: str, target: str) -> Json:
    empty_blender().ops.import_scene.meshopt_gltf(filepath=source)
    saved = {
        "materials": {m.name: "Color Attribute" in m.node_tree.nodes for m in data.materials},
        "meshes": {m.name: _read_mesh(m) for m in quickest_order(by_name(data.meshes))},
        "objects": {o.name: _read_object(o) for o in quickest_order(by_name(data.objects))},
    }
    Path(target).write_bytes(pickle.dumps(saved))
    return {}


def _read_mesh(mesh: Any) -> Json:
    layers = {a.name: a for a in mesh.attributes if not a.name.startswith(attributes.SELECTION)}
    return {
        "counts": {kind: len(getattr(mesh, kind)) for kind in ("vertices", "edges", "loops")},
        "starts": attributes.face_starts(mesh).view(np.uintc),
        "layers": [(n, a.data_type, a.domain, attributes.read(a)) for n, a in layers.items()],
        "materials": [material.name for material in mesh.materials],
    }


def _read_object(obj: Any) -> Json:
    keys = obj.data.shape_keys if obj.type == "MESH" else None
    return {
        "mesh": obj.data.name if obj.type == "MESH" else None,
        "parent": obj.parent and obj.parent.name,
        "place": [getattr(obj, part)[:] for part in _PLACE],
        "is_linked": bool(obj.users_collection),
        "shapes": [(k.name, k.value, read(k.points, "co", 3).ravel()) for k in keys.key_blocks]
        if keys
        else [],
        "groups": _read_groups(obj),
        "bones": [
            (b.name, b.parent and b.parent.name, b.length, np.array(b.matrix_local).T.tolist())
            for b in (obj.data.bones if obj.type == "ARMATURE" else ())
        ],
        "rig": next((m.object.name for m in obj.modifiers if m.type == "ARMATURE"), None),
        "points": {k: getattr(v, "name", v) for k, v in geometry_nodes.points_inputs(obj).items()},
        "prototype": next((other.name for other in compat.modifier_objects(obj)), None),
        "clips": [
            (track.name, list(map(_read_curve, compat.curves_of(track.strips[0].action))))
            for track in (obj.animation_data.nla_tracks if obj.animation_data else ())
        ],
    }


def _read_groups(obj: Any) -> list[tuple[str, list[tuple[float, list[int]]]]]:
    """The vertices that have each weight in each group."""
    runs: list[dict[float, list[int]]] = [defaultdict(list) for _ in obj.vertex_groups]
    for vertex in obj.data.vertices if runs else ():
        for entry in vertex.groups:
            runs[entry.group][entry.weight].append(vertex.index)
    return [(group.name, sorted(runs[group.index].items())) for group in obj.vertex_groups]


def _read_curve(curve: Any) -> tuple[object, ...]:
    keys = curve.keyframe_points
    modes = read(keys, "interpolation", 1, np.uint8).ravel()
    return (curve.data_path, curve.array_index, curve.group.name), read(keys, "co", 2), modes


def replay(saved: str, verify: str) -> Json:
    scene = pickle.loads(Path(saved).read_bytes())
    empty_blender()
    gc.disable()
    result = timed(lambda: _make(scene))
    return result | {"differences": differences(json.loads(Path(verify).read_text()), 0.01)}


def _make(saved: Json) -> None:
    materials = {n: plain_material(Material(n, colored=c)) for n, c in saved["materials"].items()}
    meshes = {name: _make_mesh(name, own, materials) for name, own in saved["meshes"].items()}
    objects = {
        name: data.objects.new(
            name, data.armatures.new(name) if own["bones"] else meshes.get(own["mesh"])
        )
        for name, own in saved["objects"].items()
    }
    context: Any = bpy.context
    modifiers, link = geometry_nodes.Modifiers(), context.collection.objects.link
    for obj, own in zip(objects.values(), saved["objects"].values(), strict=True):
        obj.parent, obj.rotation_mode = objects.get(own["parent"]), "QUATERNION"
        obj.location, obj.rotation_quaternion, obj.scale = own["place"]
        if own["is_linked"]:
            link(obj)
        if own["bones"]:
            _make_bones(obj, own["bones"])
        if own["rig"]:
            obj.modifiers.new("Armature", "ARMATURE").object = objects[own["rig"]]
        if points := own["points"]:
            cloud = Cloud(points["Radius"], mixed=False)
            modifiers.add_points(obj, cloud, materials.get(points["Material"]))
        if own["prototype"]:
            modifiers.add_instancer(obj, objects[own["prototype"]])
        _deform(obj, own)
        _animate(obj, own["clips"])
    for obj in context.scene.objects:
        obj.select_set(True)
    context.view_layer.update()


def _make_mesh(name: str, saved: Json, materials: Json) -> Any:
    mesh = data.meshes.new(name)
    for material in saved["materials"]:
        mesh.materials.append(materials[material])
    for kind, count in saved["counts"].items():
        getattr(mesh, kind).add(count)
    mesh.polygons.add(len(saved["starts"]))
    mesh.polygons.foreach_set("loop_start", saved["starts"])
    for label, kind, domain, values in saved["layers"]:
        attributes.write(mesh, label, kind, domain, values)
    mesh.update()
    return mesh


def _make_bones(armature: Any, bones: list[Any]) -> None:
    layer: Any = bpy.context.view_layer
    layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    made: Json = {}
    for name, parent, length, rest in bones:
        bone = made[name] = armature.data.edit_bones.new(name)
        bone.tail, bone.matrix, bone.parent = (0, length, 0), rest, made.get(parent)
    bpy.ops.object.mode_set(mode="OBJECT")


def _deform(obj: Any, saved: Json) -> None:
    for name, value, points in saved["shapes"]:
        key = obj.shape_key_add(name=name, from_mix=False)
        key.points.foreach_set("co", points)
        key.value = value
    for name, runs in saved["groups"]:
        add = obj.vertex_groups.new(name=name).add
        for weight, vertices in runs:
            add(vertices, weight, "ADD")


def _animate(obj: Any, clips: list[Any]) -> None:
    for name, curves in clips:
        action = data.actions.new(name)
        new_curve, slot = compat.curve_maker(action, obj)
        for channel, points, modes in curves:
            keys = new_curve(*channel).keyframe_points
            keys.add(len(modes))
            attributes.write_keys(keys, points, modes[0])
        track = obj.animation_data_create().nla_tracks.new()
        track.mute = True
        compat.assign_action(track.strips.new(name, 0, action), action, slot)
    if clips:
        compat.assign_action(obj.animation_data, action, slot)


if __name__ == "__main__":
    finish({"record": record, "replay": replay}[sys.argv[1]](*sys.argv[2:]))
