test_that("dots may end with a comma, or splice a list", {
  expect_identical(list_dots(1, a = NULL, ), list(1, a = NULL))
  expect_identical(list_dots(!!!list(a = 1), !!2), list(a = 1, 2))
  expect_identical(list_dots(!TRUE), list(FALSE))
  expect_identical(check_dots(!!!list(a = 1), , .known = "a"), list(a = 1))
  expect_input_error(check_dots(a = 1, stop("evaluated"), , .known = "a"), "no name")
  expect_input_error(check_dots(b = stop("evaluated"), , .known = "a"), "`b`")
})

test_that("functions that scripts call take a trailing comma", {
  input <- keras_input(2)
  scaled <- Layer("Scaled", call = function(x) 2 * x, )
  model <- keras_model(input, layer_add(input, scaled(input, name = "a", ), ), name = "b", )
  compile(model, "sgd", "mse", NULL, )
  expect_identical(c(predict(model, diag(2), verbose = 0, )), c(3, 0, 0, 3))
  expect_identical(evaluate(model, diag(2), 3 * diag(2), verbose = 0, )$loss, 0)
})

test_that("no exported function reads its dots with list() or c()", {
  reads_dots <- function(code) {
    if (!is.call(code) || identical(code[[1]], quote(substitute))) {
      return(FALSE)
    }
    is_collected <- deparse(code[[1]])[1] %in% c("list", "c") && "..." %in% as.character(code)
    is_collected || any(vapply(Filter(is.call, as.list(code)), reads_dots, NA))
  }
  exported <- mget(getNamespaceExports("minnow"), asNamespace("minnow"), inherits = TRUE)
  has_dots <- Filter(function(f) is.function(f) && "..." %in% names(formals(f)), exported)
  expect_gt(length(has_dots), 100)
  expect_identical(names(Filter(function(f) reads_dots(body(f)), has_dots)), character())
})
