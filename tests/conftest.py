import os
import sys

import pytest


def pytest_addoption(parser):
    parser.addoption("--fuzz", type=int, default=1, help="multiply the seeded tests' rounds")


@pytest.fixture
def rounds(request):
    """How many rounds a seeded test runs, given its usual number."""
    return lambda usual: usual * request.config.getoption("--fuzz")


@pytest.fixture(params=["native", "numpy"])
def decoder(request, monkeypatch):
    monkeypatch.setenv("MESHOPT_GLTF_PORTABLE", "1" if request.param == "numpy" else "0")
    return request.param


def pytest_sessionfinish(session, exitstatus):
    session.config.exit_status = int(exitstatus)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """bpy 4.2 can crash while the interpreter shuts down, which would hide the result."""
    if "bpy" in sys.modules and hasattr(config, "exit_status"):
        sys.stdout.flush()
        os._exit(config.exit_status)
