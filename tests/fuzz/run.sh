#!/bin/bash
# run.sh [SECONDS]: builds parsers.cpp with Clang's libFuzzer and its sanitizers, and runs it. Needs a build, clang and
# libclang-rt-dev. The corpus, and any input that shows a fault, stay in build/fuzz.
set -euo pipefail
cd "$(dirname "$0")/../.."
mkdir -p build/fuzz/corpus

# One translation unit compiles fastest.
printf '#include "%s"\n' src/base/{error,fd,fmt,version}.cpp src/control/codec.cpp src/cli/values.cpp \
  src/runtime/launch/{notes,hosts/{hosts,slurm},net/{handshake,network},system/{process,text}}.cpp src/runtime/pmi/pmi1.cpp \
  src/store/image/{file,index}.cpp tests/fuzz/parsers.cpp |
  clang++ -x c++ - -std=c++20 -O0 -g1 -I. -Isrc -Ibuild/generated -DBELAY_VERSION='"0"' \
    -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -lsodium -lxxhash -o build/fuzz/parsers

cd build/fuzz
./parsers corpus -max_len=1024 -max_total_time="${1:-60}"
