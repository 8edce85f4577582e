"""The layers that a USD file names are found without USD's library, as that finds them."""

import random
import zipfile
from contextlib import suppress

import pytest

from meshopt_gltf.common.errors import UserError
from meshopt_gltf.formats.usd_layers import named_layers
from support import ROOT

# Written by USD's own library, with `./part.usdc` as its one sublayer.
BINARY = (ROOT / "tests/data/usd/names-a-layer.usdc").read_bytes()


def text_layer(*names):
    return "#usda 1.0\n(\nsubLayers = [{}]\n)\n".format(", ".join(f"@{n}@" for n in names)).encode()


def test_layers_are_followed_through_text_binary_and_packages(tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "a.usda").write_bytes(text_layer("set/b.usd", "c.usdz[inner.usda]"))
    (tmp_path / "set/b.usd").write_bytes(BINARY)
    (tmp_path / "set/part.usdc").write_bytes(text_layer("../a.usda"))
    with zipfile.ZipFile(tmp_path / "c.usdz", "w") as package:
        package.writestr("inner.usda", text_layer("outside.usda"))
    found = {path.relative_to(tmp_path).as_posix() for path in named_layers(tmp_path / "a.usda")}
    assert found == {"a.usda", "set/b.usd", "set/part.usdc", "c.usdz", "outside.usda"}


def test_a_layer_on_another_share_is_refused(tmp_path):
    (tmp_path / "a.usda").write_bytes(text_layer("//server.invalid/share/b.usd"))
    with pytest.raises(UserError, match="nothing is fetched"):
        named_layers(tmp_path / "a.usda")


def test_a_binary_layer_that_is_cut_or_damaged_gives_layers_or_a_message(tmp_path, rounds):
    path, dice = tmp_path / "a.usdc", random.Random(0)
    path.write_bytes(BINARY[:100])
    with pytest.raises(UserError, match=r"a\.usdc is damaged"):
        named_layers(path)
    for _ in range(rounds(100)):
        damaged = bytearray(BINARY[: dice.choice([len(BINARY), dice.randrange(8, len(BINARY))])])
        for _ in range(4):
            damaged[dice.randrange(len(damaged))] = dice.randrange(256)
        path.write_bytes(damaged)
        with suppress(UserError):
            assert named_layers(path)[0] == path
