#!/usr/bin/env bash
# Prints a folder with the packages that a requirements file or a package-lock.json pins, installing them into the cache
# on first use. It has bin/python for the former, and bin/node and node_modules for the latter. It needs micromamba.
set -euo pipefail
pins=$1
cache=${PADDOCK_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/paddock}/scripts
runtime=$cache/python-3.13-node-22
dir=$cache/$(sha256sum <"$pins" | cut -c-16)

if [ ! -e "$runtime/ready" ]; then
  micromamba create --quiet --yes --prefix "$runtime" --channel conda-forge python=3.13 nodejs=22 uv >&2
  touch "$runtime/ready"
fi
if [ ! -e "$dir/ready" ]; then
  PATH=$runtime/bin:$PATH
  rm -rf "$dir"
  if [[ $pins == *.json ]]; then
    mkdir -p "$dir/bin" && ln -s "$runtime/bin/node" "$dir/bin/"
    cp "$pins" "$(dirname "$pins")/package.json" "$dir"
    (cd "$dir" && npm ci --loglevel=error --ignore-scripts --no-audit --no-fund) >&2
  else
    uv venv --quiet --python "$runtime/bin/python" "$dir"
    uv pip install --quiet --python "$dir/bin/python" --requirements "$pins"
  fi
  touch "$dir/ready"
fi
echo "$dir"
