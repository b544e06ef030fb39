# On a tag, builds the packages and the image for both architectures. The packages go to a draft
# release, and the image is kept as an archive. Nothing is pushed to PyPI or to a registry.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the program's version
        run: grep -F "project(warmroute VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
      - name: Build the wheel, the tarball and the .deb
        run: docker build --target packages --output dist .
      - name: Build the image
        run: |
          docker build --tag warmroute .
          docker save --output "dist/image-${{ matrix.architecture }}.tar" warmroute
      - name: Run the demo from the wheel and from the image
        run: |
          pipx run --spec dist/*.whl warmroute demo --duration 3
          docker run --rm warmroute demo --duration 3
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.architecture }}
          path: dist

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Join the two images into one
        working-directory: dist
        run: |
          buildah manifest create warmroute
          for image in image-*.tar; do buildah manifest add warmroute "docker-archive:$image"; done
          buildah manifest push --all warmroute "oci-archive:warmroute-${GITHUB_REF_NAME#v}-image.tar"
          rm image-*.tar
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create --draft --repo "$GITHUB_REPOSITORY" --notes "" "$GITHUB_REF_NAME" dist/*
