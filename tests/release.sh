#!/usr/bin/env bash
# Installs treemorph as a stranger would, outside the checkout, and runs the main job there.
# The arguments are any of: wheel, sdist (both from dist/), git, crate.
set -euo pipefail
checkout="$(cd "$(dirname "$0")/.." && pwd)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

python_package() {
    rm -rf env out
    "${PYTHON:-python3}" -m venv env
    env/bin/pip install --quiet --no-compile "$1"
    env/bin/python "$checkout/tests/main_job.py"
    env/bin/treemorph classify shapes.png -o out --attributes elongation --classes 2 --min-area 5
    test -s out/shapes_labels.tif
}

crate() {
    cargo package --quiet --manifest-path "$checkout/Cargo.toml" -p treemorph --no-verify --target-dir .
    tar -xf package/treemorph-*.crate
    cargo new --quiet user
    cp "$checkout/rust/core/examples/classify.rs" user/src/main.rs
    (cd user && cargo add --quiet treemorph --path ../treemorph-* && cargo run --quiet)
}

for way in "$@"; do
    case "$way" in
        wheel) python_package "$checkout"/dist/*-abi3-*.whl ;;
        sdist) python_package "$checkout"/dist/*.tar.gz ;;
        git) python_package "git+file://$checkout" ;;
        crate) crate ;;
        *) echo "unknown way to install: $way" >&2 && exit 2 ;;
    esac
    echo "$way: installs and runs"
done
