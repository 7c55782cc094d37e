# Checks of the R package, for tools/check and tools/portability. They write into $work.
# shellcheck disable=SC2034,SC2154 # The scripts use and set these variables.

check_packages=(devscripts pandoc qpdf)
suggested=(
  callr caret data.table future ggplot2 hdf5r httpuv janeaustenr knitr magick mass matrix mlbench png
  repr rmarkdown rsample testthat tibble withr
)

build_package() {
  step "R CMD build"
  # It installs the package only to run the vignettes, which need neither kernels nor speed.
  echo 'CXX17FLAGS = -O0' >"$work/Makevars"
  (cd "$work" && MINNOW_NVCC=none R_MAKEVARS_USER=$work/Makevars quietly R CMD build "$root")
}

# check_package NAME: leaves the installed package in $work/NAME/minnow.Rcheck.
check_package() {
  step "R CMD check --as-cran: $1"
  local results=$work/$1/minnow.Rcheck
  mkdir "$work/$1"
  # The checks that are switched off need CRAN, a time server or LaTeX.
  NOT_CRAN=true _R_CHECK_CRAN_INCOMING_REMOTE_=false _R_CHECK_SYSTEM_CLOCK_=false \
    _R_CHECK_TESTS_NLINES_=0 R CMD check --as-cran --no-manual -o "$work/$1" "$work"/*.tar.gz |
    grep -v ' OK$'
  ! grep -E '^Status:.*(ERROR|WARNING)' "$results/00check.log" || exit 1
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
  NOT_CRAN=true Rscript -e "testthat::test_dir('tests/$1', '${3:-.}', reporter = 'check',
    package = 'minnow', load_package = 'installed')" >"$2" 2>&1 || true
  count_tests "$2"
}
