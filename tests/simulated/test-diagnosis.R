# gpu_sitrep() must stop at `link` with that cause and remedy, and require_gpu() must agree.
expect_diagnosis <- function(link, cause, remedy) {
  seen <- in_session(list(report = gpu_sitrep(), error = problem_of(require_gpu())))
  last <- seen$report[nrow(seen$report), ]
  testthat::expect_identical(seen$report$link[!seen$report$ok], link)
  testthat::expect_match(last$detail, cause)
  testthat::expect_match(last$remedy, remedy)
  squeeze <- function(text) gsub("\\s+", " ", text)
  testthat::expect_match(squeeze(seen$error), last$detail, fixed = TRUE)
}

test_that("every link is sound on a working GPU", {
  local_gpus()
  report <- in_session(gpu_sitrep())
  expect_identical(report$link[report$ok], c("build", "driver", "cards", "GPU:0"))
  expect_match(report$detail[2], file.path(simulator_folder(), "libcuda.so.1"), fixed = TRUE)
  expect_match(report$detail[4], "Matmuls run on cuBLAS, from .*libcublas.so.13")
})

test_that("a missing driver is named, and so is a container that may be the cause", {
  local_gpus()
  local_missing("libcuda.so.1")
  expect_diagnosis("driver", "No NVIDIA driver", "Install the driver")
  withr::local_envvar(container = "docker")
  expect_diagnosis("driver", "No NVIDIA driver", "--gpus all")
  expect_identical(in_session(with_messages(train_large())$said), character())
})

test_that("a container with the driver but no GPU is named", {
  local_gpus(CUDA_SIM_FAIL = "100:cuInit", container = "docker")
  expect_diagnosis("cards", "sees no GPU", "--gpus all")
})

test_that("the toolkit's stub is named", {
  local_gpus(CUDA_SIM_FAIL = "34:cuDriverGetVersion")
  expect_diagnosis("driver", "Toolkit's stub", "`stubs` folder off LD_LIBRARY_PATH")
})

test_that("a driver that is too old, or half updated, is named", {
  local_gpus(CUDA_SIM_DRIVER = "11080")
  expect_diagnosis("driver", "supports CUDA 11.8 and is version 450.36.*needs CUDA 1", "version 5")
  local_gpus(CUDA_SIM_DRIVER = NA, CUDA_SIM_FAIL = "803:cuInit")
  expect_diagnosis("driver", "does not match its kernel module", "restart")
})

test_that("a GPU that has no kernel is named", {
  local_gpus("2048:35")
  expect_diagnosis("GPU:0", "no kernel for this GPU.*below 5.0", "2014 or later")
})

test_that("a driver that is there but can't be loaded is named, even under 'auto'", {
  local_gpus()
  local_missing("libcuda.so.1")
  writeLines("not a library", file.path(Sys.getenv("CUDA_HOME"), "libcuda.so.1"))
  expect_diagnosis("driver", "can't be loaded: /.*libcuda.so.1: ", "Install the driver again")
  expect_match(in_session(with_messages(train_tiny())$said), "CPU. The NVIDIA driver is there")
})

test_that("the matmul in use is named, with the reason if it is not cuBLAS", {
  matmul <- function() {
    report <- in_session(gpu_sitrep())
    expect_true(all(report$ok))
    report$detail[4]
  }
  local_gpus(MINNOW_CUBLAS = "false")
  expect_match(matmul(), "minnow's own kernel, since MINNOW_CUBLAS is false")
  local_gpus(MINNOW_CUBLAS = NA, CUDA_SIM_FAIL = "1:cublasCreate")
  expect_match(matmul(), "own kernel, since .*libcublas.so.13 does not start")
  local_gpus(CUDA_SIM_FAIL = "8:cublasSgemm")
  expect_match(matmul(), "own kernel, since .* does not start: cublasSgemm_v2 gave the status")
  local_gpus(CUDA_SIM_FAIL = NA)
  local_no_cublas()
  expect_match(matmul(), "minnow's own kernel")
})

test_that("a cuBLAS that lacks memory is done without, and the user is told", {
  local_gpus("106:61")
  seen <- in_session(with_messages(dim(predict(tiny_model(), features[1:2, ], device = "GPU"))))
  expect_identical(seen$value, 2:1)
  expect_match(seen$said, "short of memory, so matmuls run on minnow's own kernel")
})

test_that("a driver that can't compile the kernels is named", {
  local_gpus(CUDA_SIM_FAIL = "222:cuModuleLoadData")
  is_ptx <- !nzchar(minnow:::engine_cuda_state()$architectures)
  expect_diagnosis("GPU:0", if (is_ptx) "could not compile" else "no kernel", "again")
})

test_that("a stale CUDA_HOME does not hide the cuBLAS of another toolkit", {
  local_gpus()
  local_no_cublas()
  toolkit <- withr::local_tempdir()
  file.symlink(simulator_folder(), file.path(toolkit, "lib64"))
  withr::local_envvar(CUDA_PATH = toolkit)
  expect_match(in_session(gpu_sitrep())$detail[4], paste0("cuBLAS, from ", toolkit), fixed = TRUE)
})

test_that("a slow compilation is announced once, whichever process meets it", {
  local_gpus(CUDA_SIM_JIT = "2.5")
  diagnosing <- in_session(with_messages(all(gpu_sitrep()$ok)), background = TRUE)
  training <- in_session(with_messages({
    train_tiny(device = "GPU")
    clear_session()
    device_of(train_tiny(device = "GPU")) == "GPU:0"
  }))
  for (seen in list(training, result_of(diagnosing))) {
    expect_true(seen$value)
    expect_length(seen$said, 1)
    expect_match(seen$said, "driver is compiling")
  }
})

test_that("a setting that keeps work off the GPU is named, and its remedy works", {
  local_gpus()
  seen <- in_session(lapply(c("CPU", "GPU:3"), function(device) {
    Sys.setenv(MINNOW_DEVICE = device)
    use_device(NULL)
    before <- gpu_sitrep()
    use_device("auto")
    list(before = before[!before$ok, ], after = all(gpu_sitrep()$ok))
  }))
  expect_match(seen[[1]]$before$detail, "MINNOW_DEVICE has chosen the CPU")
  expect_match(seen[[2]]$before$detail, "GPU:3, and there is no such device")
  expect_true(seen[[1]]$after && seen[[2]]$after)
})

test_that("the child process that lists GPUs takes paths with spaces and accents", {
  folder <- file.path(withr::local_tempdir(), "Jos\u00e9's files")
  dir.create(folder)
  file.copy(find.package("minnow"), folder, recursive = TRUE)
  local_gpus(TMPDIR = folder)
  withr::local_libpaths(folder, "prefix")
  seen <- in_session(list(all(gpu_sitrep()$ok), c(tempdir(), find.package("minnow"))))
  expect_true(seen[[1]])
  expect_match(seen[[2]], "s files")
})

test_that("GPUs that CUDA_VISIBLE_DEVICES hides are named", {
  local_gpus(CUDA_VISIBLE_DEVICES = "-1")
  expect_diagnosis("cards", "CUDA_VISIBLE_DEVICES is \"-1\"", "Unset it")
  expect_match(in_session(with_messages(train_large())$said), "CPU. CUDA_VISIBLE_DEVICES is")
})

test_that("a failure that has passed is not remembered, and hidden GPUs are named", {
  local_gpus(CUDA_SIM_FAIL = "802:cuInit")
  seen <- in_session({
    before <- prefer_gpu()
    Sys.unsetenv("CUDA_SIM_FAIL")
    after <- prefer_gpu()
    set_session(session_config(visible_devices = "CPU"))
    list(c(before, after), with_messages(train_large())$said)
  })
  expect_identical(seen[[1]], c(FALSE, TRUE))
  expect_match(seen[[2]], "Every GPU is hidden")
})

test_that("a fault that surfaces in cuBLAS is named as the GPU's", {
  local_gpus(CUDA_SIM_FAIL = "700:cublasSgemm")
  seen <- in_session(problem_of(predict(tiny_model(), features, device = "GPU")))
  expect_match(seen, "The GPU has failed")
})
