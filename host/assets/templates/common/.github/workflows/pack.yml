# Tests and builds the pack on every change, and deploys what reaches main. Set these in the
# repository's settings, under "Secrets and variables":
#
#   PACKHOST_ARCHIVE   a variable: the URL of a packhost archive for Linux on x86-64
#   PACKHOST_SHA256    a variable: that archive's checksum
#   PACKHOST_URL       a variable: your service; without it, nothing is deployed
#   PACKHOST_API_KEY   a secret: a tenant's key with the scope `packs`
name: pack

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

# An older commit must not be deployed over a newer one.
concurrency: pack-${{ github.ref }}

jobs:
  pack:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
{{toolchain}}
      - name: Install packhost
        env:
          ARCHIVE: ${{ vars.PACKHOST_ARCHIVE }}
          SHA256: ${{ vars.PACKHOST_SHA256 }}
        working-directory: ${{ runner.temp }}
        run: |
          curl --fail --silent --show-error --location --output packhost.tar.gz "${ARCHIVE:?set the variable PACKHOST_ARCHIVE}"
          echo "${SHA256:?set the variable PACKHOST_SHA256}  packhost.tar.gz" | sha256sum --check
          mkdir packhost
          tar -xzf packhost.tar.gz -C packhost --strip-components=1
          echo "$PWD/packhost" >>"$GITHUB_PATH"
      - run: packhost setup
      - run: {{test}}
      - run: packhost build
      - name: Deploy
        if: github.event_name == 'push' && vars.PACKHOST_URL != ''
        env:
          PACKHOST_URL: ${{ vars.PACKHOST_URL }}
          PACKHOST_API_KEY: ${{ secrets.PACKHOST_API_KEY }}
        run: packhost deploy pack.wasm --to "$PACKHOST_URL"
