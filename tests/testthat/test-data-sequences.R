set.seed(1)

test_that("sequences are padded and cut at either end", {
  given <- list(1:2, 3:6, NULL)
  expect_identical(pad_sequences(given), rbind(c(0L, 0L, 1:2), 3:6, 0L))
  expect_identical(pad_sequences(given, 3), rbind(0:2, 4:6, 0L))
  expect_identical(pad_sequences(given, 3, "int32", "post", "post", 9), rbind(c(1:2, 9L), 3:5, 9L))
  expect_identical(pad_sequences(list(1.5, list(2, 3)), dtype = "float32"), rbind(c(0, 1.5), 2:3))
})

test_that("steps can have features", {
  padded <- pad_sequences(list(rbind(1:2), rbind(3:4, 5:6)))
  expect_identical(padded[1, , ], rbind(0L, 1:2))
  expect_identical(padded[2, , ], rbind(3:4, 5:6))
  expect_input_error(pad_sequences(list(rbind(1:2), 1:3)), "sequences\\[\\[2\\]\\]")
  expect_input_error(pad_sequences(list("a")), "must be numbers")
  expect_input_error(pad_sequences(1:3), "a list")
})

test_that("fractions are not dropped in silence, and large numbers are kept", {
  expect_warning(padded <- pad_sequences(list(c(0.2, 1.9))), "float32")
  expect_identical(padded, rbind(0:1))
  expect_identical(pad_sequences(list(3e9, 1:2)), rbind(c(0, 3e9), 1:2))
})

test_that("sequences with other column names go by position", {
  one <- function(...) matrix(1:2, 1, dimnames = list(NULL, c(...)))
  padded <- expect_silent(pad_sequences(list(one("a", "b"), one("c", "d"), one("b", "a"))))
  expect_identical(padded[, 1, 1], c(1L, 1L, 2L))
  said <- capture_warnings(pad_sequences(list(one("a", "b"), one("c", "a"), one("b", "d"))))
  expect_match(said, "only some of the first's columns")
  expect_length(said, 1)
})

test_that("padded sequences keep their names, so a model matches them", {
  given <- list(p = cbind(a = 1:3, b = 11:13), q = cbind(a = 1:2, b = 11:12))
  padded <- pad_sequences(given)
  expect_identical(dimnames(padded), list(c("p", "q"), NULL, c("a", "b")))
  model <- keras_model_sequential(c(3, 2)) |> layer_flatten() |> layer_dense(1)
  fit(compile(model, "adam", "mse"), padded, 1:2)
  swapped <- pad_sequences(lapply(given, function(one) one[, 2:1]))
  expect_identical(expect_silent(predict(model, swapped)), predict(model, padded))
  dimnames(swapped)[[3]][1] <- "c"
  expect_warning(predict(model, swapped), "`a` in another place")
})
