"""A scene: nodes, and what they carry. All refer to each other directly, and hash by identity."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from ..common.arrays import Array
from ..common.records import Json
from ..common.sources import SourceFile
from .clouds import Cloud
from .formulas import Formula
from .geometry import Geometry
from .transform import IDENTITY, Transform, Vector

TRANSFORM_PATHS = Transform._fields


class ImageLoss(NamedTuple):
    """How far a smaller size is from its original. Whatever was not measured is 1, the worst."""

    brightness: float = 1.0  # read as sRGB: the relative change of the whole image's mean
    local_brightness: float = 1.0  # and the greatest change of one region's mean
    values: float = 1.0  # read as data: the root mean square error in the worst region
    alpha: float = 1.0  # the same for alpha, which is 0 only if alpha is constant


class ImageSize(NamedTuple):
    width: int
    height: int
    checksum: int  # of its file
    loss: ImageLoss = ImageLoss()  # the original has none to record


@dataclass(eq=False)
class Image:
    """A picture, whose file is read only when it is needed."""

    name: str
    # A PNG, JPEG, WebP or KTX2 file as the source has it: its bytes, or its path, at which it may
    # be missing. None if there is nothing usable.
    load: Callable[[], bytes | Path | None]
    # If a cache has it in several sizes: those, the original first. `load` may give any of them.
    sizes: tuple[ImageSize, ...] = ()
    cache: Path | None = None


class Texture(NamedTuple):
    image: Image | None
    sampler: Json


class Original:
    """Stands for a file's material, of which meshes may each need a copy of their own."""


class TintFactor(NamedTuple):
    """What multiplies a material's base colour or its alpha, beside its texture."""

    formula: Formula
    is_alpha: bool


@dataclass(eq=False)
class Material:
    """A material as glTF defines it, with what it reads of a mesh."""

    name: str
    definition: Json = field(default_factory=dict)  # as in glTF; textures index Scene.textures
    colored: bool = False  # whether the first colour attribute tints it
    identity: str = ""  # a digest of the Blender material that it was read from, if any
    # The names of the UV maps and colours that it reads, by those that an import would give them.
    # An empty one is a mesh's default.
    attributes: dict[str, str] = field(default_factory=dict)
    original: Original | None = None
    tint: tuple[TintFactor, ...] | None = None  # if that is known better than by `colored`
    thickness_scale: float = 1  # by which its volume is thicker than the original's
    # If it has UDIM images: the material for each tile, by its number, and the UV map that chooses.
    tiles: dict[int, "Material"] = field(default_factory=dict)
    tiled_by: str = ""
    tile_mapping: Array | None = None  # a 2x3 matrix, through which Blender's UVs pass first

    @property
    def reads_uvs(self) -> bool:
        """Whether it has a texture, or may have: a definition does not tell all of Blender's."""
        own = self.definition
        groups = [own, own.get("pbrMetallicRoughness", {}), *own.get("extensions", {}).values()]
        textured = any(key.endswith("Texture") for group in groups for key in group)
        return bool(textured or self.identity or not own)


class Slot(NamedTuple):
    material: Material | None
    variants: tuple[tuple[Material, tuple[int, ...]], ...] = ()  # and the Scene.variants it is for


class Grid(NamedTuple):
    """The bounds and the spacing of a mesh whose positions are quantized."""

    low: Vector
    high: Vector
    step: float


class Packing(NamedTuple):
    """How a mesh lay in the file that it came from, so that it can go back the same way."""

    is_packed: bool = False  # quantized or compressed
    types: Mapping[str, str] = MappingProxyType({})  # numpy's letter for each of glTF's semantics
    invented_name: str = ""  # what it was called, for want of a name
    invented_node_name: str = ""  # and what a node of its was
    morph_normals: bool = True
    squeezed_uvs: bool = False  # see `Primitive.squeezed_uvs`
    linear_splats: bool = False  # their radiance, which is otherwise in sRGB


@dataclass(eq=False)
class Mesh:
    """All but the arrays, which `load` reads on demand: a scene can be larger than memory."""

    name: str
    load: Callable[[], Geometry]
    triangle_count: int  # as declared; `load` may drop degenerate ones
    slots: tuple[Slot, ...] = ()
    extras: object = None
    point_slot: int | None = None  # set if the loose vertices are a point cloud
    grid: Grid | None = None
    morph_names: tuple[str, ...] = ()
    morph_weights: Vector = ()
    joint_names: tuple[str, ...] = ()
    line_slot: int = 0
    packing: Packing = Packing()
    is_splats: bool = False  # all of it is Gaussian splats
    cloud: Cloud | None = None  # that of all its points, if `load` may give fewer
    only_slots: tuple[Slot, ...] = ()  # if any: an export writes just the faces that have these

    @property
    def deforms(self) -> bool:
        return bool(self.morph_names or self.joint_names)

    def hold(self, geometry: Geometry) -> None:
        """Make this what it loads."""
        self.load, self.triangle_count = lambda: geometry, geometry.triangle_count

    def adopt_metadata(self, geometry: Geometry) -> None:
        """Add its geometry's metadata to its extras, as which Blender and glTF hold that."""
        if geometry.metadata and isinstance(extras := self.extras or {}, dict):
            self.extras = geometry.metadata | extras

    def changed(self, change: Callable[[Geometry], Geometry]) -> "Mesh":
        """A copy whose geometry passes through `change`."""
        load = self.load
        return replace(self, load=lambda: change(load()))


@dataclass(eq=False)
class Camera:
    """A perspective or an orthographic camera, in glTF's terms."""

    name: str
    vertical_fov: float | None  # None if orthographic
    extent: tuple[float, float]  # the orthographic width and height
    near: float
    far: float | None
    extras: object = None
    aspect: float | None = None


@dataclass(eq=False)
class Light:
    """A punctual light, in glTF's units."""

    name: str
    kind: str  # point, spot or directional
    color: Vector
    intensity: float  # candela, or lux if directional
    cone: tuple[float, float]  # a spot's inner and outer half-angles
    extras: object = None
    range: float | None = None  # beyond which it gives no light


@dataclass(eq=False)
class Instances:
    """Copies of a node's mesh, in the node's space. The node itself shows nothing."""

    translation: Array
    rotation: Array
    scale: Array
    attributes: dict[str, Array] = field(default_factory=dict)  # a row an instance

    def __len__(self) -> int:
        return len(self.translation)


@dataclass(eq=False)
class Skin:
    """The joints that deform a mesh, with a matrix for each from the mesh to the joint at rest."""

    name: str
    joints: list["Node"]
    inverse_binds: Array


@dataclass(eq=False)
class Bone:
    """Bones rest without scale and point along Y; joints need do neither.

    A bone's pose is its joint's, times `correction`.
    """

    armature: "Node"
    rest: Array  # rigid, in the armature's space
    length: float
    correction: Array  # a rotation and a uniform scale


@dataclass(eq=False, repr=False)
class Visibility:
    """A switch for a node and all below it. Nodes keep theirs, however they are rearranged."""

    is_on: bool
    above: "Visibility | None" = None

    def chain(self) -> list["Visibility"]:
        """The switches that must all be on."""
        found = [self]
        while found[-1].above:
            found.append(found[-1].above)
        return found


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """A place in the hierarchy, and whatever hangs there."""

    name: str = ""
    parent: "Node | None" = None
    transform: Transform = IDENTITY
    scenes: tuple[int, ...] = (0,)  # which of Scene.layers show it
    extras: object = None
    mesh: Mesh | None = None
    instances: Instances | None = None
    morph_weights: Vector | None = None
    camera: Camera | None = None
    light: Light | None = None
    skin: Skin | None = None
    bone: Bone | None = None
    is_armature: bool = False
    deformed_by: "Node | None" = None
    bind: Array | None = None  # from its mesh to that armature, if not as the nodes lie at rest
    parent_inverse: Array | None = None  # a matrix between the parent and `transform`
    visibility: Visibility | None = None  # its own, or the nearest above it

    @property
    def is_hidden(self) -> bool:
        return bool(self.visibility and not all(s.is_on for s in self.visibility.chain()))

    @property
    def is_empty(self) -> bool:
        return not (self.mesh or self.camera or self.light or self.is_armature)

    @property
    def copies(self) -> int:
        """How often the node's mesh is drawn."""
        return 1 if self.instances is None else len(self.instances)

    def local_matrix(self) -> Array:
        matrix = self.transform.matrix()
        return matrix if self.parent_inverse is None else self.parent_inverse @ matrix


class Track(NamedTuple):
    times: Array  # seconds, increasing
    values: Array  # (keys, width)
    interpolation: str  # STEP, LINEAR or CUBICSPLINE
    tangents: Array | None = None  # (keys, in and out, width), per second
    added: Array | None = None  # a mask of the keys that are there only for Blender's sake
    is_sampled: bool = False  # its keys are frames, of which a writer keeps those that it needs


# A thing, and glTF's name for a property of it. In a material, that is a path with slashes.
Property = tuple[Camera | Light | Original | Visibility, str]


@dataclass(eq=False)
class Clip:
    """An animation: tracks that play together."""

    name: str
    tracks: dict[tuple[Node, str], Track]  # by node, and one of TRANSFORM_PATHS or "weights"
    extras: object = None
    is_packed: bool = False  # its keys have been rounded once already
    properties: dict[Property, Track] = field(default_factory=dict)

    @property
    def start(self) -> float:
        return float(min(t.times[0] for t in (*self.tracks.values(), *self.properties.values())))


class Layer(NamedTuple):
    """One of a file's scenes. The first is the one that the file shows by default."""

    name: str
    extras: object = None


@dataclass(eq=False)
class Scene:
    """All that a file holds, whichever format it has."""

    nodes: list[Node]  # parents before their children
    layers: list[Layer] = field(default_factory=lambda: [Layer("")])
    clips: list[Clip] = field(default_factory=list)
    textures: list[Texture] = field(default_factory=list)
    variants: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # where the geometry comes from
    sources: dict[Path, SourceFile] = field(default_factory=dict)  # those of them that were read
    references: list[Path] = field(default_factory=list)  # all that it names, even if missing
    copyright: str = ""
    asset_extras: object = None
    extras: object = None
    units_per_metre: float = 1  # other than 1 only if it was made in Blender

    def users(self) -> dict[Mesh, list[Node]]:
        """The meshes in order of first use, and the nodes that use each."""
        users = defaultdict(list)
        for node in self.nodes:
            if node.mesh:
                users[node.mesh].append(node)
        return dict(users)

    def children(self) -> dict[Node | None, list[Node]]:
        children = defaultdict(list)
        for node in self.nodes:
            children[node.parent].append(node)
        return dict(children)

    def animated(self, *paths: str) -> set[Node]:
        return {node for clip in self.clips for node, path in clip.tracks if path in paths}

    def sort(self) -> None:
        """Put parents before their children again. A node in a cycle is dropped."""
        children = self.children()
        self.nodes = children.get(None, [])
        for node in self.nodes:  # the list grows as it is walked
            self.nodes += children.get(node, ())

    def keep_only(self, wanted: set[Node]) -> None:
        """Drop the nodes that are neither wanted nor above one that is."""
        kept: set[Node | None] = set(wanted)
        for node in reversed(self.nodes):
            if node in kept:
                kept.add(node.parent)
        self.nodes = [node for node in self.nodes if node in kept]

    def move_meshes(self, moves: dict[Node, Node]) -> None:
        """Hand each node's mesh, and all that belongs with it, to another node."""
        for old, new in moves.items():
            for part in ("mesh", "instances", "morph_weights", "deformed_by"):
                setattr(new, part, getattr(old, part))
                setattr(old, part, None)
            new.visibility = old.visibility
        for clip in self.clips:
            clip.tracks = {
                (moves.get(node, node) if path == "weights" else node, path): track
                for (node, path), track in clip.tracks.items()
            }

    def world_matrices(self) -> dict[Node, Array]:
        world: dict[Node, Array] = {}
        for node in self.nodes:
            local = node.local_matrix()
            world[node] = world[node.parent] @ local if node.parent else local
        return world
