"""Seeded properties of the OBJ parser. `make sanitize` runs these too."""

import random

import numpy as np
import pytest

from meshopt_gltf.common.errors import UserError
from meshopt_gltf.common.sources import SourceFile
from meshopt_gltf.formats import obj
from meshopt_gltf.formats.obj import text, totals
from support import contents

SQUARE = b"v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0.5 0.25\nvn 0 0 1\nf 1/1/1 2/1/1 3/1/1 4/1/1\n"


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "a.obj").write_bytes(data)
        return [mesh.load() for mesh in obj.read(tmp_path / "a.obj").users()]

    return read


def random_statements(rng):
    """Return a file's statements as words, and each object's faces as their corners' places."""
    lines, places, objects = [], [], []
    for number in range(rng.randint(1, 3)):
        lines.append(["o", f"part{number}"])
        objects.append([])
        for _ in range(rng.randint(1, 4)):
            for _ in range(rng.randint(5, 8)):
                places.append([rng.randint(-800, 800) / 8 for _ in range(3)])
                spellings = [rng.choice(["{}", "{:+.9f}", "{:.12E}"]).format(v) for v in places[-1]]
                lines += [["v", *spellings], ["vt", "0.5", "0.25"], ["vn", "0", "0", "1"]]
            lines.append(rng.choice([["s", "1"], ["s", "off"], ["usemtl", "a"], ["g", "b"]]))
            for _ in range(rng.randint(1, 5)):
                face = rng.sample(range(len(places)), rng.randint(3, 5))
                form = rng.choice(["{0}", "{0}/{0}", "{0}//{0}", "{0}/{0}/{0}"])
                indices = (rng.choice([at + 1, at - len(places)]) for at in face)
                lines.append(["f", *map(form.format, indices)])
                objects[-1].append([places[at] for at in face])
    return lines, objects


def untidy(lines, rng):
    ending = rng.choice(["\n", "\r\n", "\r"])
    written = [rng.choice(["", "\ufeff"])]
    for words in lines:
        is_numeric = words[0][0] in "vf"
        gaps = [" ", "\t", "   ", *[f" \\{ending} ", f" \\ {ending}"] * is_numeric]
        line = rng.choice(["", "  "]) + words[0] + "".join(rng.choice(gaps) + w for w in words[1:])
        line += rng.choice(["", " ", *[" # f 1 2 3"] * is_numeric])
        written += [line, ending, rng.choice(["", "", ending, f"# C:\\scans\\{ending}"])]
    return "".join(written).encode()


def tidy(lines):
    return "".join(" ".join(words) + "\n" for words in lines).encode()


def test_faces_come_back_however_they_were_written_or_divided(read, rounds, monkeypatch):
    for seed in range(rounds(25)):
        rng = random.Random(seed)
        lines, expected = random_statements(rng)
        monkeypatch.setattr(text, "BLOCK", 1 << 20)
        whole = read(tidy(lines))
        for found, faces in zip(whole, expected, strict=True):
            places = found.attributes["position"].values()[found.corners]
            assert [face.tolist() for face in np.split(places, found.starts()[1:])] == faces
        monkeypatch.setattr(text, "BLOCK", rng.choice([16, 100, 1000]))
        assert list(map(contents, read(untidy(lines, rng)))) == list(map(contents, whole))


def test_numbers_are_those_of_python(tmp_path, rounds):
    rng = random.Random(0)
    forms = ["{:.3f}", "{!r}", "{:.25f}", "{:e}", "{:.0f}.", "{:030.4f}"]
    words = [
        rng.choice(forms).format(rng.uniform(-1, 1) * 10.0 ** rng.randint(-30, 30))
        for _ in range(3 * rounds(500))
    ]
    (path := tmp_path / "a.obj").write_bytes(
        tidy(["v", *words[at : at + 3]] for at in range(0, len(words), 3))
    )
    outline = text.read_outline(file := SourceFile(path))._replace(origin=np.zeros(3))
    found = text.read_tables(file, outline, 1).positions.ravel()
    assert np.array_equal(found, np.array(words, float).astype(np.float32))


def test_a_mutated_file_is_refused_or_sound(read, rounds, monkeypatch):
    words = [b"\\", b"\\\n", b"#", b"/", b"//", b"-", b"0", b"9" * 30, b"1e999", b"nan", b"1.#QNAN"]
    words += [
        b"\n",
        b"\r",
        b"\0",
        b" ",
        b"\nf",
        b"\nl 1 2 -1 ",
        b"\no",
        b"\nv",
        b"\xff",
        b"e",
        b"\nf\n",
    ]
    opened = 0
    for seed in range(rounds(150)):
        rng = random.Random(seed)
        data = untidy(random_statements(rng)[0], rng)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data) + 1)
            new = rng.choice([*words, rng.randbytes(2)])
            data = data[:at] + new + data[at + rng.choice([0, 0, 1, 9, len(data)]) :]
        monkeypatch.setattr(text, "BLOCK", rng.choice([64, 1 << 20]))
        try:
            geometries = read(data)
        except UserError as error:
            assert "cannot be read" not in str(error)  # the two passes agree
            continue
        opened += 1
        for found in geometries:
            sizes = {
                "POINT": found.vertex_count,
                "FACE": found.face_count,
                "CORNER": len(found.corners),
            }
            for attribute in found.attributes.values():
                assert len(attribute.stored) == sizes[attribute.domain]
                assert np.isfinite(attribute.stored).all()
            indices = np.append(found.triangles(), found.loose_edges)
            assert ((indices >= 0) & (indices < found.vertex_count)).all()
            assert (np.diff(np.sort(found.triangles())) > 0).all()
    assert 10 < opened < rounds(150)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (SQUARE.decode().encode("utf-16"), "UTF-8"),
        (SQUARE.replace(b"v 1 1 0", b"v 1 1"), "line 3 has too few numbers"),
        (SQUARE.replace(b"v 1 1 0", b"v 1 1.2.3 0"), "line 3 has a word that is not a number"),
        (SQUARE.replace(b"4/1/1", b"5/1/1"), "line 7 refers to a vertex"),
        (SQUARE.replace(b"4/1/1", b"-5/1/1"), "line 7 refers to a vertex"),
        (SQUARE.replace(b"4/1/1", b"4/2/1"), "line 7 refers to a vertex, UV"),
        (SQUARE.replace(b"4/1/1", b"0/1/1"), "line 7 has a word that is not an index"),
        (SQUARE + bytes(500), "ends in zeros"),
        (SQUARE[:-4], "middle of a face"),
        (SQUARE[:-13], "middle of a face"),
        (SQUARE[: SQUARE.index(b"f")], "before any face"),
        (SQUARE[:12], "line 2 .* incomplete"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(read, monkeypatch, data, message):
    monkeypatch.setattr(text, "BLOCK", 16)
    with pytest.raises(UserError, match=message):
        read(data)


def test_the_dialog_counts_a_small_file_and_estimates_a_large_one(tmp_path, monkeypatch):
    (path := tmp_path / "a.obj").write_bytes(SQUARE * 5000)
    assert (totals.count(path).triangles, totals.count(path).uncounted) == (10_000, 0)
    monkeypatch.setattr(text, "BLOCK", 2000)
    assert totals.count(path).uncounted == 1
    assert totals.count(path).triangles == pytest.approx(10_000, rel=0.05)
