# Lint, and the tests on each system. The release workflow runs these same jobs for a tag.
name: Checks

on:
  push:
    branches: ["**"]
  pull_request:
  workflow_call:

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: true

permissions: {}

defaults:
  run:
    shell: bash

env:
  PYTHONUTF8: "1" # as inside Blender
  PIP_DISABLE_PIP_VERSION_CHECK: "1"

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - run: make lint-workflows lint

  test:
    name: test (${{ matrix.system }}, Blender ${{ matrix.blender }})
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, windows-2025, macos-15]
        blender: ["4.2", "4.5", "5.3"]
        include:
          - system: macos-15-intel # 4.5 is the last Blender for Intel Macs
            blender: "4.5"
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ startsWith(matrix.blender, '4.') && '3.11' || '3.13' }}
      - if: runner.os == 'Linux'
        run: sudo .ci/install-libraries
      - name: Install Blender and the package
        env:
          BLENDER: ${{ matrix.blender }}
        run: python -m pip install -r "tools/requirements-$BLENDER.txt" -e .
      - run: npm install --no-package-lock --ignore-scripts
        working-directory: tools/node
      - name: Test, which includes building this system's zip and installing it
        run: python -m pytest -q -ra
      - run: python tools/demo.py
