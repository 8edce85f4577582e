"""The `meshopt-gltf` program."""

import os


def run() -> None:
    # Before numpy loads: its BLAS would reserve 40 MB for each processor, and we hardly use it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from . import cli

    cli.run()


if __name__ == "__main__":
    run()
