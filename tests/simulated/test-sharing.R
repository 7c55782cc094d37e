test_that("eight sessions train on one GPU at once, and keep only their contexts", {
  local_gpus()
  folder <- withr::local_tempdir()
  sessions <- lapply(1:8, function(i) {
    in_session(
      {
        inside <- NULL
        overlap <- callback_lambda(on_epoch_begin = function(epoch, logs) {
          meet(folder, 8)
          inside <<- c(get_memory_info("GPU"), sessions = nrow(gpu_status()$processes[[1]]))
          dir.create(file.path(folder, "seen"), showWarnings = FALSE)
          meet(file.path(folder, "seen"), 8)
        })
        model <- train_tiny(device = "GPU:0", callbacks = overlap)
        c(inside, device = device_of(model), between = own_bytes())
      },
      folder = folder, background = TRUE
    )
  })
  for (seen in lapply(sessions, result_of)) {
    expect_identical(seen[c("device", "sessions")], list(device = "GPU:0", sessions = 8L))
    expect_true(seen$reserved > 0 && seen$reserved < 16 * 2^20)
    expect_identical(c(seen$between, as.double(seen$context)), rep(context_bytes, 2))
  }
})

test_that("without growth, a session reserves its fraction or what is free, and keeps it", {
  local_gpus()
  held <- in_session({
    set_session(session_config(allow_growth = FALSE, memory_fraction = 0.4, device = "GPU"))
    held <- list(before = own_bytes())
    train_tiny()
    held$fraction <- own_bytes()
    set_memory_limit("GPU")
    train_tiny()
    held$unlimited <- own_bytes()
    set_memory_growth("GPU")
    c(held, growing = own_bytes())
  })
  expect_identical(held$before, 0)
  expect_equal(held$fraction - context_bytes, 0.4 * 2^32, tolerance = 1e-6)
  # A reservation is whole blocks of 256 bytes.
  expect_identical(held$unlimited, 2^32 - 512 * 2^20 - 256 + step_bytes)
  expect_identical(held$growing, context_bytes)
})

test_that("TF_FORCE_GPU_ALLOW_GROWTH counts only where nothing of ours is set", {
  local_gpus(TF_FORCE_GPU_ALLOW_GROWTH = "false")
  expect_false(in_session(get_memory_growth("GPU")))
  withr::local_envvar(MINNOW_ALLOW_GROWTH = "true")
  expect_true(in_session(get_memory_growth("GPU")))
})

test_that("clear_session() leaves the driver with nothing, and models still predict", {
  local_gpus("4096:86,4096:86")
  seen <- in_session({
    set_memory_growth("GPU:1", FALSE)
    model <- train_tiny(train_tiny(device = "GPU:0"), device = "GPU:1")
    before <- predict(model, features, device = "GPU:0")
    held <- gpu_status()$memory_used
    clear_session()
    list(
      held = held, left = gpu_status()$memory_used,
      same = identical(predict(model, features, device = "GPU:0"), before)
    )
  })
  expect_true(all(seen$held > 0))
  expect_identical(as.double(seen$left), c(0, 0))
  expect_true(seen$same)
})

test_that("a thousand rounds without gc() leave memory flat", {
  local_gpus()
  for (device in c("GPU", "CPU")) {
    seen <- in_session(
      {
        reserved <- replicate(1000, {
          train_tiny(device = device, batch_size = 24)
          as.double(get_memory_info(device)$reserved)
        })
        list(reserved = reserved, held = own_bytes())
      },
      device = device
    )
    expect_length(unique(seen$reserved), 1)
    expect_identical(seen$held, if (device == "GPU") context_bytes else 0)
  }
})

test_that("the out-of-memory error names the neighbour, and a batch size that then works", {
  local_gpus("256:86")
  neighbour <- local_neighbour({
    set_session(session_config(allow_growth = FALSE, memory_limit = "44MB"))
    train_tiny(device = "GPU")
  })
  seen <- in_session({
    model <- keras_model_sequential(4) |>
      layer_dense(500) |>
      layer_batch_normalization() |>
      layer_dense(1) |>
      compile("adam", "mse")
    x <- matrix(sin(1:4000), 1000)
    error <- tryCatch(fit(model, x, x[, 1], batch_size = 1000, device = "GPU"), error = identity)
    fit(model, x, x[, 1], batch_size = error$batch_size_that_fits, device = "GPU")
    error
  })
  expect_s3_class(seen, "minnow_oom_error")
  holder <- sprintf("144 MiB (pid %d)", neighbour$get_pid())
  expect_match(conditionMessage(seen), holder, fixed = TRUE)
})

test_that("on the CPU, a 1 GiB matrix costs at most one float32 copy", {
  growth <- in_session({
    peak <- function() {
      1024 * as.double(gsub("\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE)))
    }
    model <- keras_model_sequential(1024) |>
      layer_dense(1) |>
      compile("sgd", "mse")
    x <- matrix(0.01, 2^17, 1024)
    before <- peak()
    fit(model, x, numeric(2^17), batch_size = 256, validation_split = 0.25, device = "CPU")
    peak() - before
  })
  expect_lt(growth, 1.05 * 2^29)
})

test_that("without growth, cuBLAS still finds room on a GPU that is nearly full", {
  local_gpus("128:86")
  seen <- in_session({
    set_session(session_config(allow_growth = FALSE, device = "GPU"))
    dim(predict(train_tiny(), features))
  })
  expect_identical(seen, c(24L, 1L))
})

test_that("a reservation that is refused is not blamed on the batch", {
  local_gpus("1024:86")
  error <- in_session({
    set_session(session_config(allow_growth = FALSE, memory_fraction = 0.95, device = "GPU"))
    tryCatch(train_tiny(), error = identity)
  })
  expect_identical(error$batch_size_that_fits, 0)
  expect_match(conditionMessage(error), "The batch is not the cause")
})

test_that("a setting for \"GPU\" binds every GPU", {
  local_gpus("2048:86,4096:86")
  limits <- in_session({
    set_memory_limit("GPU", "64MB")
    set_visible_devices("GPU")
    vapply(list_visible_devices("GPU"), get_memory_limit, 0)
  })
  expect_identical(limits, rep(64 * 2^20, 2))
})

test_that("a driver that would spill into the computer's memory gets a batch in parts instead", {
  local_gpus("428:61:overcommits")
  local_neighbour({
    set_session(session_config(allow_growth = FALSE, memory_limit = "200MB"))
    train_tiny(device = "GPU")
  })
  seen <- in_session(with_messages({
    model <- keras_model_sequential(1) |>
      layer_dense(2000, activation = "relu") |>
      layer_dense(1) |>
      compile("sgd", "mse")
    x <- sin(1:2000)
    fit(model, x, x, batch_size = 2000, device = "GPU")$device
  }))
  expect_identical(seen$value, "GPU:0")
  expect_match(seen$said, "does not fit on GPU:0, so it runs in parts")
})

test_that("an integrated GPU is asked for memory, though it says that none is free", {
  local_gpus("4096:87:integrated")
  expect_identical(in_session(device_of(train_tiny(device = "GPU"))), "GPU:0")
})

test_that("cuBLAS gets the workspace that NVIDIA advises, or a share of the limit, as planned", {
  local_gpus("4096:90,4096:61")
  scratch <- in_session({
    planned_and_held <- function(device) {
      local_device(device)
      model <- train_large(function(model, ...) model)
      held <- NULL
      look <- callback_lambda(on_train_end = function(logs) held <<- memory_allocations(device))
      fit(model, features[1:2, ], targets[1:2], callbacks = look)
      tables <- list(memory_plan(model), held)
      vapply(tables, function(table) as.double(table$bytes[table$kind == "scratch"]) / 2^20, 0)
    }
    free <- c(planned_and_held("GPU:0"), planned_and_held("GPU:1"))
    set_memory_limit("GPU:0", "48MB")
    c(free, planned_and_held("GPU:0"))
  })
  expect_identical(scratch, c(32, 32, 4, 4, 3, 3))
})
