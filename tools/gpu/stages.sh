# The stages of tools/gpu-check. GPU_CHECK_REHEARSAL makes them small enough for the simulator.
# shellcheck disable=SC2154 # tools/gpu/host.sh sets these variables.

stages=(
  "start: NVML, the JIT cold and cached, verify_device() with each matmul, and the demo"
  "engine: the engine's GPU tests, on the kernels as they ship"
  "testthat: the R tests on the GPU, but for those whose packages do not travel"
  "dense: times fit(), fit_many() and a matmul beside PyTorch and JAX"
  "layers: times convolution, an LSTM and ResNet-18's predict() beside PyTorch"
  "sanitizer: compute-sanitizer's memcheck, racecheck and synccheck"
  "native: builds the kernels with the host's nvcc, and tests those"
)

describe_stages() {
  local entry
  for entry in "${stages[@]}"; do printf '    %-10s%s\n' "${entry%%:*}" "${entry#*:}"; done
}

rehearsing() { [[ -n ${GPU_CHECK_REHEARSAL:-} ]]; }

# Puts the last step's last line into the summary.
keep_figure() { if last_passed; then tail -n 1 "$printed" >>"$figures"; fi; }

stage_start() {
  local probe=("${rscript[@]}" tools/gpu/probe.R) cache cublas device=GPU:0
  # With no help in finding cuBLAS, as a user would see it.
  attempt "gpu_sitrep()" 90 "$kit/R/bin/Rscript" tools/gpu/probe.R sitrep
  attempt "NVML" 40 "${probe[@]}" nvml
  rm -rf "$scratch/cold-cache"
  mkdir "$scratch/cold-cache"
  for cache in cold cached; do
    CUDA_CACHE_PATH=$scratch/cold-cache MINNOW_CUBLAS=false \
      attempt "the JIT, $cache" 90 "${probe[@]}" jit $cache
    keep_figure
  done
  for cublas in true false; do
    MINNOW_CUBLAS=$cublas attempt "verify_device(), MINNOW_CUBLAS=$cublas" 60 "${probe[@]}" verify
  done
  if rehearsing; then device=CPU:0; fi
  for cublas in true false; do
    MINNOW_DEVICE=$device MINNOW_CUBLAS=$cublas expect="trained on $device" attempt \
      "the demo on $device, MINNOW_CUBLAS=$cublas" 60 "${rscript[@]}" inst/examples/letters.R
  done
}

# engine_tests NAME SECONDS FILTER COMMAND...: in one process, so that CUDA starts once.
engine_tests() {
  expect='PASSED +\] [1-9]' attempt "$1" "$2" "${with_cublas[@]}" "${@:4}" --gtest_filter="$3"
}

# In two processes, since a fault in a kernel fails every later test of its own.
all_engine_tests() {
  if rehearsing; then
    engine_tests "the layers' tests" 120 'Layers.*cuda*' "$@"
  else
    engine_tests "the operations' tests" 300 'Operation.*cuda*' "$@"
    engine_tests "the other tests" 300 '*cuda*-Operation.*' "$@"
  fi
}

stage_engine() { all_engine_tests "$kit/launch" engine_tests; }

# In parts, for the same reason.
stage_testthat() {
  local part parts=4 files=. missed
  if rehearsing; then parts=1 files='^(fit-evaluate|graph-jupyter|device-placement)$'; fi
  for ((part = 1; part <= parts; ++part)); do
    MINNOW_DEVICE=GPU:0 NOT_CRAN=true attempt "part $part of $parts" 240 \
      "${rscript[@]}" tools/gpu/testthat.R "$part" "$parts" "$files"
    sed -n 's/^Left out: //p' "$printed" | while read -r missed; do
      record "left out" "$missed"
    done
  done
}

# keep_timing WORKLOAD TRAINER
keep_timing() { if last_passed; then grep '^{"seconds"' "$printed" >"$timings/$1/$2.timing"; fi; }

# time_workload NAME PEER...
time_workload() {
  local folder=$timings/$1 calls=4 cublas peer
  if rehearsing; then calls=2; fi
  for cublas in true false; do
    MINNOW_DEVICE=GPU:0 MINNOW_CUBLAS=$cublas attempt "$1: minnow, MINNOW_CUBLAS=$cublas" 90 \
      "${rscript[@]}" tools/gpu/time-calls.R "$1" "$folder" $calls
    keep_timing "$1" "minnow$([[ $cublas == true ]] || echo -no-cublas)"
  done
  for peer in "${@:2}"; do
    if rehearsing && [[ -z ${PEER_PYTHON:-} ]]; then
      leave_out "$1: $peer" "a rehearsal runs the peers only with PEER_PYTHON"
      continue
    fi
    # Left alone, both round some operands to TF32, and minnow does not.
    NVIDIA_TF32_OVERRIDE=0 JAX_DEFAULT_MATMUL_PRECISION=highest \
      attempt "$1: $peer" 120 "$python" tools/benchmarks/peers.py "$peer" "$folder" $calls
    keep_timing "$1" "$peer"
  done
}

# time_workloads "NAME PEER..."...
time_workloads() {
  local timings=$scratch/timings workload
  rm -rf "$timings"
  # shellcheck disable=SC2086 # Each is a list of words.
  for workload in "$@"; do time_workload $workload; done
  # What was measured is reported even when the time is up.
  deadline=$((SECONDS + 20)) attempt "the comparison" 20 \
    "${rscript[@]}" tools/gpu/compare.R "$timings"
  cat "$printed" >>"$figures"
  rm -rf "$timings"
}

stage_dense() {
  time_workloads "fleet jax-scan" "tiny jax-scan torch" "mlp jax-scan torch" "product torch"
}

stage_layers() { time_workloads "cnn torch" "bilstm torch" "resnet torch"; }

native=$scratch/native

# Another compiler's new warnings must not stop the build, so it has none.
build_native() {
  local -x MINNOW_NVCC=$nvcc MINNOW_CUDA_ARCHS NVCC_APPEND_FLAGS=-lineinfo
  MINNOW_CUDA_ARCHS=$(timeout 20 nvidia-smi --query-gpu=compute_cap --format=csv,noheader) ||
    MINNOW_CUDA_ARCHS=
  attempt "configuring for the host's nvcc" 90 cmake -S tests/engine -B "$native" -G Ninja \
    -DCMAKE_CXX_FLAGS=-w -DMINNOW_SIMULATOR=OFF -DMINNOW_GOOGLETEST="$kit/googletest"
  last_passed || return
  if rehearsing; then
    expect=' embed ' attempt "planning the build" 20 ninja -C "$native" -t commands engine_tests
    leave_out "the build and its tests" "too slow for a rehearsal"
    return 1
  fi
  attempt "building" 360 cmake --build "$native" --target engine_tests
  last_passed
}

stage_native() {
  if build_native; then all_engine_tests "$native/engine_tests"; fi
}

# sanitize "TOOL on WHAT" SECONDS PATTERN...
sanitize() {
  local pattern
  if rehearsing; then
    for pattern in "${@:3}"; do
      expect=cuda attempt "$1: finding $pattern" 20 \
        "$tests" --gtest_list_tests --gtest_filter="$pattern"
    done
    leave_out "$1" "it needs a GPU"
    return
  fi
  # cuBLAS's own kernels are not checked, and some tests have the driver refuse on purpose.
  engine_tests "$1" "$2" "$(IFS=: && echo "${*:3}")" "$sanitizer" --tool "${1%% *}" \
    --error-exitcode 1 --kernel-name kns=minnow_ --report-api-errors no --print-limit 20 "$tests"
}

stage_sanitizer() {
  local tests=$kit/programs/engine_tests sanitizer
  sanitizer=$(command -v compute-sanitizer) ||
    sanitizer=$(dirname "$(realpath "$nvcc")")/compute-sanitizer
  # The sanitizer puts libraries of its own into the program, so that must run on the host's.
  if ! "$tests" --gtest_list_tests >/dev/null; then
    build_native || return 0
    tests=$native/engine_tests
  fi
  local shared_memory=('Runs.Agree*cuda*' 'Fused_cuda.Agrees*' 'Layers.*cuda*')
  sanitize "synccheck on training" 60 "${shared_memory[@]}"
  sanitize "racecheck on training" 120 "${shared_memory[@]}"
  sanitize "memcheck on training" 120 'Runs.*cuda*' 'Fused_cuda.*' 'Fleets.*cuda*' \
    'Batched_cuda.Ends*'
  sanitize "memcheck on the operations" 300 'Operation.*cuda*'
}
