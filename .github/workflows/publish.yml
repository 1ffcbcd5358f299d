# Publishes a tagged version to JSR and npm. Each registry has a job, so that one that fails can be run again alone.
name: Publish

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the version in deno.json
        run: |
          expected="v$(jq -r .version deno.json)"
          if [ "$GITHUB_REF_NAME" != "$expected" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but deno.json asks for $expected"
            exit 1
          fi

  check:
    needs: version
    uses: ./.github/workflows/ci.yml

  jsr:
    needs: check
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: denoland/setup-deno@v2
        with:
          deno-version: 2.9.6
      - run: deno publish

  npm:
    needs: check
    runs-on: ubuntu-24.04
    permissions:
      id-token: write
    steps:
      # Node 24 brings an npm that can use trusted publishing.
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: actions/download-artifact@v4
        with:
          name: npm-package
      - name: Publish the tarball that was tested
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          if [ -n "$NPM_TOKEN" ]; then
            registry="$(npm config get registry)"
            npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          fi
          case "$GITHUB_REF_NAME" in *-*) channel=next ;; *) channel=latest ;; esac
          npm publish ./*.tgz --access public --provenance --tag "$channel"
