#!/usr/bin/env bash
# Builds vLLM for an x86-64 Linux CPU, in an environment of its own, and prints that environment's
# folder. It is for `make test-vllm` only: PyPI's vLLM wheel needs a GPU.
#
# A stage runs again only if its text, or an earlier stage's, has changed or it did not finish.
set -euo pipefail

VLLM=0.32.0
PINS=(torch==2.13.0 torchvision==0.28.0 torchaudio==2.11.1 numba==0.65.0)

CHECKOUT=$(cd "$(dirname "$0")/.." && pwd)
ROOT=${XDG_CACHE_HOME:-$HOME/.cache}/dubjudge-vllm-tests/$VLLM-$(echo "${PINS[*]}" | sha256sum | cut -c1-8)
VENV=$ROOT/venv
PACKAGES=$VENV/lib/python3.11/site-packages
SOURCE=$ROOT/vllm-$VLLM

fail() {
    echo "error: $1" >&2
    exit 1
}

digest() { sha256sum | cut -c1-16; }

create_environment() {
    python3.11 -m venv --clear "$VENV"
    pip install --upgrade pip
    pip install "${PINS[0]}" 'setuptools<81' setuptools-scm setuptools-rust wheel cmake ninja \
        regex numpy jinja2
}

fetch_source() {
    VLLM_TARGET_DEVICE=empty VLLM_VERSION_OVERRIDE=$VLLM CARGO_NET_OFFLINE=true \
        pip download --no-deps --no-binary vllm --no-build-isolation "vllm==$VLLM"
    rm -rf "$SOURCE"
    tar xf "vllm-$VLLM.tar.gz"
    cd "$SOURCE"
    # oneDNN would be cloned during the build, and serves only quantised and fused layers.
    sed -i 's/^if (ENABLE_X86_ISA OR (ASIMD_FOUND.*/if (FALSE)/;/dnnl_kernels.cpp/d;s/numa dnnl_ext/numa/' \
        cmake/cpu_extension.cmake
    sed -i '/^  \/\/ Quantization$/,/^#endif/d' csrc/cpu/torch_bindings.cpp
    # The slot mapping that runs without Triton takes arguments that its caller does not pass.
    sed -i '1,40{/block_size: int,/d;/BLOCKS_PER_KV_BLOCK/d;s/^        block_size,/        KV_CACHE_BLOCK_SIZE,/}' \
        vllm/utils/cpu_triton_utils.py
}

compile_kernels() {
    # vLLM needs GCC 12.3 or later, which Debian 12 lacks.
    local compiler=$ROOT/compiler
    micromamba create --yes --prefix "$compiler" --channel conda-forge gxx_linux-64=13 libnuma
    cd "$SOURCE"
    cmake -B "$ROOT/objects" -G Ninja -DCMAKE_BUILD_TYPE=Release -DVLLM_TARGET_DEVICE=cpu \
        -DVLLM_PYTHON_EXECUTABLE="$VENV/bin/python" \
        -DCMAKE_CXX_FLAGS="-I$compiler/include -L$compiler/lib" \
        -DCMAKE_CXX_COMPILER="$compiler/bin/x86_64-conda-linux-gnu-g++"
    cmake --build "$ROOT/objects" --target _C_AVX2 -j "$(nproc)"
    cp "$ROOT/objects/_C_AVX2.abi3.so" "$ROOT/kernels.abi3.so"
    rm -rf "$ROOT/objects"
}

install_vllm() {
    cd "$SOURCE"
    pip install -r requirements/common.txt "${PINS[@]}" av scipy soundfile soxr 'mistral_common[audio]'
    pip uninstall --yes triton
    CARGO_NET_OFFLINE=true VLLM_TARGET_DEVICE=empty VLLM_VERSION_OVERRIDE=$VLLM+cpu \
        pip install --no-deps --no-build-isolation --force-reinstall .
    # vLLM picks a file by the processor's features; the AVX2 kernels run on all of them.
    for name in _C _C_AVX512 _C_AVX2; do
        cp "$ROOT/kernels.abi3.so" "$PACKAGES/vllm/$name.abi3.so"
    done
    # These wheels link to CUDA. Their Python parts are all that is used.
    sed -i '/^    _\(meta\|autograd\)_registrations,$/d' "$PACKAGES/torchvision/__init__.py"
    rm -f "$PACKAGES"/torchaudio/lib/*.so
}

install_dubjudge() {
    # This install gives the metadata; PYTHONPATH decides which checkout is imported.
    # vLLM's requirements are resolved again with ours, so a clash between them fails here.
    pip install -r "$SOURCE/requirements/common.txt" "${PINS[@]}" pytest \
        --editable "$CHECKOUT[transformers]"
    pip uninstall --yes triton
}

# stage FUNCTION [TEXT]: TEXT is whatever else the result depends on.
stage() {
    KEY=$({ echo "$KEY ${2:-}"; declare -f "$1"; } | digest)
    [[ $(cat "$ROOT/$1.done" 2>/dev/null) == "$KEY" ]] && return
    echo "vLLM for tests: $1 (log: $ROOT/$1.log)" >&2
    rm -f "$ROOT/$1.done"
    # Not in an `if`, which would switch `set -e` off inside the stage.
    set +e
    (set -e; cd "$ROOT"; "$1") >"$ROOT/$1.log" 2>&1
    local status=$?
    set -e
    if ((status != 0)); then
        tail -n 30 "$ROOT/$1.log" >&2
        fail "$1 failed. Run this again to resume from it."
    fi
    echo "$KEY" >"$ROOT/$1.done"
}

main() {
    [[ $(uname -sm) == "Linux x86_64" ]] && grep -qw avx2 /proc/cpuinfo ||
        fail "this build of vLLM needs Linux on an x86-64 processor with AVX2."
    if [[ ! -f $ROOT/compile_kernels.done ]]; then
        python3.11 -c '' 2>/dev/null || fail "building vLLM needs python3.11 on PATH."
        command -v micromamba >/dev/null ||
            fail "building vLLM needs micromamba on PATH, to install GCC 13 from conda-forge."
    fi
    mkdir -p "$ROOT"
    exec 9>"$ROOT/lock"
    flock 9
    export PATH=$VENV/bin:$PATH
    KEY=
    stage create_environment
    stage fetch_source
    stage compile_kernels
    stage install_vllm
    stage install_dubjudge "$(sed -n '/^dependencies = /,/^\[project.scripts/p' "$CHECKOUT/pyproject.toml")"
    echo "$VENV"
}

main; exit
