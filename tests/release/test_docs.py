"""The manual's examples run, and its links and operator tables are true."""

import re
import shutil

import bpy
import pytest

import manual
from manual import PAGES, WALKTHROUGH, text_of
from meshopt_gltf.cli import main
from support import ASSETS, ROOT

EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(manual.examples(page))
    if page != WALKTHROUGH and not code.startswith("make")  # those have tests of their own
]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_an_example_runs(tmp_path, language, code):
    (tmp_path / "tiles").mkdir()
    for name in ("model.glb", "tiles/a.glb", "tiles/b.glb"):
        shutil.copy(ASSETS / "packed/still-life-kept.glb", tmp_path / name)
    manual.run(code, tmp_path, language)


@every_page
def test_its_make_targets_exist(page):
    named = re.findall(r"(?:^|`)make ([a-z-]+)(?:`| [A-Z ]|$)", text_of(page), re.M)
    assert set(named) <= set(re.findall(r"^([a-z-]+):", text_of(ROOT / "Makefile"), re.M))


def test_the_readmes_make_targets_are_run_by_ci():
    named = set(re.findall(r"^make (\w+)", text_of(ROOT / "README.md"), re.M))
    scripts = text_of(ROOT / ".ci/run") + text_of(ROOT / ".github/workflows/release.yml")
    assert {"extension", "test"} <= named <= set(re.findall(r"make (\w+)", scripts))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_every_page_and_image_is_linked():
    text = "".join(map(text_of, PAGES))
    files = [*PAGES[1:], *(ROOT / "docs/images").iterdir()]
    assert [file.name for file in files if f"{file.name})" not in text] == []


@pytest.mark.parametrize("command", ["import", "cache", "pack", "info", "audit"])
def test_the_documented_flags_exist(command, capsys):
    row = re.search(rf"^\| `{command} .*", text_of(ROOT / "docs/scripting.md"), re.M)[0]
    assert main([command, "--help"]) == 0
    flags = [set(re.findall(r"--[a-z0-9-]+", text)) for text in (row, capsys.readouterr().out)]
    assert flags[0] <= flags[1]


def names(group):
    return [
        name for name in dir(getattr(bpy.ops, group)) if name.startswith(("paged_", "meshopt_"))
    ]


def test_the_documented_operators_and_properties_exist(blender):
    rows = re.findall(
        r"^\| `(\w+)\.(\w+)` \|(.*)\|$", (ROOT / "docs/scripting.md").read_text(), re.M
    )
    ours = [f"{g}.{name}" for g in ("object", "import_scene", "export_scene") for name in names(g)]
    assert {f"{group}.{name}" for group, name, _ in rows} == set(ours)
    for group, name, text in rows:
        properties = getattr(getattr(bpy.ops, group), name).get_rna_type().properties
        assert set(re.findall(r"`([a-z0-9_]+)`", text)) <= set(properties.keys())
