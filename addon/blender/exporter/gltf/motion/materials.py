"""Animated materials. Blender's exporter translates each state, and what differs is keyed."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import bpy
import numpy as np

from .....common.arrays import Array
from .....common.errors import Report
from .....formats import omit
from .....formats.gltf.material_states import animated_values, fullest, rest_definition
from .....model.formulas import formula_json
from .....model.scene import Material, Original, Scene, Texture
from .....model.thinning import needed_samples
from ....data.custom_properties import extras_of
from ...material_copies import MaterialCopies
from ...materials import define_materials
from ...shader_graph import nodes_in
from .actions import Repertoires
from .channels import Value, animation_of, read_value, write_value
from .dependencies import Inputs
from .probes import Probe, tracks_of

Channel = tuple[bpy.types.ID, str]
_TOLERANCE = 1 / 500  # of each input's range
_MOST_EXTRA_STATES = 64  # in a clip, for inputs that do not reach glTF's values in proportion


def animated_parts(material: bpy.types.Material, repertoires: Repertoires) -> list[bpy.types.ID]:
    """Return those that have animation, of the material, its tree and its node groups."""
    groups = (getattr(node, "node_tree", None) for node in nodes_in(material.node_tree))
    parts = filter(None, dict.fromkeys([material, material.node_tree, *groups]))
    is_scripted = material in repertoires.scripted  # Blender does not say in which of its trees
    return [part for part in parts if is_scripted or animation_of(part)]


def channels_of(part: bpy.types.ID, repertoires: Repertoires, is_scripted: bool) -> list[Channel]:
    """Return the properties that may change in one of a material's animated parts."""
    paths = repertoires.animated_paths(part)
    for node in part.nodes if is_scripted and isinstance(part, bpy.types.NodeTree) else ():
        sockets = node.inputs[:] or node.outputs[:]  # a Value or RGB node holds its own
        held = (s for s in sockets if s.type in ("VALUE", "RGBA", "VECTOR"))
        paths.update(socket.path_from_id("default_value") for socket in held)
    return [(part, path) for path in sorted(paths)]


def _is_shader_input(tree: bpy.types.ID, path: str) -> bool:
    node = getattr(tree.path_resolve(path.rpartition(".")[0] or "name"), "node", None)
    return bool(node and node.type in ("BSDF_PRINCIPLED", "EMISSION"))


class MaterialProbe(Probe):
    """Follows the inputs of a material's nodes."""

    def __init__(
        self,
        inputs: Inputs,
        source: bpy.types.Material,
        channels: list[Channel],
        depsgraphs: list[bpy.types.Depsgraph],
    ) -> None:
        super().__init__(inputs)
        self.source = source
        self._channels = [at for at in channels if not isinstance(read_value(*at), str | None)]
        self._depsgraph = next(
            (d for d in depsgraphs if source.evaluated_get(d) != source), depsgraphs[0]
        )
        self._states: list[tuple[Value | None, ...]] = []

    def sample(self) -> None:
        main = self.source.evaluated_get(self._depsgraph).node_tree
        self._states.append(
            tuple(
                read_value(
                    main if tree.is_embedded_data else tree.evaluated_get(self._depsgraph), path
                )
                for tree, path in self._channels
            )
        )

    def finish(self, scene: Scene) -> None:
        """Wait for `define`, which runs Blender's exporter and so ends the evaluation."""

    def define(
        self, material: Material, textures: list[Texture], custom_properties: bool, report: Report
    ) -> bool:
        """Define and key the material. Return False, and do neither, if it does not change."""
        if len(set(self._states)) < 2:
            return False
        inputs = np.array([np.hstack(state) for state in self._states], float)
        chosen = self._chosen_samples(inputs)
        states = list(dict.fromkeys(self._states[sample] for sample in chosen.tolist()))
        # Tiny images, since Blender's exporter would encode them anew for every state.
        with self._frozen(states, with_images=False) as copies:
            sketches = {copy: Material("") for copy in copies}
            define_materials(sketches, [], Report())
        definitions = [sketch.definition for sketch in sketches.values()]
        tints = [[formula_json(f.formula) for f in each.tint or ()] for each in sketches.values()]
        if not (values := animated_values(definitions)) or tints.count(tints[0]) < len(tints):
            part = "some of the" if values else "the"
            omit(
                f"{part} animation of material {material.name}, which glTF has no form for", report
            )
        if not values:
            return False
        with self._frozen([states[fullest(definitions)]], with_images=True) as (copy,):
            for lacking in define_materials({copy: material}, textures, report):
                omit(lacking, report)
        material.name, material.original = self.source.name, Original()
        for defined in (material, *material.tiles.values()):
            defined.definition = rest_definition(defined.definition, definitions, values)
            defined.definition["extras"] = extras_of(self.source, custom_properties)
            defined.original = material.original
        numbers = [states.index(self._states[sample]) for sample in chosen.tolist()]
        for path, rows in values.items():
            for clip, track in tracks_of(self.spans, self._spread(rows[numbers], chosen)):
                clip.properties[material.original, path] = track
        return True

    def _chosen_samples(self, inputs: Array) -> Array:
        """Return the numbers of the samples to translate: the rest, and enough of each clip."""
        ranges = np.ptp(inputs, axis=0)
        moving = [
            at
            for at, *held in zip(self._channels, *self._states, strict=True)
            if len(set(held)) > 1
        ]
        is_linear = len(moving) == 1 and _is_shader_input(*moving[0])
        chosen = [np.zeros(1, int)]
        for span in self.spans:
            values = inputs[span.rows] / np.where(ranges > 0, ranges, 1)
            kept = needed_samples(span.times, values, _TOLERANCE)
            if not is_linear:
                changing = np.flatnonzero(np.diff(values, axis=0).any(axis=1))
                kept[changing[:: len(changing) // _MOST_EXTRA_STATES + 1]] = True
            chosen.append(span.rows.start + np.flatnonzero(kept))
        return np.concatenate(chosen)

    def _spread(self, rows: Array, chosen: Array) -> Array:
        """Return a row for every sample, given those of the chosen ones."""
        spread = np.tile(rows[0], (len(self._states), 1))
        for span in self.spans:
            inside = (span.rows.start <= chosen) & (chosen < span.rows.stop)
            times = span.times[chosen[inside] - span.rows.start]
            spread[span.rows] = np.array(
                [np.interp(span.times, times, c) for c in rows[inside].T]
            ).T
        return spread

    @contextmanager
    def _frozen(
        self, states: list[tuple[Value | None, ...]], with_images: bool
    ) -> Iterator[list[bpy.types.Material]]:
        """Yield a copy of the material in each state, with no animation."""
        with closing(MaterialCopies()) as editor:
            copies = []
            for state in states:
                copy, trees = editor.copy(self.source)
                for (tree, path), value in zip(self._channels, state, strict=True):
                    if value is not None:
                        write_value(trees[tree], path, value)
                for node in () if with_images else nodes_in(copy.node_tree):
                    if image := getattr(node, "image", None):
                        node.image = editor.stand_in_for(image)  # type: ignore[attr-defined]
                copies.append(copy)
            yield copies
