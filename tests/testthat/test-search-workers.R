skip_if_not_installed("future")

local_plan <- function(kind, frame = parent.frame()) {
  withr::local_options(parallelly.fork.enable = TRUE, .local_envir = frame)
  # Nothing else closes the connection to a worker that has been killed.
  open <- getAllConnections()
  withr::defer(for (i in setdiff(getAllConnections(), open)) close(getConnection(i)), frame)
  workers <- 2
  if (kind == "cluster") {
    workers <- parallel::makeCluster(2)
    withr::defer(try(parallel::stopCluster(workers), silent = TRUE), frame)
  }
  former <- future::plan(kind, workers = workers)
  withr::defer(future::plan(former), frame)
}

# A process that has used a GPU can't fork workers for it. tests/simulated covers those.
can_fork <- test_device == "CPU:0" && .Platform$OS.type == "unix"
for (kind in c("multisession", "cluster", if (can_fork) "multicore")) {
  test_that(paste("a search gives the same results on", kind, "workers"), {
    wanted <- small_search(keep = "predictions")
    local_plan(kind)
    search <- small_search(keep = "predictions")
    expect_same_search(search, wanted)
    expect_identical(search$predictions, wanted$predictions)
  })

  test_that(paste(kind, "workers get the user's variables, and divide threads and memory"), {
    local_settings()
    set_session(session_config(threads = 6, memory_limit = "64MB"))
    local_plan(kind)
    assign("minnow_test_units", 1, globalenv())
    withr::defer(rm("minnow_test_units", envir = globalenv()))
    build <- rlang::set_env(env = globalenv(), function() {
      name <- paste(Sys.getpid(), get_threads(), format(get_memory_limit("CPU")))
      model <- keras_model_sequential(name = name)
      compile(layer_dense(model, minnow_test_units), "sgd", "mse") # nolint: object_usage_linter.
    })
    models <- cross_validate(build, many_x, many_y, 4, keep = "models")$models
    names <- vapply(models, function(model) model$name, "")
    expect_match(names, "^[0-9]+ 3 32 MiB$")
    expect_gt(length(unique(names)), 1)
    expect_false(any(startsWith(names, paste0(Sys.getpid(), " "))))
    expect_identical(get_threads(), 6L)
  })

  test_that(paste("a killed", kind, "worker costs only its own trials"), {
    session <- Sys.getpid()
    build <- function(units) {
      if (units == 2 && Sys.getpid() != session) tools::pskill(Sys.getpid(), tools::SIGKILL)
      compile(layer_dense(layer_dense(keras_model_sequential(), units), 1), "sgd", "mse")
    }
    search <- function() small_search(build = build, grid = list(units = 1:8), folds = 2)
    wanted <- search()
    local_plan(kind)
    said <- capture_warnings(hurt <- search())
    expect_match(said, "2 of 16 trials failed", all = FALSE)
    expect_match(hurt$results$error[3:4], "The worker failed")
    expect_identical(hurt$results[-(3:4), ], wanted$results[-(3:4), ])
    expect_s3_class(hurt$best_model, "minnow_model")
  })

  test_that(paste("the first", kind, "worker can be lost too, and later searches run"), {
    session <- Sys.getpid()
    build <- function(units) {
      if (units == 1 && Sys.getpid() != session) tools::pskill(Sys.getpid(), tools::SIGKILL)
      compile(layer_dense(layer_dense(keras_model_sequential(), units), 1), "sgd", "mse")
    }
    local_plan(kind)
    plan <- future::plan()
    suppressWarnings({
      hurt <- small_search(build = build, grid = list(units = 1:8), folds = 2)
      later <- small_search()
    })
    expect_identical(which(!is.na(hurt$results$error)), 1:2)
    expect_s3_class(hurt$best_model, "minnow_model")
    expect_true(all(is.na(later$results$error)))
    expect_identical(future::plan(), plan)
  })
}

test_that("workers get the options that the user's code reads", {
  withr::local_options(minnow.test.name = "chosen", contrasts = c("contr.sum", "contr.poly"))
  local_plan("multisession")
  build <- function() {
    name <- paste(getOption("minnow.test.name", "default"), colnames(contrasts(gl(2, 1))))
    compile(layer_dense(keras_model_sequential(name = name), 1), "sgd", "mse")
  }
  model <- cross_validate(build, many_x, many_y, 2, keep = "models")$models[[1]]
  expect_identical(model$name, build()$name)
})

test_that("a name that two attached packages share means on workers what it does here", {
  attach(list(nchar = function(x) 7), name = "package:tools", warn.conflicts = FALSE)
  withr::defer(detach("package:tools"))
  build <- eval(envir = globalenv(), quote(function() {
    keras_model_sequential() |>
      layer_dense(nchar("ab")) |>
      layer_dense(1) |>
      compile("sgd", "mse")
  }))
  local_plan("multisession")
  found <- cross_validate(build, many_x, many_y, 2, keep = "models")
  expect_equal(ncol(get_weights(found$models[[1]])[[1]]), 7)
})

# With the file `hold` in the checkpoint, it hangs two trials into the second rung.
held_search <- function(folder, x, y) {
  build <- function(units, rate) {
    if (file.exists(file.path(folder, "hold"))) {
      stored <- sum(lengths(lapply(dir(folder, "^trials.*rds$", full.names = TRUE), readRDS)))
      if (stored >= 18) file.create(file.path(folder, "held"))
      Sys.sleep(c(0, 0.06, 600)[findInterval(stored, c(0, 16, 18))])
    }
    keras_model_sequential() |>
      layer_dense(units, activation = "tanh") |>
      layer_dense(1) |>
      compile(optimizer_adam(rate), "mse")
  }
  random_search(
    build, list(units = range_integer(2, 8), rate = range_real(0.001, 0.1, log = TRUE)), x, y, 8, 2,
    epochs = 16, halving = halving(2), checkpoint = folder,
    callbacks = callback_early_stopping(patience = 16, restore_best_weights = TRUE)
  )
}

for (workers in 1:2) {
  test_that(paste("halving that is killed within a rung resumes alike, in processes:", workers), {
    search <- rlang::set_env(held_search, globalenv())
    folder <- withr::local_tempdir()
    file.create(file.path(folder, "hold"))
    process <- in_new_process(function(search, workers, ...) {
      utils::assignInNamespace("flush_seconds", 0, "minnow")
      if (workers > 1) future::plan("multisession", workers = workers)
      set.seed(1)
      search(...)
    }, search, workers, folder, many_x, many_y, background = TRUE)
    withr::defer(process$kill_tree())
    wait_for(function() file.exists(file.path(folder, "held")), process)
    process$kill_tree()
    unlink(file.path(folder, "hold"))
    expect_gt(length(dir(folder, "rung-2")), 0)
    set.seed(1)
    wanted <- search(withr::local_tempdir(), many_x, many_y)
    if (workers > 1) local_plan("multisession")
    resumed <- search(folder, many_x, many_y)
    expect_same_search(resumed, wanted)
    expect_identical(resumed$rungs, wanted$rungs)
  })
}

test_that("workers stop at the time limit, and are free again", {
  local_plan("multisession")
  expect_warning(
    search <- grid_search(
      build_regressor, list(units = 1:20), many_x, many_y,
      epochs = 1e8, time_limit = 1
    ),
    "No candidate gave a result"
  )
  expect_identical(search$untried$units, 1:20)
  expect_true(all(is.na(small_search(time_limit = 1e4)$results$error)))
})
