#!/usr/bin/env bash
# Install the committed code from a wheel and from git, and run the demo outside the checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH NUMBA_CACHE_DIR

python3 -m venv env
git clone -q "$checkout" source
env/bin/pip wheel -q --no-deps -w wheels ./source
for package in wheels/*.whl "git+file://$checkout"; do
  env/bin/pip install -q "$package"
  env/bin/skaam demo
  test -s skaam-demo.png
  env/bin/pip uninstall -q -y skaam
  rm -rf skaam-demo.png env/lib/*/site-packages/skaam
done
