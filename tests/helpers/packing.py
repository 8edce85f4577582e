"""Pack a file, and look into the result without the reader."""

import json

import numpy as np

from meshopt_gltf import codec
from meshopt_gltf.common.errors import Report
from meshopt_gltf.common.jobs import run_to_end
from meshopt_gltf.common.options import PackOptions
from meshopt_gltf.common.requests import PackRequest
from meshopt_gltf.pipeline.pack import pack_file

_DTYPES = {5120: "i1", 5121: "u1", 5122: "i2", 5123: "u2", 5125: "u4", 5126: "f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def pack(source, target=None, report=None, **options):
    target = target or source.with_name("packed.glb")
    request = PackRequest(source, target, packing=PackOptions(**options))
    run_to_end(pack_file(request, report or Report()))
    return Packed(target) if target.suffix == ".glb" else None


class Packed:
    def __init__(self, path):
        self.path, data = path, path.read_bytes()
        end = 20 + int.from_bytes(data[12:16], "little")
        self.doc, self.binary = json.loads(data[20:end]), data[end + 8 :]
        self.primitives = [p for mesh in self.doc.get("meshes", ()) for p in mesh["primitives"]]

    def stream(self, view):
        """Its meshopt extension, if it has one."""
        return next(iter(self.doc["bufferViews"][view].get("extensions", {}).values()), None)

    def stored(self, view):
        record = self.stream(view) or self.doc["bufferViews"][view]
        return self.binary[record.get("byteOffset", 0) :][: record["byteLength"]]

    def values(self, index):
        """An accessor's components, not normalized."""
        accessor = self.doc["accessors"][index]
        view, data = accessor["bufferView"], self.stored(accessor["bufferView"])
        if stream := self.stream(view):
            layout = (stream["count"], stream["byteStride"], stream["mode"])
            data = codec.decode(data, *layout, stream.get("filter", "NONE")).tobytes()
        dtype, width = np.dtype(_DTYPES[accessor["componentType"]]), _WIDTHS[accessor["type"]]
        stride = self.doc["bufferViews"][view].get("byteStride", width * dtype.itemsize)
        shape, offset = (accessor["count"], width), accessor.get("byteOffset", 0)
        return np.ndarray(shape, dtype, data, offset, (stride, dtype.itemsize))

    def attribute(self, name):
        """Of all the primitives that have it."""
        found = (p["attributes"] for p in self.primitives)
        return np.concatenate([self.values(own[name]) for own in found if name in own])

    def triangles(self):
        counts = (self.doc["accessors"][p["indices"]]["count"] for p in self.primitives)
        return sum(counts) // 3

    def images(self):
        return [self.stored(image["bufferView"]) for image in self.doc["images"]]

    def node(self, name):
        return next(node for node in self.doc["nodes"] if node.get("name") == name)

    def pointers(self, clip=0):
        """The times and the values of each property's track, by its JSON pointer."""
        animation, found = self.doc["animations"][clip], {}
        for channel in animation["channels"]:
            for extension in channel["target"].get("extensions", {}).values():
                sampler = animation["samplers"][channel["sampler"]]
                times = self.values(sampler["input"]).ravel()
                found[extension["pointer"]] = times, self.values(sampler["output"])
        return found

    def moved(self):
        """The names of the nodes that each clip moves, by its name."""
        return {
            clip["name"]: {
                self.doc["nodes"][c["target"]["node"]].get("name") for c in clip["channels"]
            }
            for clip in self.doc.get("animations", ())
        }

    def keys(self, name, path, clip=0):
        """The times, the values and the interpolation of a node's track."""
        animation, target = self.doc["animations"][clip], self.doc["nodes"].index(self.node(name))
        wanted = {"node": target, "path": path}
        (channel,) = (each for each in animation["channels"] if each["target"] == wanted)
        sampler = animation["samplers"][channel["sampler"]]
        times, values = self.values(sampler["input"]).ravel(), self.values(sampler["output"])
        return times, values, sampler.get("interpolation", "LINEAR")


def distinct(rows):
    return set(map(tuple, rows.tolist()))
