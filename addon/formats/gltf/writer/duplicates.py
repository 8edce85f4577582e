"""Find the meshes and the materials that are copies of earlier ones."""

import json
import re
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from ....model.scene import Image, Material, Mesh, Texture
from ..materials import copied, textures_of
from .parts import Part, Shape

_COPY_NUMBER = re.compile(r"(\.\d{3,}|^Material_\d+(\.\d{3,})?)$")  # the second had no name


class DistinctMaterials:
    """Engines look materials up by name, so only Blender's numbered copies count as the same."""

    def __init__(
        self, textures: list[Texture], file_of: Callable[[Image | None], bytes | None]
    ) -> None:
        self._textures, self._file_of = textures, file_of
        self._known: dict[tuple[object, ...], Material] = {}

    def first_like(self, material: Material) -> Material:
        definition, files = copied(material.definition), []
        for _, info in textures_of(definition):
            image, info["index"] = self._textures[info["index"]]
            files.append(self._file_of(image))
        content = json.dumps([definition, material.attributes], sort_keys=True)
        return self._known.setdefault(
            (_COPY_NUMBER.sub("", material.name), content, *files), material
        )


class DistinctMeshes:
    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], list[tuple[Mesh, Shape]]] = defaultdict(list)

    def first_like(self, mesh: Mesh, shape: Shape) -> Mesh:
        outline = ((p.mode, p.slot, len(p.positions), _some_rows(p)) for p in shape.parts)
        alike = self._known[mesh.morph_names, len(mesh.joint_names), shape.default_uv_map, *outline]
        for earlier, other in alike:
            if earlier.extras == mesh.extras and all(map(_are_equal, shape.parts, other.parts)):
                return earlier
        alike.append((mesh, shape))
        return mesh


def _some_rows(part: Part) -> bytes:
    return part.positions[:: len(part.positions) // 64 + 1].tobytes()


def _are_equal(one: Part, other: Part) -> bool:
    def layout(part: Part) -> object:
        lists = (part.colors, part.morph_normals, part.influences or ())
        names = [*part.uvs, *part.custom, *part.named_colors, *part.splats]
        return names, list(map(len, lists)), part.normals is None, part.tangents is None

    return layout(one) == layout(other) and all(
        map(np.array_equal, [one.elements, *one.arrays()], [other.elements, *other.arrays()])  # type: ignore[arg-type]
    )
