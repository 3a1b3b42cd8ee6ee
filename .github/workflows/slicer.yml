name: Self-tests in 3D Slicer

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  self-tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        slicer: ["5.10", "5.12"]
    steps:
      - uses: actions/checkout@v4
      - name: Install what Slicer needs
        run: |
          sudo apt-get update
          sudo apt-get install -y xvfb libglu1-mesa libpulse-mainloop-glib0 libnss3 libasound2t64 qt5dxcb-plugin libsm6
      - name: Download Slicer
        run: |
          mkdir "$RUNNER_TEMP/slicer"
          curl -fsSL "https://download.slicer.org/download?os=linux&stability=release&version=${{ matrix.slicer }}" |
            tar -xz --strip-components=1 -C "$RUNNER_TEMP/slicer"
      - name: Install the packages that Slicer does not bundle
        run: |
          "$RUNNER_TEMP/slicer/bin/PythonSlicer" -m pip install safetensors light-the-torch
          "$RUNNER_TEMP/slicer/bin/PythonSlicer" -m light_the_torch install --cpuonly torch
      - name: Run the self-tests
        run: |
          xvfb-run -a "$RUNNER_TEMP/slicer/Slicer" --no-splash --testing \
            --additional-module-paths "$PWD/CostalCartilageSeg" "$PWD/CornealNerveSeg" \
            --python-script "$PWD/Testing/desktop/run_self_tests.py"
