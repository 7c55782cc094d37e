test_that("evaluate() gives a named list with the loss first, and changes nothing", {
  set.seed(1)
  model <- compile(stateful_model(), "sgd", "mse", "mae")
  x <- noise(45, 4)
  # The model notes the device that it ran on.
  predict(model, x[1, ])
  before <- serialize(model, NULL)
  results <- evaluate(model, x, x[, 1])
  expect_named(results, c("loss", "mae"))
  expect_close(results$loss, mean((predict(model, x) - x[, 1])^2))
  expect_identical(serialize(model, NULL), before)
})

test_that("predictions do not depend on the batch size, and steps limit them", {
  model <- regressor()
  x <- noise(45, 3)
  expect_close(predict(model, x, batch_size = 7), predict(model, x, batch_size = 1000))
  expect_identical(nrow(predict(model, x, batch_size = 10, steps = 2)), 20L)
  expect_input_error(predict(model, newdata = x), "Did you mean `x`")
  expect_input_error(predict(model, x, type = "prob"), "`type` must be one of")
})

test_that("evaluate() is found through tensorflow's own generic", {
  library <- withr::local_tempdir()
  source <- file.path(withr::local_tempdir(), "tensorflow")
  dir.create(file.path(source, "R"), recursive = TRUE)
  writeLines(c("Package: tensorflow", "Version: 0.0.1"), file.path(source, "DESCRIPTION"))
  writeLines("export(evaluate)", file.path(source, "NAMESPACE"))
  writeLines(
    "evaluate <- function(object, ...) UseMethod('evaluate')", file.path(source, "R", "a.R")
  )
  callr::rcmd("INSTALL", c("-l", library, source), fail_on_status = TRUE)
  results <- in_new_process(scalar_model(), library, fun = function(model, library) {
    loadNamespace(basename(list.files(library)), lib.loc = library)$evaluate(model, 1, 2)
  })
  expect_identical(results, list(loss = 4))
})

test_that("evaluate() takes `x` by name, and shares its name with the generics package", {
  model <- scalar_model()
  expect_identical(evaluate(model, x = 1, y = 2)$loss, 4)
  expect_identical(generics::evaluate(model, 1, 2)$loss, 4)
  registerS3method("evaluate", "other", function(x, ...) "theirs", asNamespace("generics"))
  expect_identical(evaluate(structure(1, class = "other")), "theirs")
  expect_error(evaluate(1), "no applicable method")
})
