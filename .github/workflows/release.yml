# For a tag such as v1.2.3: builds the packages and the image, and drafts a release with them.
# Run by hand, it builds all of that and publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  packages:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: { python-version: "3.13" }
      - uses: actions/setup-node@v5
        with: { node-version: 24 }
      - run: rustup default 1.95
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: cargo pkgid --locked --package packhost | grep "[#@]${GITHUB_REF_NAME#v}$"
      - run: make dist
      - run: npm ci --prefix tests/peers --ignore-scripts
      - run: scripts/check-dist
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.runner }}
          path: target/dist/*

  release:
    needs: packages
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with: { pattern: packages-*, path: dist, merge-multiple: true }
      - name: Build the image, and try it
        run: |
          mkdir -p image/amd64 image/arm64
          tar -xzf dist/*-x86_64-unknown-linux-gnu.tar.gz -C image/amd64 --strip-components=1
          tar -xzf dist/*-aarch64-unknown-linux-gnu.tar.gz -C image/arm64 --strip-components=1
          docker buildx create --use
          docker buildx build --file packaging/Dockerfile --tag packhost --load image
          test "$(docker run --rm packhost eval '6 * 7')" = 42
          echo 'listen = "0.0.0.0:7420"' >packhost.toml
          docker run --rm packhost key --json | jq --raw-output .config >>packhost.toml
          docker run --detach --publish 127.0.0.1:7420:7420 --volume "$PWD/packhost.toml:/data/packhost.toml" packhost
          curl --fail --retry 10 --retry-all-errors http://127.0.0.1:7420/console/app.js >/dev/null
      - name: Push the image, and draft the release
        if: github.event_name == 'push'
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx build --file packaging/Dockerfile --platform linux/amd64,linux/arm64 \
            --tag "ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}" --push image
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
