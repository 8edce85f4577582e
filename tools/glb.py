"""Write glTF files, for the assets, the benchmarks and the tests."""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Json = dict[str, Any]

_COMPONENTS = {"|i1": 5120, "|u1": 5121, "<i2": 5122, "<u2": 5123, "<u4": 5125, "<f4": 5126}
_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 9: "MAT3", 16: "MAT4"}


class Glb:
    """A document with one scene and one buffer."""

    def __init__(self) -> None:
        self.roots: list[int] = []
        self.doc: Json = {
            "asset": {"version": "2.0"},
            "scene": 0,
            "scenes": [{"nodes": self.roots}],
        }
        self.blob = bytearray()

    def add(self, kind: str, item: Json) -> int:
        items = self.doc.setdefault(kind, [])
        items.append(item)
        return len(items) - 1

    def use(self, *extensions: str) -> None:
        self.doc["extensionsUsed"] = sorted({*self.doc.get("extensionsUsed", ()), *extensions})

    def view(self, data: bytes, **fields: Any) -> int:
        view = {"buffer": 0, "byteOffset": len(self.blob), "byteLength": len(data), **fields}
        self.blob += data + bytes(-len(data) % 4)
        return self.add("bufferViews", view)

    def accessor(self, data: ArrayLike, bounds: bool = False, **fields: Any) -> int:
        """Anything but an array of one of glTF's integer types is stored as floats."""
        rows = np.asarray(data)
        rows = rows if rows.dtype.str in _COMPONENTS else rows.astype("<f4")
        rows = rows.reshape(len(rows), -1)
        item = {
            "bufferView": self.view(rows.tobytes()),
            "componentType": _COMPONENTS[rows.dtype.str],
            "count": len(rows),
            "type": _TYPES[rows.shape[1]],
        }
        if bounds and np.isfinite(rows).all():
            item |= {"min": rows.min(0).tolist(), "max": rows.max(0).tolist()}
        return self.add("accessors", item | fields)

    def attributes(self, arrays: dict[str, Any]) -> dict[str, int]:
        """An int is an accessor that is already there."""
        return {
            name: rows if isinstance(rows, int) else self.accessor(rows, name == "POSITION")
            for name, rows in arrays.items()
        }

    def primitive(self, arrays: dict[str, Any], indices: Any = None, **fields: Any) -> Json:
        if indices is not None:
            dtype = "<u2" if np.max(indices) < 0xFFFF else "<u4"
            fields["indices"] = self.accessor(np.ravel(indices).astype(dtype))
        return {"attributes": self.attributes(arrays), **fields}

    def mesh(self, name: str, arrays: dict[str, Any], indices: Any = None, **fields: Any) -> int:
        """A mesh of one primitive."""
        return self.add(
            "meshes", {"name": name, "primitives": [self.primitive(arrays, indices, **fields)]}
        )

    def material(
        self, name: str, color: Any = (1, 1, 1), base: Json | None = None, **fields: Any
    ) -> int:
        """`base` is the base colour texture's reference."""
        factors: Json = {"baseColorFactor": [*np.round(color, 3).tolist(), 1], "metallicFactor": 0}
        factors |= {"baseColorTexture": base} if base else {}
        self.use(*fields.get("extensions", ()), *(base or {}).get("extensions", ()))
        return self.add("materials", {"name": name, "pbrMetallicRoughness": factors, **fields})

    def texture(self, name: str, image: bytes, mime_type: str = "image/png") -> int:
        source = self.add(
            "images", {"name": name, "mimeType": mime_type, "bufferView": self.view(image)}
        )
        return self.add("textures", {"source": source})

    def node(self, name: str, parent: int | None = None, **fields: Any) -> int:
        index = self.add("nodes", {"name": name, **fields})
        (
            self.roots if parent is None else self.doc["nodes"][parent].setdefault("children", [])
        ).append(index)
        self.use(*fields.get("extensions", ()))
        return index

    def instanced(self, name: str, mesh: int, arrays: dict[str, Any], **fields: Any) -> int:
        extension = {"EXT_mesh_gpu_instancing": {"attributes": self.attributes(arrays)}}
        return self.node(name, mesh=mesh, extensions=extension, **fields)

    def skin(self, joints: list[int], inverse_binds: ArrayLike) -> int:
        columns = np.swapaxes(inverse_binds, 1, 2)
        return self.add("skins", {"joints": joints, "inverseBindMatrices": self.accessor(columns)})

    def clip(
        self,
        name: str,
        times: ArrayLike,
        tracks: dict[tuple[int, str], Any],
        interpolation: str = "LINEAR",
    ) -> None:
        """`tracks` is by node and path."""
        source = self.accessor(times, bounds=True)
        samplers = [
            {"input": source, "output": self.accessor(values), "interpolation": interpolation}
            for values in tracks.values()
        ]
        channels = [
            {"sampler": index, "target": {"node": node, "path": path}}
            for index, (node, path) in enumerate(tracks)
        ]
        self.add("animations", {"name": name, "samplers": samplers, "channels": channels})

    def write(self, path: Path) -> Path:
        """A .gltf gets a .bin beside it; any other name is a GLB."""
        doc = {key: value for key, value in self.doc.items() if value != []}
        first, *others = doc.get("buffers", [{}])
        doc["buffers"] = [buffer := first | {"byteLength": len(self.blob)}, *others]
        if path.suffix == ".gltf":
            buffer["uri"] = path.with_suffix(".bin").name
            path.with_suffix(".bin").write_bytes(self.blob)
            path.write_text(json.dumps(doc, indent=1))
            return path
        text = json.dumps(doc, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        with path.open("wb") as file:
            file.write(
                struct.pack(
                    "<4sIII4s", b"glTF", 2, 28 + len(text) + len(self.blob), len(text), b"JSON"
                )
            )
            file.write(text + struct.pack("<I4s", len(self.blob), b"BIN\0"))
            file.write(self.blob)
        return path

    @classmethod
    def read(cls, path: Path) -> "Glb":
        """Open a GLB, to change it."""
        glb, data = cls(), path.read_bytes()
        end = 20 + int.from_bytes(data[12:16], "little")
        glb.doc, glb.blob = json.loads(data[20:end]), bytearray(data[end + 8 :])
        glb.roots = glb.doc["scenes"][0]["nodes"]
        return glb
