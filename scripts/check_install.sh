#!/usr/bin/env bash
# Installs fleetwarp in both ways that it ships, from the last commit: with `cargo install --git`,
# and from the packaged crates. Each binary must run the README's first example from an empty
# folder, with its sources gone, and complete a command in each shell that is installed.
#
# Usage: scripts/check_install.sh [--debug TARGET_DIR]
#   --debug builds without optimisation in TARGET_DIR, and cuts the example to 2,000 requests.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset BLIS_CATALOG

build=(--target-dir "$work/target")
shorten=()
if [[ $# == 2 && $1 == --debug ]]; then
    mkdir -p "$2"
    build=(--debug --target-dir "$(cd "$2" && pwd)")
    build+=(--config profile.dev.opt-level=0)
    shorten=(--num-requests 2000)
elif [[ $# != 0 ]]; then
    echo "usage: $0 [--debug TARGET_DIR]" >&2
    exit 2
fi

fail() {
    echo "error: $1" >&2
    exit 1
}

install_from_git() {
    cargo install --quiet --locked --root "$work/git" "${build[@]}" \
        --git "file://$work/clone" fleetwarp
}

# The other crates are patched in, as a registry would supply them.
install_from_packages() {
    (cd "$work/clone" && cargo package --quiet --locked --no-verify --target-dir "$work/packaged")
    mkdir "$work/unpacked"
    for crate in "$work"/packaged/package/*.crate; do
        echo "$(basename "$crate"): $(($(wc -c <"$crate") / 1024)) KiB"
        tar -xzf "$crate" -C "$work/unpacked"
    done
    local main=("$work"/unpacked/fleetwarp-[0-9]*) patches=() folder
    for folder in "$work"/unpacked/fleetwarp-[a-z]*; do
        patches+=(--config "patch.crates-io.$(basename "${folder%-*}").path='$folder'")
    done
    # Changes those entries of the lock file alone, so that every other version stays as packaged.
    cargo update --quiet "${patches[@]}" --manifest-path "${main[0]}/Cargo.toml" --workspace
    cargo install --quiet --locked --root "$work/packages" "${build[@]}" "${patches[@]}" \
        --path "${main[0]}"
}

# Prints the arguments of the README's first command that runs fleetwarp.
first_example() {
    sed -nE '/^```sh/,/^```$/s/^(cargo run --release --|fleetwarp) ([^#]*).*/\2/p' \
        "$work/clone/README.md" | sed -n 1p
}

run_example() {
    (cd "$(mktemp -d "$work/empty.XXXX")" && eval "fleetwarp $example ${shorten[*]}") >"$1"
    [[ -s $1 ]] || fail "the example printed nothing"
}

check_completions() {
    bash -c 'source <(fleetwarp completion bash)
        COMP_WORDS=(fleetwarp run --num-i) COMP_CWORD=2
        _fleetwarp fleetwarp --num-i run && [[ ${COMPREPLY[*]} == --num-instances ]]' ||
        fail "bash does not complete --num-instances"
    if command -v fish >/dev/null; then
        [[ $(fish -c 'fleetwarp completion fish | source; complete -C "fleetwarp run --num-i"') == --num-instances* ]] ||
            fail "fish does not complete --num-instances"
    fi
    if command -v zsh >/dev/null; then
        zsh -fc 'autoload -U compinit && compinit -uD && source <(fleetwarp completion zsh) &&
            [[ $_comps[fleetwarp] == _fleetwarp ]]' || fail "zsh does not load the completions"
    fi
}

git clone --quiet "$repository" "$work/clone"
example=$(first_example)
[[ -n $example ]] || fail "README.md has no example"
install_from_git
install_from_packages
rm -rf "$work/clone" "$work/unpacked"

for way in git packages; do
    PATH="$work/$way/bin:$PATH" run_example "$work/$way.out"
    PATH="$work/$way/bin:$PATH" check_completions
    echo "Installed from $way: ran \`fleetwarp $example\`, and completions work."
done
cmp "$work/git.out" "$work/packages.out" || fail "the two binaries give different results"
