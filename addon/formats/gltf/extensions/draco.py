"""KHR_draco_mesh_compression: one stream holds a primitive's indices and attributes."""

from dataclasses import replace

import numpy as np

from ....codec import DecodeError, draco
from ....common.errors import NeedsStockImporter
from ....common.records import Record
from ..binary.accessors import Accessor, Accessors
from ..primitives import POINTS, TRIANGLES, Primitive

NAME = "KHR_draco_mesh_compression"


def require_decoder() -> None:
    if not draco.is_available():
        raise NeedsStockImporter(
            f"the file requires {NAME}, and this installation has no Draco decoder. "
            "Only Blender's own importer can open it, in full."
        )


def stream_of(primitive: Primitive, accessors: Accessors) -> Record | None:
    """The extension's object, unless there is no decoder and the file has a fallback."""
    if not (extension := primitive.record.extension(NAME)):
        return None
    if primitive.position.view is not None and not draco.is_available():
        return None
    require_decoder()
    extension.index("bufferView", len(accessors.views.sizes))
    return extension


def decoded(primitive: Primitive, accessors: Accessors) -> Primitive:
    """With accessors that hold their rows. Encoders misstate the counts, so the stream's count."""
    if not (extension := primitive.draco):
        return primitive
    ids, attributes = extension.child("attributes"), primitive.record.child("attributes")
    try:
        stream = draco.decode(accessors.views[extension.integer("bufferView")].tobytes())
        filled = {}
        for name in ids.data.keys() & attributes.data.keys():
            accessor = accessors.at(attributes, name)
            rows = stream.rows(ids.integer(name), name, accessor.width)
            filled[accessor.record] = accessor.holding(rows)
    except DecodeError as error:
        extension.fail(str(error))

    def own(accessor: Accessor) -> Accessor:
        return filled.get(accessor.record, accessor)

    result = replace(
        primitive,
        mode=POINTS if stream.indices is None or primitive.mode == POINTS else TRIANGLES,
        indices=None,
        position=own(primitive.position),
        normal=primitive.normal and own(primitive.normal),
        tangent=primitive.tangent and own(primitive.tangent),
        sets={s: {n: own(a) for n, a in group.items()} for s, group in primitive.sets.items()},
        custom={name: own(accessor) for name, accessor in primitive.custom.items()},
        splats={name: own(accessor) for name, accessor in primitive.splats.items()},
    )
    if stream.indices is not None and result.mode == TRIANGLES:
        result.indices = Accessor(
            extension, len(stream.indices), "SCALAR", np.dtype("u4"), 1.0, None, stream.indices
        )
    result.check()
    return result
