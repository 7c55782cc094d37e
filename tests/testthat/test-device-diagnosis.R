test_that("gpu_sitrep() starts from the build, and require_gpu() gives its reason", {
  local_settings()
  report <- gpu_sitrep()
  has_kernels <- nzchar(engine_cuda_state()$toolkit)
  expect_identical(report$ok[1], has_kernels)
  expect_output(print(report), if (has_kernels) "ok +build +CUDA 1" else "BROKEN build.*NVCC")
  outcome <- tryCatch(require_gpu("GPU:0"), minnow_device_error = \(error) error$lines[1])
  links <- report[report$link %in% c("build", "driver", "cards", "GPU:0"), ]
  expect_identical(outcome, if (all(links$ok)) TRUE else links$detail[!links$ok])
})

test_that("gpu_status() has a row for each GPU", {
  expect_identical(gpu_status()$name, as.data.frame(list_physical_devices("GPU"))$name)
  expect_output(watch_gpus(times = 1), "GPU")
  expect_input_error(watch_gpus(0), "`interval` must be")
})

test_that("gpu_sitrep() names each bad variable, and leaves them as they were", {
  local_settings()
  bad <- c(
    MINNOW_MEMORY_LIMIT = "plenty", MINNOW_VISIBLE_DEVICES = "tpu", MINNOW_DEVICE = "abacus",
    MINNOW_THREADS = "0", MINNOW_CUBLAS = "maybe", MINNOW_SIMD = "mmx"
  )
  withr::local_envvar(bad)
  report <- gpu_sitrep()
  rows <- report[report$link == "settings", ]
  expect_identical(sub("^`(\\w+)` .*", "\\1", rows$detail), names(bad))
  expect_match(rows$remedy, "or unset it")
  expect_identical(Sys.getenv(names(bad)), bad)
})

test_that("gpu_sitrep() says when the CPU has been chosen", {
  local_settings()
  use_device("CPU")
  expect_output(print(gpu_sitrep()), "BROKEN settings +`use_device\\(\\)` has chosen the CPU")
})
