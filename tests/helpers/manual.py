"""Find the manual's examples, and run them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WALKTHROUGH = ROOT / "docs/walkthrough.md"

_BLENDER = f'blender() {{ python "{Path(__file__).with_name("blender_program.py")}" "$@"; }}\n'
_HARD_EXIT = "\nimport os; os._exit(0)"  # bpy can crash while the interpreter shuts down


def text_of(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    """Each one's language and code."""
    return re.findall(r"```(python|sh)\n(.*?)```", text_of(page), re.S)


def run(code, folder, language="sh"):
    """Returns what it printed. Blender's user folder is in `folder` too."""
    if language == "sh" and not shutil.which("sh"):
        pytest.skip("it needs sh, which on Windows comes with Git")
    (user := folder / "blender-user").mkdir(exist_ok=True)
    shell, python = ["sh", "-ec", _BLENDER + code], [sys.executable, "-c", code + _HARD_EXIT]
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PWD": str(folder),  # where Blender 4 takes a relative path to start
        "BLENDER_USER_RESOURCES": str(user),
    }
    command = shell if language == "sh" else python
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
