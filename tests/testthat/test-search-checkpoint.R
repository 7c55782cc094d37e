# Calls the function in the option `minnow.test.hook` with the number of builds so far.
hooked_build <- function() {
  calls <- 0
  function(units, rate) {
    calls <<- calls + 1
    getOption("minnow.test.hook", identity)(calls)
    keras_model_sequential() |>
      layer_dense(units) |>
      layer_dense(1) |>
      compile(optimizer_adam(rate), "mse")
  }
}

test_that("a search that is killed resumes to the same results, without its seed", {
  folder <- withr::local_tempdir()
  grid <- list(units = 1:4, rate = (1:100) / 1000)
  process <- in_new_process(function(build, grid, x, y, folder) {
    options(minnow.test.hook = function(calls) if (calls > 820) Sys.sleep(0.2))
    set.seed(1)
    grid_search(build, grid, x, y, 3, epochs = 1, checkpoint = folder)
  }, hooked_build(), grid, many_x, many_y, folder, background = TRUE)
  wait_for(function() length(dir(folder, "^trials.*rds$")) > 0, process)
  process$kill()
  ended <- sum(lengths(lapply(dir(folder, "^trials.*rds$", full.names = TRUE), readRDS)))
  search <- function(...) grid_search(build, grid, many_x, many_y, 3, epochs = 1, ...)
  build <- hooked_build()
  set.seed(2)
  expect_warning(resumed <- search(checkpoint = folder), "minnow.test.hook")
  # Two more builds check the call, and one trains the best candidate.
  expect_identical(environment(build)$calls, 1200 - ended + 3)
  set.seed(1)
  expect_same_search(resumed, search())
})

test_that("an interrupt returns the trials that have ended, and the checkpoint has them", {
  folder <- withr::local_tempdir()
  withr::local_options(minnow.test.hook = function(calls) if (calls == 9) interrupt_self())
  # A callback that acts on what it has kept makes each trial end before the next is built.
  begun <- 0
  counter <- callback_lambda(on_train_begin = function(logs) {
    begun <<- begun + 1
    begun
  })
  search <- function(...) suppressMessages(small_search(build = build, callbacks = counter, ...))
  build <- hooked_build()
  expect_warning(partial <- search(checkpoint = folder), "interrupted after 6 of 12 trials")
  expect_identical(is.na(partial$results$error), 1:12 <= 6)
  expect_input_error(predict(partial, many_x), "no best model")
  resumed <- search(checkpoint = folder)
  # Two calls check the arguments, and one is for the best model.
  expect_identical(environment(build)$calls, 9 + 6 + 3)
  expect_same_search(resumed, search())
})

test_that("a checkpoint of another search is refused, and left as it is", {
  folder <- withr::local_tempdir()
  activation <- "relu"
  build <- function(units, rate) {
    compile(layer_dense(keras_model_sequential(), 1, activation), optimizer_sgd(rate), "mse")
  }
  search <- function(...) small_search(..., checkpoint = folder)
  first <- search(build = build)
  files <- tools::md5sum(dir(folder, full.names = TRUE))
  expect_file_error(search(build = build, x = many_x + 1e-9), "in: data")
  expect_file_error(search(build = build, folds = 4), "in: folds")
  expect_file_error(search(build = build, grid = list(units = 1, rate = 1)), "in: grid")
  expect_file_error(search(build = build, batch_size = 8), "in: arguments")
  expect_file_error(search(), "in: build")
  activation <- "tanh"
  expect_file_error(search(build = build), "in: build")
  activation <- "relu"
  expect_same_search(search(build = build), first)
  expect_identical(tools::md5sum(dir(folder, full.names = TRUE)), files)
})

test_that("a search whose checkpoint is complete does not claim to have trained", {
  folder <- withr::local_tempdir()
  small_search(checkpoint = folder)
  expect_output(small_search(checkpoint = folder, verbose = 1), "No model was left to train")
})

test_that("a damaged file of trials is trained again, and a damaged or newer header is refused", {
  folder <- withr::local_tempdir()
  first <- small_search(checkpoint = folder)
  writeLines("spoiled", dir(folder, "^trials", full.names = TRUE)[1])
  expect_warning(again <- small_search(checkpoint = folder), "trained again")
  expect_same_search(again, first)
  header <- file.path(folder, "search.rds")
  expect_identical(readRDS(header)$format, 1)
  saveRDS(list(format = 3), header)
  expect_file_error(small_search(checkpoint = folder), "newer version")
  writeLines("spoiled", header)
  expect_file_error(small_search(checkpoint = folder), "not a search's checkpoint")
})

test_that("a checkpoint whose losses include the penalty goes on that way, and says so", {
  build <- function(l2) {
    model <- layer_dense(keras_model_sequential(), 1, kernel_regularizer = regularizer_l2(l2))
    compile(model, "sgd", "mse", "mse")
  }
  folder <- withr::local_tempdir()
  search <- function() small_search(build = build, grid = list(l2 = 1), checkpoint = folder)
  search()
  header <- file.path(folder, "search.rds")
  saveRDS(replace(readRDS(header), "omits_penalty", NULL), header)
  unlink(dir(folder, "^trials", full.names = TRUE))
  expect_warning(results <- search()$results, "include the regularizers' penalty")
  expect_true(all(results$loss > results$mse))
})

test_that("a checkpoint whose metrics pool two classes says so", {
  search <- function(metric, folder) {
    build <- function() {
      model <- layer_dense(keras_model_sequential(), 2, activation = "softmax")
      compile(model, "sgd", "categorical_crossentropy", list(metric))
    }
    cross_validate(build, iris[51:150, 1:4], droplevels(iris$Species[51:150]), checkpoint = folder)
  }
  resume <- function(metric) {
    folder <- withr::local_tempdir()
    expect_silent(search(metric, folder))
    header <- file.path(folder, "search.rds")
    saveRDS(replace(readRDS(header), "omits_penalty", NULL), header)
    search(metric, folder)
  }
  expect_warning(resume(metric_precision()), "'precision' as an earlier minnow defined it")
  expect_no_warning(resume(metric_precision(class_id = 1)))
})

test_that("a changed option, environment variable or get() is named on resuming", {
  withr::local_options(minnow_test.rate = 0.01)
  withr::local_envvar(MINNOW_TEST_RATE = "1")
  assign("minnow_test_rate", 1, globalenv())
  withr::defer(rm("minnow_test_rate", envir = globalenv()))
  build <- function(units, rate) {
    scale <- as.double(Sys.getenv("MINNOW_TEST_RATE")) * get("minnow_test_rate")
    build_regressor(units, getOption("minnow_test.rate") * scale)
  }
  folder <- withr::local_tempdir()
  resume <- function() small_search(build = build, checkpoint = folder)
  first <- resume()
  expect_same_search(expect_no_warning(resume()), first)
  withr::with_options(
    list(minnow_test.rate = 0.1), expect_warning(resume(), 'of `getOption\\("minnow_test.rate')
  )
  withr::with_envvar(
    c(MINNOW_TEST_RATE = "2"), expect_warning(resume(), 'of `Sys.getenv\\("MINNOW_TEST_RATE')
  )
  assign("minnow_test_rate", 2, globalenv())
  expect_warning(resume(), 'of `get\\("minnow_test_rate')
  expect_no_warning(small_search(build = build, checkpoint = withr::local_tempdir()))
})

test_that("a setting counts even if `build` changes its own copy of it", {
  folder <- withr::local_tempdir()
  given <- list(rate = 0.01)
  build <- function(units, rate) {
    given$rate <- given$rate / units
    build_regressor(units, given$rate)
  }
  first <- small_search(build = build, checkpoint = folder)
  expect_same_search(small_search(build = build, checkpoint = folder), first)
  given$rate <- 0.1
  expect_file_error(small_search(build = build, checkpoint = folder), "differs in: variables")
})
