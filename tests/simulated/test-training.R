test_that("a run with shuffling and dropout matches the CPU's, and can move in mid-training", {
  local_gpus()
  seen <- in_session({
    on <- function(devices) {
      model <- tiny_model()
      for (device in devices) train_tiny(model, batch_size = 5, epochs = 3, device = device)
      get_weights(model)
    }
    list(
      description = list_physical_devices("GPU")[[1]]$description,
      cpu = on(c("CPU", "CPU", "CPU")),
      gpu = on(c("GPU", "GPU", "GPU")), again = on(c("GPU", "GPU", "GPU")),
      moved = on(c("GPU", "CPU", "GPU"))
    )
  })
  expect_identical(seen$description, "Simulated GPU 8.6")
  expect_equal(seen$gpu, seen$cpu, tolerance = 1e-5)
  expect_equal(seen$moved, seen$cpu, tolerance = 1e-5)
  expect_identical(seen$again, seen$gpu)
})

test_that("a wide layer that is used twice gets the CPU's gradients", {
  local_gpus()
  seen <- in_session(lapply(c(cpu = "CPU", gpu = "GPU"), function(device) {
    set.seed(1)
    input <- keras_input(256)
    shared <- layer_dense(units = 256, activation = "relu")
    model <- keras_model(input, layer_dense(shared(shared(input)), 1))
    compile(model, optimizer_sgd(1), "mse")
    fit(model, matrix(rnorm(8 * 256), 8), rnorm(8), epochs = 1, device = device)
    get_weights(model)
  }))
  expect_equal(seen$gpu, seen$cpu, tolerance = 1e-5)
})

test_that("a GPU newer than the toolkit runs on PTX, with its release's first driver", {
  toolkit <- minnow:::engine_cuda_state()$toolkit
  local_gpus("4096:150", CUDA_SIM_DRIVER = "99000")
  expect_identical(in_session(device_of(train_tiny(device = "GPU"))), "GPU:0")
  local_gpus("4096:86", CUDA_SIM_DRIVER = sub("\\..*", "000", toolkit))
  expect_identical(in_session(device_of(train_tiny(device = "GPU"))), "GPU:0")
})

test_that("a compute 6.1 GPU works with either matmul, unless CUDA 13 has built the kernels", {
  local_gpus("2048:61")
  # cuBLAS 13 is there, but has dropped this GPU.
  matmuls_in_cublas <- function() {
    withr::local_envvar(CUDA_SIM_REPORT = withr::local_tempfile())
    outcome <- in_session(problem_of({
      train_tiny(device = "GPU")
      stopifnot(verify_device("GPU")$ok, is.na(gpu_status()$power))
    }))
    expect_match(outcome, if (suits) "^none$" else "no kernel for this GPU.*ARCHS unset")
    sum(utils::read.table(Sys.getenv("CUDA_SIM_REPORT"))[[3]])
  }
  suits <- startsWith(minnow:::engine_cuda_state()$toolkit, "12")
  expect_identical(matmuls_in_cublas() > 0, suits)
  expect_identical(withr::with_envvar(c(MINNOW_CUBLAS = "false"), matmuls_in_cublas()), 0L)
  local_missing("libcublas.so.12")
  expect_identical(matmuls_in_cublas(), 0L)
})

test_that("TF32 rounds the factors of cuBLAS only once it is asked for", {
  local_gpus("4096:86")
  seen <- in_session({
    multiply <- function() with_device("GPU", device_matmul(matrix(1 + 2^-12), matrix(1)))[[1]]
    before <- multiply()
    set_tf32()
    list(before = before, after = multiply(), verified = all(verify_device("GPU")$ok))
  })
  expect_identical(seen, list(before = 1 + 2^-12, after = 1, verified = TRUE))
})

test_that("MINNOW_CUDA_GRAPHS turns graphs off, and changes no result", {
  local_gpus(CUDA_SIM_PROFILE = withr::local_tempfile())
  outcome <- function(graphs) {
    withr::local_envvar(MINNOW_CUDA_GRAPHS = graphs)
    weights <- in_session({
      set.seed(1)
      model <- keras_model_sequential(c(4, 4, 1)) |>
        layer_random_flip() |>
        layer_conv_2d(2, 3) |>
        layer_flatten() |>
        layer_dropout(0.3) |>
        layer_dense(1)
      compile(model, optimizer_lamb(), "mse")
      x <- array(rnorm(24 * 16), c(24, 4, 4, 1))
      fit(model, x, rnorm(24), batch_size = 4, epochs = 2, verbose = 0, device = "GPU")
      get_weights(model)
    })
    profile <- utils::read.table(Sys.getenv("CUDA_SIM_PROFILE"), header = TRUE)
    list(weights = weights, has_graphs = "minnow_set_step" %in% profile$kernel)
  }
  plain <- outcome("false")
  expect_false(plain$has_graphs)
  expect_identical(outcome(NA), list(weights = plain$weights, has_graphs = TRUE))
})

test_that("the simulator reports each kernel's instructions and traffic", {
  local_gpus(CUDA_SIM_PROFILE = withr::local_tempfile())
  # With one step in an epoch, no tick can add a launch.
  in_session(train_tiny(device = "GPU", batch_size = 24, epochs = 3))
  profile <- utils::read.table(Sys.getenv("CUDA_SIM_PROFILE"), header = TRUE, row.names = "kernel")
  fused <- unlist(profile["minnow_fused", ])
  expect_named(fused, c("launches", "instructions", "fmas", "global_bytes", "shared_bytes"))
  expect_true(fused[["launches"]] == 3 && all(fused > 0))
})
