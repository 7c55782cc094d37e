# Packs all that a bare GPU host lacks: R, minnow, the engine's tests, and their libraries.
# shellcheck disable=SC2154 # tools/common.sh sets these variables.

# The R tests that need any other package are left out, by name.
travelling=(callr future hdf5r httpuv Matrix mlbench png testthat tibble withr)
most_mib=64

# Builds the kernels as users get them, in PTX.
build_for_kit() {
  unset MINNOW_NVCC MINNOW_CUDA_ARCHS
  install_minnow
  step "Building the engine's tests and the simulator"
  configure_engine release
  quietly cmake --build "$build/engine-release" --target engine_tests simulator
}

require_kit_packages() {
  has_nvcc || fail "The GPU's tests need the headers of the CUDA Toolkit 12 or 13 to build."
  local packages=("${travelling[@],,}")
  require_r "${engine_packages[@]}" googletest lib{blas,lapack}3 xz-utils \
    "${packages[@]/#/r-cran-}" "$@"
}

# wrap FILE COMMAND: a script in R's place for one of its programs.
wrap() {
  printf '#!/bin/sh\n%s "$@"\n' "$2" >"$1"
  chmod +x "$1"
}

# copy_r KIT LIBRARY. R is bound to its folder by its scripts alone.
# shellcheck disable=SC2016 # Those scripts expand the variables.
copy_r() {
  local home=$1/R from folders folder
  from=$(R RHOME)
  mkdir -p "$home"/{library,modules}
  cp -RL "$from"/{bin,etc} "$home"
  cp -L "$from"/modules/{internet,lapack}.so "$home/modules"
  cp -RL "$(Rscript -e 'cat(R.home("share"))')" "$home/share"
  folders=$(R_LIBS=$2 Rscript tools/gpu/packages.R minnow "${travelling[@]}")
  while read -r folder; do
    tar -chC "${folder%/*}" --anchored --no-wildcards-match-slash \
      --exclude='*/'{doc,help,html,include,po,tests,tinytest,'NEWS*','*.h5',libs/cairo.so} \
      "${folder##*/}"
  done <<<"$folders"$'\n'"$2/minnow" | tar -xiC "$home/library"
  strip "$home/library/minnow/libs/minnow.so"

  mv "$home"/bin/{exec/R,Rscript} "$1/programs"
  wrap "$home/bin/exec/R" 'exec "$R_HOME/../launch" R'
  wrap "$home/bin/Rscript" \
    'RHOME=$(cd "$(dirname "$0")/.." && pwd -P); export RHOME; exec "$RHOME/../launch" Rscript'
  sed -i -E -e 's@^R_HOME_DIR=.*@R_HOME_DIR=$(cd "$(dirname "$0")/.." \&\& pwd -P)@' \
    -e 's@^(R_(SHARE|INCLUDE|DOC)_DIR)=.*@\1=$R_HOME/\L\2@' "$home/bin/R"
  sed -i '/^R_LIBS/d' "$home/etc/Renviron"
  : >"$home/etc/ldpaths"
  printf '%s=NULL\n' R_LIBS_{SITE,USER} >>"$home/etc/Renviron"
  rm -f "$home"/etc/*.site
}

# Copies what the kit's code links to. glibc goes apart: it is for a host that has an older one.
copy_libraries() {
  local system=/usr/lib/x86_64-linux-gnu linked
  mkdir -p "$1"/{lib,glibc/{gconv,locale}}
  # The reference BLAS is the smallest.
  linked=$(LD_LIBRARY_PATH=$system/blas:$system/lapack:$(R RHOME)/lib \
    find "$1" '(' -name '*.so' -o -path '*/programs/*' ')' -exec ldd {} +)
  ! grep 'not found' <<<"$linked" || fail "A library that the kit needs is missing."
  awk '$2 == "=>" { print $3 }' <<<"$linked" | sort -u | xargs cp -L -t "$1/lib"
  # NVIDIA's libraries also ask for those that glibc has since merged into libc.
  local name
  for name in ld-linux-x86-64.so.2 lib{c,m}.so.6 lib{dl,resolv}.so.2 libpthread.so.0 \
    lib{mvec,rt,util}.so.1; do
    rm -f "$1/lib/$name"
    cp -L "$system/$name" "$1/glibc"
  done
  cp -R "$system"/gconv/{gconv-modules,gconv-modules.d,{CP1252,ISO8859-1,UTF-16,UTF-32}.so} \
    "$1/glibc/gconv"
  cp -R /usr/lib/locale/C.utf8 "$1/glibc/locale"
  getconf GNU_LIBC_VERSION >"$1/glibc/version"
}

checkout_files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

# pack ARCHIVE LIBRARY: with the minnow of that R library, and the tests of build/engine-release.
pack() {
  step "Packing $1"
  [[ $(uname -m) == x86_64 ]] || fail "The kit is for x86-64, and must be packed there."
  local kit=$1.parts mib
  rm -rf "$1" "$kit"
  mkdir -p "$kit/programs"
  cp tools/gpu/launch "$kit"
  strip -o "$kit/programs/engine_tests" "$build/engine-release/engine_tests"
  tar -cC /usr/src --exclude=test googletest | tar -xC "$kit"
  copy_r "$kit" "$2"
  copy_libraries "$kit"
  checkout_files R src tests/engine | xargs -0 sha256sum >"$kit/sources"
  tar -cC "$kit" . | xz --x86 --lzma2=preset=4,dict=16MiB --threads="$cores" >"$1"
  rm -rf "$kit"

  mib=$(checkout_files | tar -c --null -T - -C "${1%/*}" "${1##*/}" | wc -c |
    awk '{ printf "%.1f", $1 / 2^20 }')
  echo "The kit and the checkout come to $mib MiB."
  if ((${mib%.*} >= most_mib)); then
    rm "$1"
    fail "That is over $most_mib MiB: take a package out of the list in tools/gpu/pack.sh."
  fi
}
