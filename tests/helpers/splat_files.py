"""Write splats in each format, a splat at a time, as its specification has it."""

import gzip
import io
import json
import math
import struct
import zipfile
from typing import NamedTuple

import numpy as np
import zstandard
from PIL import Image

C0 = 0.28209479177387814
Y_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])  # from right, up, back to Blender's axes
Y_DOWN = Y_UP.T  # from right, down, forward


class Splats(NamedTuple):
    positions: np.ndarray
    scales: np.ndarray
    rotations: np.ndarray  # w, x, y, z
    constants: np.ndarray
    opacities: np.ndarray
    harmonics: np.ndarray  # (splats, coefficients, 3)

    @classmethod
    def of(cls, read):
        """From a function that returns Blender's attributes by name, or None."""
        radiance = read("radiance:base")
        bands = [rows for n in range(24) if (rows := read(f"radiance:sh_{n}")) is not None]
        harmonics = np.reshape(bands, (len(bands), len(radiance), 3)).swapaxes(0, 1)
        shape = map(read, ("position", "scale", "rotation"))
        return cls(*shape, radiance[:, :3], radiance[:, 3], harmonics)

    @classmethod
    def in_geometry(cls, geometry):
        found = geometry.attributes
        return cls.of(lambda name: found[name].values() if name in found else None)

    def take(self, chosen):
        return Splats(*(values[chosen] for values in self))

    def covariances(self):
        w, vectors = self.rotations[:, :1], self.rotations[:, None, 1:]
        twice = 2 * np.cross(vectors, np.eye(3))
        axes = (np.eye(3) + w[:, None] * twice + np.cross(vectors, twice)) * self.scales[..., None]
        return axes.swapaxes(1, 2) @ axes

    def colors(self, direction):
        """As the reference renderer works them out, with the constants that it has."""
        x, y, z = direction / np.linalg.norm(direction)
        xx, yy, zz = x * x, y * y, z * z
        basis = [
            *(-0.4886025 * y, 0.4886025 * z, -0.4886025 * x),
            *(1.0925484 * x * y, -1.0925484 * y * z, 0.3153916 * (3 * zz - 1)),
            *(-1.0925484 * x * z, 0.5462742 * (xx - yy)),
            *(-0.5900436 * y * (3 * xx - yy), 2.8906114 * x * y * z, -0.4570458 * y * (5 * zz - 1)),
            *(0.3731763 * z * (5 * zz - 3), -0.4570458 * x * (5 * zz - 1)),
            *(1.4453057 * z * (xx - yy), -0.5900436 * x * (xx - 3 * yy)),
            *(2.5033429 * x * y * (xx - yy), -1.7701308 * y * z * (3 * xx - yy)),
            *(0.9461747 * x * y * (7 * zz - 1), -0.6690465 * y * z * (7 * zz - 3)),
            *(0.1057855 * (zz * (35 * zz - 30) + 3), -0.6690465 * x * z * (7 * zz - 3)),
            *(0.4730873 * (xx - yy) * (7 * zz - 1), -1.7701308 * x * z * (xx - 3 * yy)),
            0.6258357 * (xx * (xx - 3 * yy) - yy * (3 * xx - yy)),
        ]
        bands = np.einsum("k,nkc->nc", np.array(basis)[: self.harmonics.shape[1]], self.harmonics)
        return 0.5 + C0 * self.constants + bands


def assert_alike(found, expected, matrix=None, tolerance=1e-4):
    """`found` must look as `expected` does under a 3x3 matrix."""
    matrix = np.eye(3) if matrix is None else matrix
    shapes = matrix @ expected.covariances() @ matrix.T
    sizes = np.trace(shapes, axis1=1, axis2=2)[:, None, None]
    np.testing.assert_allclose(found.positions, expected.positions @ matrix.T, atol=tolerance)
    np.testing.assert_allclose(found.covariances() / sizes, shapes / sizes, atol=3 * tolerance)
    np.testing.assert_allclose(found.opacities, expected.opacities, atol=tolerance)
    assert found.harmonics.shape == expected.harmonics.shape
    left, _, right = np.linalg.svd(matrix)
    for direction in np.random.RandomState(0).randn(4, 3):
        seen = found.colors(left @ right @ direction)
        np.testing.assert_allclose(seen, expected.colors(direction), atol=3 * tolerance)


def random_splats(count, degree=3, seed=0):
    random = np.random.RandomState(seed)
    rotations = random.randn(count, 4)
    rotations[:, 0] = 1 + np.abs(rotations[:, 0])  # SPZ 2 is coarse near a half turn
    return Splats(
        random.uniform(-2, 2, (count, 3)),
        np.exp(random.uniform(-5, -3, (count, 3))),
        rotations / np.linalg.norm(rotations, axis=1, keepdims=True),
        random.uniform(-1.5, 1.5, (count, 3)),
        random.uniform(0.05, 0.95, count),
        random.uniform(-0.5, 0.5, (count, (degree + 1) ** 2 - 1, 3)),
    )


def wall(side, degree=1):
    """An opaque unit square in XY, red where x is below a half and blue elsewhere."""
    splats = random_splats(side * side, degree)
    splats.positions[:, :2] = (np.indices((side, side)).reshape(2, -1).T + 0.5) / side
    splats.positions[:, 2], splats.rotations[:], splats.opacities[:] = 0, (1, 0, 0, 0), 0.9
    splats.scales[:] = np.array([0.8, 0.8, 0.05]) / side
    splats.constants[:] = np.where(
        splats.positions[:, :1] < 0.5, (1.5, -1.5, -1.5), (-1.5, -1.5, 1.5)
    )
    splats.harmonics[:] = splats.harmonics[0] / 4
    return splats


def _header(encoding, **elements):
    lines = ["ply", f"format {encoding} 1.0"]
    for name, (count, kind, properties) in elements.items():
        lines += [f"element {name} {count}", *(f"property {kind} {p}" for p in properties)]
    return "\n".join([*lines, "end_header\n"]).encode()


def _by_channel(splats):
    rest = splats.harmonics.swapaxes(1, 2).reshape(len(splats.opacities), -1)
    return rest, [f"f_rest_{n}" for n in range(rest.shape[1])]


def ply(splats, encoding="binary_little_endian", kind="float", without=(), **others):
    rest, rest_names = _by_channel(splats)
    with np.errstate(divide="ignore"):
        logits = np.log(splats.opacities) - np.log(1 - splats.opacities)
    names = [*"xyz", "nx", "ny", "nz", "f_dc_0", "f_dc_1", "f_dc_2", *rest_names, "opacity"]
    names += ["scale_0", "scale_1", "scale_2", "rot_0", "rot_1", "rot_2", "rot_3", *others]
    parts = [splats.positions, np.zeros((len(rest), 3)), splats.constants, rest, logits]
    rows = np.column_stack([*parts, np.log(splats.scales), 3 * splats.rotations, *others.values()])
    rows, names = rows[:, ~np.isin(names, without)], [n for n in names if n not in without]
    header = _header(encoding, vertex=(len(rows), kind, names))
    if encoding == "ascii":
        return header + "".join(" ".join(map(repr, row)) + "\n" for row in rows.tolist()).encode()
    return header + rows.astype("<>"["big" in encoding] + kind[0]).tobytes()


def _smallest_three(quaternion):
    """The largest component's place, and the others from -1 to 1."""
    largest = int(np.abs(quaternion).argmax())
    return largest, np.delete(quaternion, largest) * math.copysign(2**0.5, quaternion[largest])


def _word(shares, widths, word=0):
    for share, width in zip(shares, widths, strict=True):
        word = word << width | round(share * (2**width - 1))
    return word


def _bytes(values):
    return np.rint(values).clip(0, 255).astype(np.uint8)


def compressed_ply(splats):
    values = np.hstack([splats.positions, np.log(splats.scales), 0.5 + C0 * splats.constants])
    chunks, words, (rest, rest_names) = b"", b"", _by_channel(splats)
    for number, row in enumerate(values):
        if number % 256 == 0:
            low, high = values[number:][:256].min(axis=0), values[number:][:256].max(axis=0) + 1e-3
            chunks += np.stack([low.reshape(3, 3), high.reshape(3, 3)], 1).astype("<f4").tobytes()
        shares, (largest, three) = (
            (row - low) / (high - low),
            _smallest_three(splats.rotations[number]),
        )
        words += struct.pack(
            "<4I",
            _word(shares[:3], (11, 10, 11)),
            _word(three / 2 + 0.5, (10, 10, 10), largest),
            _word(shares[3:6], (11, 10, 11)),
            _word([*shares[6:], splats.opacities[number]], (8, 8, 8, 8)),
        )
    axes = ("xyz", ("scale_x", "scale_y", "scale_z"), "rgb")
    limits = [f"{end}_{axis}" for group in axes for end in ("min", "max") for axis in group]
    packed = [f"packed_{name}" for name in ("position", "rotation", "scale", "color")]
    header = _header(
        "binary_little_endian",
        chunk=(-(-len(values) // 256), "float", limits),
        vertex=(len(values), "uint", packed),
        **({"sh": (len(values), "uchar", rest_names)} if rest_names else {}),
    )
    return header + chunks + words + _bytes(np.floor((rest / 8 + 0.5) * 256)).tobytes()


def spz(splats, version, system=None):
    """`system` is the number of the coordinate system that an extension names."""
    count, coefficients, _ = splats.harmonics.shape
    fixed = np.rint(splats.positions * 4096).astype(int).ravel().tolist()
    positions = b"".join(value.to_bytes(3, "little", signed=True) for value in fixed)
    rotations = _bytes(splats.rotations[:, 1:] * 127.5 + 127.5).tobytes() if version < 3 else b""
    for quaternion in np.roll(splats.rotations, -1, axis=1) if version >= 3 else ():
        word, three = _smallest_three(quaternion)
        for component in three.tolist():
            word = word << 10 | (component < 0) << 9 | round(abs(component) * 511)
        rotations += struct.pack("<I", word)
    tables = [
        splats.positions.astype("<f2").tobytes() if version == 1 else positions,
        _bytes(splats.opacities * 255).tobytes(),
        _bytes((splats.constants * 0.15 + 0.5) * 255).tobytes(),
        _bytes((np.log(splats.scales) + 10) * 16).tobytes(),
        rotations,
        *([_bytes(splats.harmonics * 128 + 128).tobytes()] if coefficients else []),
    ]
    extensions = struct.pack("<3I", 0xADBE0003, 4, system) if system else b""
    facts = version, count, math.isqrt(coefficients + 1) - 1, 12, 2 if system else 0
    header = struct.pack("<4sIIBBB", b"NGSP", *facts)
    if version < 4:
        return gzip.compress(header + b"\0" + b"".join(tables) + extensions, mtime=0)
    streams = [zstandard.compress(table) for table in tables]
    sizes = [struct.pack("<QQ", len(a), len(b)) for a, b in zip(streams, tables, strict=True)]
    header += struct.pack("<BI12x", len(streams), 32 + len(extensions))
    return b"".join([header, extensions, *sizes, *streams])


def webp(pixels, width=16):
    rows = np.full((-(-len(pixels) // width) * width, 4), 255, np.uint8)
    rows[: len(pixels), : pixels.shape[1]] = pixels
    Image.fromarray(rows.reshape(-1, width, 4)).save(
        file := io.BytesIO(), "WEBP", lossless=True, exact=True
    )
    return file.getvalue()


def sog_files(splats, version=2):
    """The content of each file, by its name. Each splat has its own entry in the palette."""
    count, coefficients, _ = splats.harmonics.shape
    meta = {"version": 2, "count": count} if version == 2 else {}

    def codes(part, values, low, high, channels):
        ends = {"mins": [low] * channels or low, "maxs": [high] * channels or high}
        meta[part] = {"codebook": np.linspace(low, high, 256).tolist()} if version == 2 else ends
        return _bytes((values - low) / (high - low) * 255)

    logarithms = np.sign(splats.positions) * np.log1p(np.abs(splats.positions))
    means = np.rint((logarithms + 2) / 4 * 65535).astype(int)
    meta["means"], meta["quats"] = {"mins": [-2] * 3, "maxs": [2] * 3, "shape": [count, 3]}, {}
    quats = [[*(t * 127.5 + 127.5), 252 + n] for n, t in map(_smallest_three, splats.rotations)]
    logits = np.log(splats.opacities / (1 - splats.opacities))
    colors = codes("sh0", np.column_stack([splats.constants, logits]), -3, 3, 4)
    if version == 2:
        colors[:, 3] = _bytes(splats.opacities * 255)
    images = {
        "means": {"means_l.webp": webp(means & 255), "means_u.webp": webp(means >> 8)},
        "quats": {"quats.webp": webp(_bytes(quats))},
        "scales": {"scales.webp": webp(codes("scales", np.log(splats.scales), -6, -2, 3))},
        "sh0": {"sh0.webp": webp(colors)},
    }
    if coefficients:
        palette = codes("shN", splats.harmonics[::-1].reshape(-1, 3), -1, 1, 0)
        labels = np.column_stack(np.divmod(np.arange(count)[::-1], 256)[::-1])
        bands = {"count": count, "bands": math.isqrt(coefficients + 1) - 1}
        meta["shN"] |= bands if version == 2 else {"shape": [count, 3 * coefficients]}
        images["shN"] = {
            "shN_centroids.webp": webp(palette, 64 * coefficients),
            "shN_labels.webp": webp(labels),
        }
    files = {}
    for part, named in images.items():
        meta[part]["files"] = list(named)
        files |= named
    return files | {"meta.json": json.dumps(meta).encode()}


def zipped(files, folder=""):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(folder + name), data, zipfile.ZIP_DEFLATED)
    return file.getvalue()
