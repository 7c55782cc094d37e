# Shared by the scripts in this folder: source it first.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

root=$PWD
build=$root/build
library=$build/library
export R_LIBS=$library${R_LIBS:+:$R_LIBS}
cores=$(nproc)
export MAKEFLAGS=${MAKEFLAGS:--j$cores}

step() { printf '\n== %s\n' "$*"; }

fail() {
  echo "$*" >&2
  exit 1
}

# Installs those of the Debian packages that are missing.
require_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so install the likes of these yourself: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  step "Installing ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs what the package needs, and any further Debian packages.
require_r() {
  require_packages r-base-dev lib{jpeg,png}-dev zlib1g-dev \
    r-cran-{cli,generics,jsonlite,magrittr,r6,rcpp,rlang} "$@"
  Rscript -e 'quit(status = getRversion() < "4.2")' ||
    fail "minnow needs R 4.2 or later, as in Debian 12 and Ubuntu 24.04."
}

# Builds in the checkout, so that a second run compiles only what has changed.
install_minnow() {
  step "Installing minnow into build/library"
  mkdir -p "$library"
  quietly R CMD INSTALL --library="$library" .
}

# Into build/peers (several GB), unless PEER_PYTHON names a Python that has them.
require_peers() {
  [[ -z ${PEER_PYTHON:-} ]] || return 0
  require_packages python3-venv
  export PEER_PYTHON=$build/peers/bin/python
  step "Installing the peers into build/peers"
  [[ -x $PEER_PYTHON ]] || python3 -m venv "$build/peers"
  # That release of Keras loses a mask after each recurrent layer.
  "$PEER_PYTHON" -m pip install --quiet catboost jax 'keras!=3.16.0' optuna pandas pillow \
    scikit-learn scipy tensorflow-cpu timm torch transformers xgboost-cpu
}

# shellcheck disable=SC2034 # The scripts use it.
engine_packages=(cmake libgmock-dev libgtest-dev)

# The simulator needs the toolkit's headers.
has_nvcc() { sh src/engine/cuda/toolkit.sh find >/dev/null; }

# configure_engine NAME [CMAKE OPTION]...
configure_engine() { quietly cmake -S "$root/tests/engine" -B "$build/engine-$1" "${@:2}"; }

# on_simulator NAME COMMAND...: with the simulator of that build. R puts the system's libraries ahead
# of LD_LIBRARY_PATH, where a real driver would win.
on_simulator() {
  CUDA_SIM_STATE=${CUDA_SIM_STATE:-$build/cuda-sim-state} \
    R_LD_LIBRARY_PATH=$build/engine-$1/cuda-sim/lib:$(R RHOME)/lib "${@:2}"
}

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || fail "$output"
}
