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
for (kind in c("multisession", "cluster", if (test_device == "CPU:0") "multicore")) {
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
