"""Generate assets/: small models, packed by the real packers, with what three.js sees in each."""

import io
import json
from pathlib import Path

import alktx2
import numpy as np
from PIL import Image

import node_tools
from glb import Array, Glb
from shapes import Random, box, colors, lathe, rotations, torus

ASSETS = Path(__file__).resolve().parent.parent / "assets"
QUADRANTS = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (128, 128, 128)]], np.uint8)


def encoded(pixels: Array, kind: str = "PNG") -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, lossless=True, quality=95)
    return file.getvalue()


def still_life() -> Glb:
    """Textures, colours, glass, a shared mesh, a hierarchy, a camera and lights."""
    glb, rng = Glb(), Random(3)
    squares = np.indices((8, 8)).sum(axis=0) % 2
    tiles = np.array([(236, 228, 210), (70, 110, 130)], np.uint8)[squares].repeat(8, 0).repeat(8, 1)
    stripes = np.array([(226, 110, 60), (245, 225, 170)], np.uint8)[
        np.indices((64, 64))[0] // 6 % 2
    ]
    floor = glb.material("Tiles", base={"index": glb.texture("tiles", encoded(tiles))})
    glaze = glb.material("Glaze", base={"index": glb.texture("stripes", encoded(stripes))})
    volume = {"thicknessFactor": 0.4, "attenuationColor": [0.3, 0.9, 0.6], "attenuationDistance": 1}
    extensions = {
        "KHR_materials_volume": volume,
        "KHR_materials_transmission": {"transmissionFactor": 1},
    }
    glass = glb.material("Glass", extensions=extensions)
    glb.doc["materials"][glass]["pbrMetallicRoughness"]["roughnessFactor"] = 0.1

    table = glb.node(
        "Table", mesh=glb.mesh("Table", *box((5, 0.2, 4), (0, -0.1, 0)), material=floor)
    )
    glb.doc["nodes"][table]["extras"] = {"wood": "oak", "legs": 4}
    heights = np.linspace(0, 1.6, 17)
    vase = glb.mesh(
        "Vase", *lathe(0.36 + 0.17 * np.sin(heights * 4.2), heights, 24), material=glaze
    )
    glb.node("Vase", table, mesh=vase, translation=[-1.3, 0, -0.4])
    glb.node("Small Vase", table, mesh=vase, translation=[-0.5, 0, 1], scale=[0.5, 0.5, 0.5])
    turn = rotations((0, 1, 0), 0.6)[0].tolist()
    block = glb.mesh("Block", *box(0.7, (0, 0.36, 0)), material=glass)
    glb.node("Block", table, mesh=block, translation=[1.2, 0, 1], rotation=turn)
    ring, faces = torus(rng, 1200, 3, 0.6)
    del ring["TEXCOORD_0"]
    ring["COLOR_0"] = (2.5 * colors(rng, 2 * ring["POSITION"]) ** 3).clip(0, 1)
    painted = glb.mesh("Ring", ring, faces, material=glb.material("Paint"))
    glb.node("Ring", table, mesh=painted, translation=[0.6, 0.85, -0.6])

    camera = glb.add("cameras", {"type": "perspective", "perspective": {"yfov": 0.5, "znear": 0.1}})
    glb.node(
        "Camera",
        camera=camera,
        translation=[0, 3, 6.4],
        rotation=rotations((1, 0, 0), -0.37)[0].tolist(),
    )
    lights = [{"type": "directional", "intensity": 2049}, {"type": "point", "intensity": 8000}]
    glb.doc["extensions"] = {"KHR_lights_punctual": {"lights": lights}}
    slant = rotations((0.8, 0.6, 0), -1.1)[0].tolist()
    glb.node("Sun", rotation=slant, extensions={"KHR_lights_punctual": {"light": 0}})
    glb.node("Lamp", translation=[3, 3, 3], extensions={"KHR_lights_punctual": {"light": 1}})
    return glb


def worm() -> Glb:
    """Two skinned meshes on one skeleton, morphs, a hat on a bone, and two clips."""
    glb = Glb()
    rig = glb.node("Rig", translation=[3, 0, 0])
    joints = [glb.node("Base", rig)]
    for name in ("Middle", "Head"):
        joints.append(glb.node(name, joints[-1], translation=[0, 1, 0]))
    inverse_binds = np.tile(np.eye(4), (3, 1, 1))
    inverse_binds[:, 1, 3] = (0, -1, -2)
    skin, color = glb.skin(joints, inverse_binds), glb.material("Skin", (0.9, 0.4, 0.4))
    for name, heights, radius in (
        ("Body", np.linspace(0, 3, 13), 0.3),
        ("Scarf", [1.6, 1.8, 2], 0.45),
    ):
        arrays, faces = lathe(np.full(len(heights), radius), heights, 8)
        del arrays["TEXCOORD_0"]
        along = arrays["POSITION"][:, 1:2].clip(0.5, 2.5) - 0.5
        arrays["WEIGHTS_0"] = (1 - np.abs(along - (0, 1, 2, 9))).clip(0)
        arrays["JOINTS_0"] = np.tile(np.array([0, 1, 2, 0], np.uint8), (len(along), 1))
        mesh = glb.mesh(name, arrays, faces, material=color)
        node = glb.node(name, rig, mesh=mesh, skin=skin)
        if name == "Body":
            body, offsets = (
                node,
                (arrays["NORMAL"] * 0.3 * (along < 1), arrays["POSITION"] * (0, 0.1, 0)),
            )
            targets = [glb.attributes({"POSITION": offset}) for offset in offsets]
            glb.doc["meshes"][mesh]["primitives"][0]["targets"] = targets
            glb.doc["meshes"][mesh] |= {
                "weights": [0.25, 0],
                "extras": {"targetNames": ["Fat", "Tall"]},
            }
    hat = glb.mesh("Hat", *box((0.9, 0.2, 0.7)), material=glb.material("Felt", (0.1, 0.1, 0.3)))
    glb.node("Hat", joints[2], mesh=hat, translation=[0, 1.1, 0])
    bend = rotations((0, 0, 1), np.array([0, 0.7, -0.4]))
    sway = {
        (joints[1], "rotation"): bend,
        (joints[2], "rotation"): bend,
        (body, "weights"): [0, 0, 1, 0.5, 0, 1],
    }
    glb.clip("Sway", [0, 0.6, 1], sway)
    glb.clip("Hop", [0, 0.5, 1], {(joints[0], "translation"): [(0, 0, 0), (0, 1, 0), (0, 0, 0)]})
    return glb


def grove() -> Glb:
    """Instances, and a mesh that ordinary nodes share."""
    glb, rng = Glb(), Random(5)
    tree = glb.mesh(
        "Tree",
        *lathe([0.1, 0.6, 0.02], [0, 0.4, 2], 6),
        material=glb.material("Leaf", (0.1, 0.5, 0.2)),
    )
    instances = {
        "TRANSLATION": rng.uniform(-6, 6, (12, 3)) * (1, 0, 1),
        "ROTATION": rotations((0, 1, 0), rng.uniform(0, 6, 12)),
        "SCALE": rng.uniform(0.8, 1.25, (12, 3)),
    }
    glb.instanced("Trees", tree, instances, translation=[0, 0, 2])
    stone = glb.mesh("Stone", *box(0.5), material=glb.material("Stone", (0.4, 0.4, 0.4)))
    for i in range(3):
        glb.node(f"Stone {i}", mesh=stone, translation=[2 * i, 0.25, -7])
    return glb


def modes() -> Glb:
    """A hexagon in each of the seven primitive modes."""
    glb, angles = Glb(), np.arange(6) * np.pi / 3
    ring = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(6)])
    orders = [[0, 1, 5, 2, 4, 3] if mode == 5 else list(range(6)) for mode in range(7)]
    for mode, order in enumerate(orders):
        arrays = {"POSITION": ring, "COLOR_0": ring / 2 + 0.5}
        glb.node(
            f"Mode {mode}",
            mesh=glb.mesh("", arrays, order, mode=mode),
            translation=[3 * mode, 0, 0],
        )
    return glb


def cube() -> Glb:
    glb = Glb()
    texture = glb.texture("quadrants", encoded(QUADRANTS.repeat(16, 0).repeat(16, 1)))
    material = glb.material("Quadrants", base={"index": texture})
    glb.node("Cube", mesh=glb.mesh("Cube", *box(2, (0, 1, 0)), material=material))
    return glb


_KEEP = "-cc -kn -km -ke -kv"
PACKINGS = {
    still_life: [
        "-cc",
        "-cz",
        "-c -noq",
        "-cf",
        "-cc -vi",
        "-cc -vpn",
        "-cc -vpf",
        "-cc -mm",
        "-cc -ce khr",
        _KEEP,
    ],
    worm: ["-cc", "-cz", "-c -noq", "-cc -vi", "-cc -vpn", "-cc -vpf", _KEEP],
    grove: ["-cc", "-cc -mi", "-cc -mm", "-cz -mi -vpn"],
    modes: ["-cc"],
    cube: ["-cc", "-cf"],
}


def main() -> None:
    for folder in ("plain", "packed", "images", "streams"):
        (ASSETS / folder).mkdir(exist_ok=True)
    files = []
    for model, packings in PACKINGS.items():
        name = model.__name__.replace("_", "-")
        files.append(plain := model().write(ASSETS / "plain" / f"{name}.glb"))
        for flags in packings:
            tag = "-kept" if flags == _KEEP else flags.replace(" -", "-").replace(" ", "-")
            suffix = ".gltf" if (model, flags) == (cube, "-cf") else ".glb"
            files.append(
                node_tools.gltfpack(
                    plain, ASSETS / "packed" / f"{name}{tag}{suffix}", *flags.split()
                )
            )
        files.append(ASSETS / "packed" / f"{name}-transform.glb")
        node_tools.run("transform.js", plain, files[-1])
    sums = node_tools.run("truth.js", *files).splitlines()
    rows = [
        f"{json.dumps(f.relative_to(ASSETS).as_posix())}: {s}"
        for f, s in zip(files, sums, strict=True)
    ]
    (ASSETS / "truth.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")

    pixels = QUADRANTS.repeat(16, 0).repeat(16, 1)
    for suffix, kind in {"png": "PNG", "jpg": "JPEG", "webp": "WEBP"}.items():
        (ASSETS / "images" / f"quadrants.{suffix}").write_bytes(encoded(pixels, kind))
    for codec in ("etc1s", "uastc"):
        ktx2 = alktx2.encode_bytes_to_ktx2(encoded(pixels), mime="image/png", codec=codec)
        (ASSETS / "images" / f"quadrants-{codec}.ktx2").write_bytes(ktx2)
    node_tools.run("streams.js", ASSETS / "streams")


if __name__ == "__main__":
    main()
