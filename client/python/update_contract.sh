#!/usr/bin/env bash
# Run by Bazel: copies the compiled contract, its types and the records of the ops into the package.
set -euo pipefail

install -m 644 "$@" "$BUILD_WORKSPACE_DIRECTORY/client/python/src/tensorreduce/"
