name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      - uses: Swatinem/rust-cache@v2
        with:
          workspaces: rustbpe
      - run: bash .ci/run

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Link the top-level folders into the package, which bare maturin would skip
        run: |
          python -m pip install "maturin>=1.9,<2"
          python rustbpe/backend/toktui_build.py
      - uses: PyO3/maturin-action@v1
        with:
          args: --locked --out dist
          manylinux: "2_28"
      - name: Check the wheel, and use it
        run: |
          python .ci/check_wheel.py dist/*.whl
          python -m pip install dist/*.whl
          python .ci/smoke.py
      - name: Test the core on this processor
        run: cargo test --manifest-path rustbpe/Cargo.toml --locked
        env:
          # On Linux the wheel is built in a container, which leaves rustbpe/target to root.
          CARGO_TARGET_DIR: ${{ runner.temp }}/target
      - name: Test the wheel on this system
        if: runner.os != 'Linux' # the checks job covers it
        run: |
          python -m pip install "pip>=25.1"
          python -m pip install --group dev
          python -m pytest --numprocesses auto --dist loadfile --require imports
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl

  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist/*.tar.gz
