set.seed(1)

sorted <- mtcars[order(rownames(mtcars)), ]
by_car <- function(values, cars = sorted) stats::setNames(values, rownames(cars))

test_that("any inputs, targets or weights with their rows in another order are pointed out", {
  inputs <- list(keras_input(1), keras_input(1))
  model <- keras_model(inputs, layer_dense(layer_concatenate(inputs), 1)) |> compile("sgd", "mse")
  x <- list(mtcars["wt"], mtcars["hp"])
  expect_silent(evaluate(model, x, mtcars["mpg"], sample_weight = by_car(mtcars$hp, mtcars)))
  expect_warning(evaluate(model, x, sorted["mpg"]), "`x[[1]]` and `y`", fixed = TRUE)
  expect_warning(evaluate(model, x, list(sorted["mpg"])), "another order")
  expect_warning(evaluate(model, x, to_categorical(by_car(numeric(32)))), "another order")
  expect_warning(evaluate(model, x, mtcars$mpg, sample_weight = by_car(1:32)), "`sample_weight`")
  x[[2]] <- sorted["hp"]
  expect_warning(evaluate(model, x, mtcars$mpg), "`x[[2]]`", fixed = TRUE)
  expect_warning(predict(model, x), "another order")
  expect_silent(predict(model, list(mtcars["wt"], sorted["wt"])))
  looked_up <- function(keys) c(a = 1, b = 2)[keys]
  y <- looked_up(c("a", "a", "b"))
  expect_silent(evaluate(model, list(1:3, 1:3), y, sample_weight = looked_up(c("b", "a", "b"))))
})

test_that("so are those of minnow_mlp(), searches and data sets, once", {
  x <- mtcars[c("wt", "hp")]
  for (y in list(by_car(factor(sorted$am)), by_car(sorted$am == 1), sorted["mpg"])) {
    for (split in c(0, 0.25)) {
      said <- capture_warnings(minnow_mlp(x, y, epochs = 1, validation_split = split))
      expect_length(grep("another order", said), 1)
    }
  }
  expect_warning(minnow_mlp(x, mtcars$mpg, weights = by_car(1:32), epochs = 1), "`weights` have")
  expect_warning(timeseries_dataset_from_array(x, sorted["mpg"], 2), "another order")
  build <- function() regressor(2)
  expect_warning(
    cross_validate(build, x, sorted["mpg"], 2, preprocess = \(x, y) identity), "another order"
  )
  images <- array(0, c(32, 2, 2, 1), list(rownames(x)))
  expect_warning(flow_images_from_data(images, by_car(sorted$am)), "another order")
})

test_that("a pretrained table is matched to the vocabulary, or pointed out", {
  words <- c("good", "bad", "ugly")
  table <- cbind(c(`<pad>` = 0, `<unk>` = 9, bad = -1, good = 1, ugly = -2))
  embedded <- function(table, vocabulary = words) {
    keras_model_sequential(1) |>
      layer_text_vectorization(output_sequence_length = 1, vocabulary = vocabulary) |>
      layer_embedding(5, 1, weights = table)
  }
  model <- embedded(table)
  expect_equal(c(expect_silent(predict(model, c(words, "new")))), c(1, -1, -2, 9))
  set_vocabulary(model$layers[[1]], rev(words))
  expect_warning(predict(model, words), "has \"ugly\" in another place")

  model <- embedded(table, c("good", "bad", "other"))
  expect_warning(predict(model, words), "has \"good\" in another place")
  model <- embedded(table, c("good", "bad", "other"))
  set_weights(model, list(cbind(c(0, 9, 1, -1, 0))))
  expect_silent(predict(model, words))
  expect_silent(predict(embedded(table, c("bad", "good", "other")), words))
  expect_silent(predict(embedded(`rownames<-`(table, 1:5), c("good", "1")), words))
})

test_that("named idf weights are matched to the vocabulary", {
  weighted <- function(idf) {
    layer_text_vectorization(output_mode = "tf_idf", vocabulary = c("b", "a"), idf_weights = idf)
  }
  expect_equal(c(expect_silent(weighted(c(a = 1, b = 5)))("a b")), c(0, 5, 1))
  expect_equal(c(expect_silent(weighted(c(x = 1, y = 5)))("a b")), c(0, 1, 5))
  expect_warning(weighted(c(a = 1, c = 5)), "another place")
})

test_that("a preprocess function that drops or reorders rows gets a warning", {
  x <- data.frame(a = c(3, NA, 1, 2))
  expect_warning(run_preprocess(stats::na.omit, x), "drops, adds or reorders")
  expect_warning(run_preprocess(\(z) z[order(z$a), , drop = FALSE], x), "reorders")
  shuffled <- x[c(2, 1, 4, 3), , drop = FALSE]
  for (keeps in list(identity, scale, \(z) data.frame(b = z$a), \(z) cbind(z$a))) {
    expect_no_warning(run_preprocess(keeps, shuffled))
  }
})

test_that("row names that are numbers count, unless sorting alone could have left them", {
  x <- data.frame(wt = mtcars$wt, row.names = 1001:1032)
  y <- data.frame(mpg = mtcars$mpg, row.names = 1001:1032)
  model <- regressor(1)
  moved <- y[32:1, , drop = FALSE]
  expect_warning(evaluate(model, x, moved), "another order")
  expect_warning(evaluate(model, as.matrix(x), moved), "another order")
  expect_silent(evaluate(model, as.matrix(x), y))
  rownames(x) <- rownames(y) <- NULL
  expect_silent(evaluate(model, x[c(2:32, 1), , drop = FALSE], y[32:1, , drop = FALSE]))
})
