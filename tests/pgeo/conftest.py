import numpy as np
import pytest

from hard_shapes import cards, tiles
from shapes import Random, torus
from support import convert


@pytest.fixture(scope="session")
def varied(tmp_path_factory):
    """Ties, moved vertices, rows of two streams, and points."""
    glb, rng = tiles(500, edges=[0.3], quantized=True), Random(0)
    glb.node("Bush", mesh=glb.mesh("Bush", *cards(80, 0.2, 0.2), material=glb.material("Leaf")))
    arrays, faces = torus(rng, 100, 2)
    arrays |= {f"_W{n}": np.full((len(arrays["POSITION"]), 4), n, "f4") for n in range(16)}
    glb.node("Wide", mesh=glb.mesh("Wide", arrays, faces))
    places = rng.randint(0, 64, (3000, 3)).astype("f4")
    glb.node("Cloud", mesh=glb.mesh("Cloud", {"POSITION": places}, mode=0))
    return convert(glb.write(tmp_path_factory.mktemp("varied") / "a.glb")).path
