"""Colour the materials that read the object that shows them, as an Object Info node does.

An object gets materials of its own. Instances get `_COLOR_0`, by which viewers multiply each.
"""

import json
from collections import defaultdict
from dataclasses import replace

import bpy
import numpy as np

from ....common.arrays import Array
from ....common.errors import Report
from ....formats import omit
from ....model.formulas import OF_OBJECT, formula_json
from ....model.scene import Material, Mesh, Node, Original, Scene, Slot, TintFactor
from ....model.tints import Tint, attributes_read, product_of, with_constants_in_definition
from ..shader_formulas import OBJECT_COLOR
from .motion.probes import ObjectColorProbe, tracks_of
from .object_inputs import Values, object_input

_INSTANCE_COLOR = "_COLOR_0"
_BASE_COLOR = "pbrMetallicRoughness/baseColorFactor"


class ObjectColors:
    def __init__(
        self,
        scene: Scene,
        objects: dict[Node, bpy.types.Object],
        prototypes: dict[Mesh, bpy.types.Object],
        probes: dict[bpy.types.Object, ObjectColorProbe],
        report: Report,
    ) -> None:
        self._scene, self._objects, self._probes, self._report = scene, objects, probes, report
        self._prototypes = prototypes
        self._materials: dict[tuple[Material, str, ObjectColorProbe | None], Material] = {}
        self._meshes: dict[tuple[object, ...], Mesh] = {}
        self.originals: dict[Mesh, Mesh] = {}  # of the meshes that it makes

    def apply(self, materials: list[Material]) -> None:
        read = {m: {n for n in attributes_read(m) if n.startswith(OF_OBJECT)} for m in materials}
        if not any(read.values()):
            return
        worlds = self._scene.world_matrices()
        for mesh, nodes in self._scene.users().items():
            names = {n for slot in mesh.slots if slot.material for n in read[slot.material]}
            for node in nodes if names else ():
                obj = self._owner(node)
                is_instance = node.instances or node not in self._objects or obj.type == "EMPTY"
                shaded = self._prototypes.get(mesh, obj) if is_instance else obj
                values = {n: object_input(n, obj, shaded, node, worlds[node]) for n in names}
                self._color(node, mesh, values, self._probes.get(obj))

    def _owner(self, node: Node) -> bpy.types.Object:
        """Return the node's object, or the one that instances it."""
        while node not in self._objects:
            assert node.parent
            node = node.parent
        return self._objects[node]

    def _color(
        self, node: Node, mesh: Mesh, values: Values, probe: ObjectColorProbe | None
    ) -> None:
        """Give the node its mesh, and a child for the slots whose instances have other colours."""
        varying = {name for name, rows in values.items() if np.ptp(rows, axis=0).any()}
        usual = {name: rows[:1] for name, rows in values.items()}
        slots, groups = [], defaultdict[bytes, list[Slot]](list)
        for slot in mesh.slots:
            colors = b""
            if (material := slot.material) and material.tint:
                apart = self._of_instances(material, values, varying)
                colors = product_of(apart, values, node.copies)[:, :3].tobytes() if apart else b""
                slot = slot._replace(material=self._material(material, apart, usual, probe))
            slots.append(slot)
            groups[colors].append(slot)
        instances = node.instances
        for number, (colors, drawn) in enumerate(groups.items()):
            holder = Node(mesh.name, node, visibility=node.visibility) if number else node
            self._scene.nodes += [holder] if number else ()
            holder.mesh = self._mesh(mesh, tuple(slots), tuple(drawn) if len(groups) > 1 else ())
            holder.instances = instances
            if instances and colors:
                tints = {_INSTANCE_COLOR: np.frombuffer(colors, np.float32).reshape(-1, 3)}
                holder.instances = replace(instances, attributes=instances.attributes | tints)

    def _of_instances(self, material: Material, values: Values, varying: set[str]) -> Tint:
        """Return the factors that differ between instances, and that `_COLOR_0` can hold."""
        differing = [f for f in material.tint or () if varying & f.formula.attributes()]
        held = [f for f in differing if not f.is_alpha and f.formula.attributes() <= values.keys()]
        if held != differing:
            omit(f"part of how material {material.name} differs between instances", self._report)
        return tuple(held)

    def _mesh(self, mesh: Mesh, slots: tuple[Slot, ...], drawn: tuple[Slot, ...]) -> Mesh:
        if (key := (mesh, slots, drawn)) not in self._meshes:
            self._meshes[key] = replace(mesh, slots=slots, only_slots=drawn)
            self.originals[self._meshes[key]] = mesh
        return self._meshes[key]

    def _material(
        self, material: Material, apart: Tint, values: Values, probe: ObjectColorProbe | None
    ) -> Material:
        """Return it for an object with these values, without the factors that are held `apart`."""
        factors = [factor for factor in material.tint or () if factor not in apart]
        tint = tuple(TintFactor(f.formula.given(values), f.is_alpha) for f in factors)
        probe = probe if OBJECT_COLOR in attributes_read(material) else None
        key = (material, json.dumps([formula_json(factor.formula) for factor in tint]), probe)
        if key not in self._materials:
            original = material.original
            if probe and not original:
                original = self._keyed(material, factors, values, probe)
            if probe and original is material.original:
                omit(
                    f"the animation of the object colour in material {material.name}", self._report
                )
            self._materials[key] = _tinted(material, tint, original)
        return self._materials[key]

    def _keyed(
        self, material: Material, factors: list[TintFactor], values: Values, probe: ObjectColorProbe
    ) -> Original | None:
        """Key the base colour, if the object's colour only multiplies it, and return the target."""
        whole = [factor for factor in factors if factor.formula.attributes() <= values.keys()]
        if any(OBJECT_COLOR in f.formula.attributes() for f in factors if f not in whole):
            return None
        samples: Array = np.array(probe.colors)
        rows = product_of(whole, values | {OBJECT_COLOR: samples}, len(samples))
        rows *= material.definition["pbrMetallicRoughness"]["baseColorFactor"]
        original = Original()
        for clip, track in tracks_of(probe.spans, rows.clip(0, 1)):
            clip.properties[original, _BASE_COLOR] = track
        return original


def _tinted(material: Material, tint: Tint, original: Original | None) -> Material:
    """Return a copy with this tint, whose tiles have it too."""
    copies = {}
    for each in dict.fromkeys((material, *material.tiles.values())):
        copy = copies[each] = replace(each, tint=tint, original=original)
        if not material.original:  # or else its own keys set the base colour factor
            copy.definition, copy.tint = with_constants_in_definition(each.definition, tint)
    copies[material].tiles = {number: copies[tile] for number, tile in material.tiles.items()}
    return copies[material]
