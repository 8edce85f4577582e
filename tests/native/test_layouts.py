"""The records that Python shares with the kernels have the layout that the compiler gave them."""

import ctypes
import re

import numpy as np
import pytest

from meshopt_gltf.lod import graph, parts, runs
from meshopt_gltf.native import beam_kernels, cache_kernels, library, obj_kernels, splat_kernels
from meshopt_gltf.native.layouts import layout_in_library, layout_of
from meshopt_gltf.pgeo import tables
from support import ROOT

WEDGE = {
    "names": ["place", "position", "vertex"],
    "formats": ["i4", f"{runs.POSITION.stop - runs.POSITION.start}f4", "i4"],
    "offsets": [4 * word for word in (runs.PLACE, runs.POSITION.start, runs.ROW.start)],
}
RECORDS = {
    "AuditedGroup": cache_kernels.AUDITED_GROUP,
    "AuditedMesh": cache_kernels.AUDITED_MESH,
    "RowLayout": cache_kernels.LAYOUT,
    "StoredGroup": graph.GROUP,
    "StoredMesh": tables.MESH,
    "TriangleTotals": cache_kernels.TRIANGLE_TOTALS,
    "StoredRun": graph.RUN,
    "Field": parts.PART["position"],
    "Part": parts.PART,
    "Bounds": runs.BOUNDS,
    "Link": runs.LINK,
    "Record": runs.RECORD,
    "Run": runs.HEADER,
    "Wedge": np.dtype(WEDGE),
    "RayOffset": beam_kernels.RAY_OFFSET,
    "Ray": beam_kernels.RAY,
    "Material": beam_kernels.MATERIAL,
    "Light": beam_kernels.LIGHT,
    "Triangle": beam_kernels.TRIANGLE,
    "Shape": beam_kernels.SHAPE,
    "Copy": beam_kernels.COPY,
    "BeamEnd": beam_kernels.BEAM_END,
    "Beam": beam_kernels.BEAM,
    "BeamNode": beam_kernels.BEAM_NODE,
    "Splat": splat_kernels.SPLAT,
    "ObjCounts": obj_kernels._COUNTS,
}


@pytest.mark.parametrize("name", RECORDS)
def test_a_dtype_is_laid_out_as_its_struct(name):
    assert layout_of(RECORDS[name]) == layout_in_library(ctypes.CDLL(str(library.PATH)), name)


def test_every_struct_that_the_library_describes_is_listed_here():
    sources = "".join(path.read_text() for path in ROOT.glob("addon/native/src/*.cpp"))
    assert set(re.findall(r"^LAYOUT\((\w+)", sources, re.MULTILINE)) == set(RECORDS)


def test_records_of_the_right_size_with_two_members_exchanged_are_refused():
    first, second, *rest = cache_kernels.AUDITED_GROUP.descr
    groups, meshes = np.zeros(1, [second, first, *rest]), np.zeros(1, cache_kernels.AUDITED_MESH)
    with pytest.raises(TypeError, match="kernel_audit: groups has the layout"):
        cache_kernels.count_sound(groups, meshes, np.zeros(1, cache_kernels.LAYOUT), b"", meshes)
