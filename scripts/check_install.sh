#!/usr/bin/env bash
# Installs the last commit as a user would, once from a wheel and once from git, in new environments
# outside the checkout. Each must hold no torch, take at most 700 MB, and run the main commands.
#
# The models that come from packages are fetched anew each time. Those from the Hugging Face hub
# (1.5 GB) are borrowed from the user's cache, if it has them.
set -euo pipefail

LIMIT_MB=700
PYTHON=${PYTHON:-python3}
CHECKOUT=$(cd "$(dirname "$0")/.." && pwd)
REPOSITORY=git+file://$CHECKOUT@$(git -C "$CHECKOUT" rev-parse HEAD)
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT
unset PYTHONPATH DUBJUDGE_URL

fail() {
    echo "error: $1" >&2
    exit 1
}

# step COMMAND...: shows its output only if it fails.
step() {
    echo "  $*" >&2
    "$@" >output.txt 2>&1 || fail "that failed: $(tail -n 30 output.txt)"
}

# needs EXTRA COMMAND...: it must be refused in one line that names the extra.
needs() {
    local extra=$1 status=0
    shift
    echo "  $* (needs $extra)" >&2
    "$@" >output.txt 2>&1 || status=$?
    [[ $status == 2 && $(wc -l <output.txt) -eq 1 ]] && grep -qF "dubjudge[$extra]" output.txt ||
        fail "it gave status $status and: $(tail -n 30 output.txt)"
}

use_empty_cache() {
    local models model
    models=$(python -c 'from dubjudge.models.store import cache_folder; print(cache_folder())')/models
    mkdir -p cache/models
    for model in "$models"/whisper-* "$models"/multilingual-minilm-*; do
        if [[ -d $model ]]; then ln -s "$model" cache/models/; fi
    done
    export DUBJUDGE_CACHE=$PWD/cache
}

write_inputs() {
    cp "$CHECKOUT"/examples/clips/*.flac .
    local line="Prometiste dejarme las llaves. Dime por qué la puerta sigue cerrada."
    printf '1\n00:00:00,000 --> 00:00:04,500\n%s\n' "$line" >cues.srt
    printf 'reference,a,target_language,target_text\nkeys.en.flac,keys.b.es.flac,es,%s\n' "$line" \
        >approved.csv
}

open_review_page() {
    python - <<'EOF'
import json, subprocess, urllib.request

command = ["dubjudge", "review", "run", "--port", "0", "--no-browser"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
    try:
        url = server.stdout.readline().split()[-1].rstrip("/")
        get = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        assert b"<html" in get(url).read()
        assert get(f"{url}/vendor/wavesurfer.js").read()
        assert json.load(get(f"{url}/api/run"))
    finally:
        server.terminate()
EOF
}

run_commands() {
    step dubjudge demo
    step dubjudge check train.en.flac train.a.ja.flac --target-language ja \
        --target-text "最後の電車が出る。荷物は忘れて、駅まで走って！"
    step dubjudge audit keys.en.flac keys.a.es.flac --cues cues.srt --target-language es --out run
    step open_review_page
    step dubjudge export run --format xlsx --out report.xlsx
    step dubjudge export run --format html --out report.html
    step dubjudge rate quality keys.a.es.flac
    step dubjudge faults approved.csv --out faults --per-kind 4 --kinds click,rushed,dragged
    step dubjudge doctor --json
    grep -q '^  "ready": true' output.txt || fail "a model that was used is not ready."

    local check=(dubjudge check keys.en.flac keys.b.es.flac)
    needs gpu "${check[@]}" --device cuda
    needs transformers "${check[@]}" --judge omni
    needs vllm "${check[@]}" --judge omni --engine vllm
    needs ray dubjudge batch approved.csv --out verdicts.jsonl --ray auto
    needs train dubjudge train sft approved.csv --out trained
}

# check NAME REQUIREMENT, in a shell of its own.
check() (
    echo "From $1:" >&2
    mkdir "$WORK/$1"
    cd "$WORK/$1"
    step "$PYTHON" -m venv venv
    export PATH=$PWD/venv/bin:$PATH
    step pip install "$2"
    pip list --format freeze >installed.txt
    if grep -iE '^(torch|nvidia-|triton)' installed.txt; then fail "these were installed."; fi
    size_mb=$(($(du -sk venv | cut -f1) * 1024 / 1000000))
    ((size_mb <= LIMIT_MB)) || fail "the environment takes $size_mb MB, over $LIMIT_MB."
    use_empty_cache
    write_inputs
    run_commands
    echo "From $1: $size_mb MB, no torch, and every command ran."
)

cd "$WORK"
step "$PYTHON" -m pip wheel --no-deps --wheel-dir dist "$REPOSITORY"
check wheel "$WORK"/dist/dubjudge-*.whl
check git "$REPOSITORY"
