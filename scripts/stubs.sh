#!/bin/sh
# Regenerates the stubs in client/tokpin/v1. With --check, lints the contract and fails if they are out of date.
#
# The generator is old on purpose: stubs from newer ones refuse the protobuf runtimes that users' applications have.
# It runs through uv (or $UV) in an environment of its own, since it needs an old protobuf and Python 3.12 at most.
set -eu
cd "$(dirname "$0")/.."
uv=${UV:-uv}

generate() {
    "$uv" tool run --quiet --python '>=3.11,<3.13' --with 'setuptools<80' --from grpcio-tools==1.62.3 \
        python -W ignore -m grpc_tools.protoc -I proto --python_out="$1" --pyi_out="$1" --grpc_python_out="$1" \
        proto/tokpin/v1/tokenizer.proto
}

if [ "${1:-}" != --check ]; then
    generate client
    exit
fi

"$uv" tool run --quiet --from buf-bin buf lint proto
fresh=$(mktemp -d)
trap 'rm -r "$fresh"' EXIT
generate "$fresh"
for stub in "$fresh"/tokpin/v1/*; do
    if ! cmp -s "$stub" "client/tokpin/v1/${stub##*/}"; then
        echo "client/tokpin/v1/${stub##*/} is out of date: run scripts/stubs.sh" >&2
        exit 1
    fi
done
