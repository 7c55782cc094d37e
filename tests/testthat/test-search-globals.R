set.seed(1)

test_that("a kept model has what its preprocess takes from the workspace and from packages", {
  search <- in_new_process(x = many_x, y = many_y, function(x, y) {
    library(tools)
    evalq(envir = globalenv(), {
      divisor <- 2
      shift <- 1
      power <- 3
      helpers <- list(halve = function(x, n = 1) if (n) helpers$halve(x / divisor, n - 1) else x)
      is_odd <- Negate(function(x) divisor %% 2 == 0)
      form <- terms(~ I(X1^power) + X2)
      predict.shifter <- function(object, x, ...) x + get("shift") # nolint: object_name_linter.
      preprocess <- function(x, y) {
        shifter <- structure(list(), class = "shifter")
        inner <- function(x) helpers$halve(x) * nchar(file_ext("a.b")) + is_odd(x)
        function(x) predict(shifter, inner(model.matrix(form, data.frame(x))))
      }
    })
    build <- function(units) compile(layer_dense(keras_model_sequential(), units), "sgd", "mse")
    preprocess <- globalenv()$preprocess
    search <- grid_search(build, list(units = 1), x, y, 2, preprocess = preprocess, keep = "models")
    stopifnot(identical(environment(globalenv()$form), globalenv()))
    search
  })
  for (model in c(search$best_model, search$models)) {
    weights <- get_weights(model)
    by_hand <- (cbind(1, many_x[, 1]^3, many_x[, 2]) / 2 + 1) %*% weights[[1]] + c(weights[[2]])
    expect_close(predict(model, many_x), by_hand)
  }
})

test_that("a model keeps its own copy of a layer that `preprocess` adapts", {
  scaler <- layer_normalization()
  preprocess <- function(x, y) {
    adapt(scaler, x)
    function(x) as.array(scaler(x))
  }
  x <- matrix(1:8)
  folds <- cross_validate(
    \() regressor(1), x, 8:1, folds = rep(1:2, each = 4), epochs = 1, preprocess = preprocess,
    keep = "predictions"
  )
  kept <- folds$predictions[[1]]
  expect_close(mean((kept[[2]] - (8:1)[kept$row])^2), folds$loss[1])
})
