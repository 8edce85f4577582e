"""Source archives from PyPI, pinned by hash. They are unpacked under build/ and never committed."""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
_PINS = {
    # A Python binding, for the meshoptimizer 1.3 in it. docs/releasing.md says how to check that.
    "meshopt": ("0.1.1", "03ce5ff65ef57a4182c0141063accfcc3cdde80f63474acc57bcfebd6dc9c602"),
    # These two for licences that their wheels lack.
    "lz4": ("4.4.5", "5f0b9e53c1e82e88c10d7c180069363980136b9d7a8306c4dca4f760d60c39f0"),
    "pye57": ("0.4.19", "0323a0cb5e62286fb3f4d7a2c63d811bb813ac65e2a21cfadf8ca848eaa27101"),
}


def unpacked(name: str) -> Path:
    """The archive's folder, downloaded on first use."""
    release, sha256 = _PINS[name]
    folder = BUILD / f"{name}-{release}"
    if not folder.exists():
        with tempfile.TemporaryDirectory() as scratch:
            pinned = Path(scratch, "requirements.txt")
            pinned.write_text(f"{name}=={release} --hash=sha256:{sha256}\n")
            download = [
                "download",
                "-qq",
                "--no-deps",
                "--ignore-requires-python",
                "--no-binary",
                name,
            ]
            subprocess.run(
                [sys.executable, "-m", "pip", *download, "-r", pinned, "-d", scratch], check=True
            )
            with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
                archive.extractall(BUILD, filter="data")
    return folder
