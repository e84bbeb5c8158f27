# On a tag such as v0.1.0, builds the static binaries and drafts a release that holds them.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    env:
      RUSTUP_TOOLCHAIN: "1.100"
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Check that the tag names this version
        run: test "v$(cargo pkgid | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - name: Fetch the C library, and its source for the LGPL
        run: |
          sudo apt-get update
          sudo apt-get install --yes libc6-dev
          mkdir -p target/dist && cd target/dist
          apt-get download "glibc-source=$(dpkg-query --show --showformat '${Version}' "libc6-dev:$(dpkg --print-architecture)")"
      - run: ./.ci/release
      - name: Plan the demo with the packed binary
        run: |
          tar -xf target/dist/takim-*.tar.gz -C "$RUNNER_TEMP" --strip-components=1
          "$RUNNER_TEMP/bin/takim" demo
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: target/dist/
          if-no-files-found: error

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          mkdir dist
          for runner in ubuntu-*; do cp "$runner"/* dist; done
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
