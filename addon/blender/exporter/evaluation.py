"""Have Blender evaluate the objects to export, and collect what they instance."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager

import bpy
import numpy as np
from mathutils import Matrix

from ...common.arrays import Array
from ...common.options import ExportOptions
from ...model.scene import Instances, Mesh, Node
from ...model.transform import decompose, is_sheared
from .. import compat
from ..data.cached_meshes import mesh_of
from ..data.geometry_nodes import POINTS
from ..data.scratch_scenes import scratch_depsgraph
from ..data.transaction import object_mode

BECOME_MESHES = {"CURVE", "SURFACE", "FONT", "META"}
_DRAW_NOTHING = {"EMPTY", *BECOME_MESHES}  # by themselves
Depsgraphs = dict[bpy.types.Object, bpy.types.Depsgraph]  # the one that evaluates each object


def with_backgrounds(scene: bpy.types.Scene) -> list[bpy.types.Scene]:
    """Return the scene, its background scene, that one's, and so on. Blender allows no cycle."""
    return [scene, *with_backgrounds(scene.background_set)] if scene.background_set else [scene]


def shown_in_backgrounds(scene: bpy.types.Scene) -> set[bpy.types.Object]:
    """Return the objects that show through its background scenes. `visible_get` denies them."""
    shown = set()
    for background in with_backgrounds(scene)[1:]:
        layers = background.view_layers
        layer = next((each for each in layers if each.use), layers[0])  # as Blender chooses it
        shown |= {obj for obj in background.objects if obj.visible_get(view_layer=layer)}
    return shown


@contextmanager
def evaluating(
    context: bpy.types.Context, objects: list[bpy.types.Object]
) -> Iterator[Callable[[], Depsgraphs]]:
    """Yields what brings them up to date."""
    hidden = {obj for obj in objects if not obj.visible_get()} - shown_in_backgrounds(context.scene)
    # In Edit Mode a mesh's arrays read as empty, and Blender does not evaluate what it hides.
    with (
        object_mode(context),
        _enabled_in_viewports(objects),
        scratch_depsgraph(context.scene, hidden) as apart,
    ):

        def update() -> Depsgraphs:
            shown = context.evaluated_depsgraph_get()
            return {obj: apart if apart and obj in hidden else shown for obj in objects}

        yield update


@contextmanager
def _enabled_in_viewports(objects: list[bpy.types.Object]) -> Iterator[None]:
    """No scene evaluates what is disabled in viewports, not even its transform."""
    disabled = [obj for obj in objects if obj.hide_viewport]
    try:
        for obj in disabled:
            obj.hide_viewport = False
        yield
    finally:
        for obj in disabled:
            obj.hide_viewport = True


@contextmanager
def enabled_despite_keys(objects: list[bpy.types.Object]) -> Iterator[None]:
    """Mute what would disable the objects in viewports again, as Blender evaluates them."""
    animations = [data for obj in objects if (data := obj.animation_data)]
    holders = [h for data in animations for t in data.nla_tracks for h in t.strips] + animations
    actions = {holder.action for holder in holders} - {None}
    curves = [c for a in actions for c in compat.curves_of(a)] + [
        c for d in animations for c in d.drivers
    ]
    with ExitStack() as undo:
        for curve in curves:
            if curve.data_path == "hide_viewport" and not curve.mute:
                curve.mute = True
                undo.callback(setattr, curve, "mute", False)
        yield


def shown_instances(
    depsgraph: bpy.types.Depsgraph, owners: Container[bpy.types.Object], options: ExportOptions
) -> Iterator[tuple[bpy.types.Object, bpy.types.DepsgraphObjectInstance]]:
    """Yield all that the owners draw but their own meshes. A curve's mesh counts as an instance."""
    for instance in depsgraph.object_instances:
        obj = instance.object
        owner = instance.parent.original if instance.is_instance else obj.original
        if owner not in owners or obj.type in _DRAW_NOTHING:
            continue
        if owner.type == "MESH":
            if instance.is_instance and (options.apply_modifiers or owner.instance_type != "NONE"):
                yield owner, instance
        elif instance.is_instance or obj.type in ("MESH", "POINTCLOUD", "CURVES"):
            yield owner, instance


def instanced(
    depsgraph: bpy.types.Depsgraph,
    owners: set[bpy.types.Object],
    read_mesh: Callable[[bpy.types.Object, bpy.types.Mesh], Mesh | None],
    read_other: Callable[[bpy.types.Object], Mesh | None],
    options: ExportOptions,
) -> dict[tuple[bpy.types.Object, Mesh], list[Matrix]]:
    """Return the world matrices of each mesh that each owner instances."""
    matrices = defaultdict(list)
    for owner, instance in shown_instances(depsgraph, owners, options):
        obj = instance.object
        if is_plain(obj.original):  # its points are its mesh's loose vertices over again
            is_new = obj.type == "MESH" and obj.original != owner
            mesh = read_mesh(obj, mesh_of(obj.original)) if is_new else None
        else:
            mesh = read_mesh(obj, mesh_of(obj)) if obj.type == "MESH" else read_other(obj)
        if mesh:
            matrices[owner, mesh].append(instance.matrix_world.copy())
    return matrices


def is_plain(obj: bpy.types.Object) -> bool:
    """Whether it shows its own mesh as it is."""
    return obj.type == "MESH" and all(
        modifier.name == POINTS or not modifier.show_viewport for modifier in obj.modifiers
    )


def attach(parent: Node, mesh: Mesh, matrices: Array) -> list[Node]:
    """Put copies of a mesh on a node. Returns the child nodes that it takes."""
    if len(matrices) == 1 and not parent.mesh and np.allclose(matrices, np.eye(4), atol=1e-6):
        parent.mesh = mesh
        return []
    sheared = is_sheared(matrices)
    made = [Node(mesh.name, parent, mesh=mesh, parent_inverse=m) for m in matrices[sheared]]
    if not sheared.all():
        if parent.mesh:
            made.append(parent := Node(mesh.name, parent))
        parent.mesh, parent.instances = mesh, Instances(*decompose(matrices[~sheared]))
    return made
