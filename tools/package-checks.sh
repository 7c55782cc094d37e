# Checks of the R package, for tools/check and tools/portability. They write into $work.
# shellcheck disable=SC2034,SC2154 # The scripts use and set these variables.

check_packages=(ccache devscripts pandoc qpdf)
suggested=(
  bit64 callr caret data.table future ggplot2 hdf5r hms httpuv janeaustenr knitr lubridate magick
  mass matrix mlbench png repr rmarkdown rsample stringi survival testthat tibble withr
)

# R CMD build installs the package to run the vignettes, and R CMD check installs it again.
with_shared_objects() { CCACHE_DIR=$work/ccache R_MAKEVARS_USER=$work/Makevars "$@"; }

# A background job ignores SIGINT, which the tests of Ctrl-C send.
with_sigint() { env --default-signal=INT "$@"; }

# $compiler and $flags replace R's own, here and in check_package.
build_package() {
  step "R CMD build"
  # Debugging information names the folder, which differs between the two.
  printf '%s\n' "CXX17 = ccache ${compiler:-$(R CMD config CXX17)}" \
    "CXX17FLAGS = ${flags:-$(R CMD config CXX17FLAGS)} -g0" >"$work/Makevars"
  # R would copy build/ too, and stop at the broken links of a toolkit there.
  rm -rf "$work/source"
  mkdir "$work/source"
  tar -C "$root" --exclude=./build --exclude=./.git -cf - . | tar -C "$work/source" -xf -
  (cd "$work" && quietly with_shared_objects R CMD build source)
}

# check_package NAME: leaves the installed package in $work/NAME/minnow.Rcheck.
check_package() {
  step "R CMD check --as-cran: $1"
  local results=$work/$1/minnow.Rcheck
  mkdir "$work/$1"
  # The checks that are switched off need CRAN, a time server or LaTeX.
  NOT_CRAN=true _R_CHECK_CRAN_INCOMING_REMOTE_=false _R_CHECK_SYSTEM_CLOCK_=false \
    _R_CHECK_TESTS_NLINES_=0 with_shared_objects with_sigint \
    R CMD check --as-cran --no-manual --run-donttest -o "$work/$1" "$work"/*.tar.gz |
    grep -v ' OK$'
  Rscript tools/check-log.R "$results/00check.log"
  count_tests "$results/tests/testthat.Rout"
}

# Everything that the tests suggest is installed, so a skip or a warning is a fault.
count_tests() {
  local counts
  counts=$(grep -F '[ FAIL' "$1" | tail -n 1) || true
  [[ $counts =~ FAIL\ 0\ \|\ WARN\ 0\ \|\ SKIP\ 0\ \|\ PASS\ ([0-9]+) ]] || fail "$(cat "$1")"
  echo "${BASH_REMATCH[1]}" >>"$work/passed"
  echo "${BASH_REMATCH[1]} expectations hold."
}

# run_tests FOLDER LOG [FILTER]
run_tests() {
  NOT_CRAN=true with_sigint Rscript -e "testthat::test_dir('tests/$1', '${3:-.}', perl = TRUE,
    reporter = 'check', package = 'minnow', load_package = 'installed')" >"$2" 2>&1 || true
  count_tests "$2"
}
