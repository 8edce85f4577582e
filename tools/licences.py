"""Gather the licences of all that a zip bundles. THIRD_PARTY.md says what each covers."""

import json
import shutil
import zipfile
from pathlib import Path

import sdists

_E57_LICENCES = {  # in pye57's source archive, for what its wheels link and do not credit
    "LICENSE.libE57Format.txt": "libE57Format/LICENSE.md",
    "LICENSE.libE57Format-MIT.txt": "libE57Format/LICENSE-MIT.md",
    "LICENSE.CRCpp.txt": "libE57Format/extern/CRCpp/LICENSE",
}
_XERCES = """Xerces-C++, in pye57's wheels, is software developed by The Apache Software Foundation
(https://www.apache.org). Portions were originally based on software copyright (c) 1999,
IBM Corporation (https://www.ibm.com). It is used under the licence below."""
_CRATES = """lazrs's wheels are built from Rust's standard library (MIT OR Apache-2.0, by The Rust
Project Developers) and these crates. Each is used under the Apache licence below, unless it is in
the public domain by the Unlicense."""
# Crates that run only in the compiler. Their terms may be any, since the wheels hold none of them.
_COMPILER_CRATES = {"unicode-ident"}


def write(wheels: list[Path], folder: Path) -> None:
    """Copy the wheels' own licences, and add those of the code that they hold without credit."""
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            names = [name for name in archive.namelist() if "LICENSE" in name or "NOTICE" in name]
            if not names:
                raise RuntimeError(f"{wheel.name} holds no licence.")
            archive.extractall(folder, names)
    for library, header in {"liblz4": "lz4.h", "xxhash": "xxhash.h"}.items():
        text = (sdists.unpacked("lz4") / "lz4libs" / header).read_text()
        (folder / f"LICENSE.{library}.txt").write_text(text[: text.index("*/") + 3])

    by_package = {wheel.name.partition("-")[0]: wheel for wheel in wheels}
    if "pye57" in by_package:
        for name, source in _E57_LICENCES.items():
            shutil.copy(sdists.unpacked("pye57") / source, folder / name)
        _write_under_apache(folder / "LICENSE.Xerces-C++.txt", _XERCES)
    if "lazrs" in by_package:
        notice = "\n".join([_CRATES, "", *_crates_in(by_package["lazrs"])])
        _write_under_apache(folder / "LICENSE.lazrs-crates.txt", notice)


def _write_under_apache(path: Path, notice: str) -> None:
    """Write a notice and the Apache licence, of which DracoPy's wheel has an unaltered copy."""
    licence = next(path.parent.glob("dracopy-*/licenses/LICENSE")).read_text()
    path.write_text(f"{notice}\n\n{licence}", encoding="utf-8")


def _crates_in(wheel: Path) -> list[str]:
    """Credit each crate in a wheel's bill of materials, or refuse one that needs another text."""
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith(".cyclonedx.json"))
        crates = json.loads(archive.read(name))["components"]
    lines = []
    for crate in crates:
        if crate["scope"] == "required" and crate["name"] not in _COMPILER_CRATES:
            terms = crate["licenses"][0]["expression"]
            if not {"Apache-2.0", "Unlicense"} & set(terms.split(" OR ")):
                raise RuntimeError(f"{wheel.name} links {crate['name']}, which is under {terms}.")
            authors = f", by {crate['author']}" if "author" in crate else ""
            lines.append(f"  {crate['name']} {crate['version']} ({terms}){authors}")
    return lines
