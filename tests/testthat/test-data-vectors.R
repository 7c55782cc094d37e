set.seed(1)

echo <- function(x) c(predict(layer_activation(keras_model_sequential(), "linear"), x))

test_that("64-bit integers are read by their values, everywhere", {
  skip_if_not_installed("bit64")
  values <- c(2^33, 2^34)
  long <- bit64::as.integer64(values)
  expect_identical(echo(long), values)
  expect_identical(c(array_reshape(data.frame(long, b = 1:2), 4)), c(rbind(values, 1:2)))
  expect_identical(c(pad_sequences(list(long), dtype = "int64")), values)
  small <- bit64::as.integer64(1:2)
  expect_identical(to_categorical(small), to_categorical(1:2))
  model <- regressor(1, 2)
  expect_identical(
    evaluate(model, small, data.frame(a = small, b = 1), sample_weight = small),
    evaluate(model, 1:2, data.frame(a = 1:2, b = 1), sample_weight = 1:2)
  )
  for (i in 1:2) expect_identical(predict(model, data.frame(small)), predict(model, 1:2))
})

test_that("user-missing codes are missing", {
  spss <- function(x, ...) structure(x, ..., class = c("haven_labelled_spss", "haven_labelled"))
  expect_identical(echo(spss(1:2, na_values = -99)), c(1, 2))
  for (x in list(spss(c(1, -99), na_values = -99), spss(c(1, 98), na_range = c(97, 99)))) {
    expect_input_error(echo(x), "NA in row 2")
    expect_input_error(echo(list2DF(list(age = x))), "NA in row 2, column `age`")
    expect_input_error(fit(regressor(1), 1:2, x), "`y` has NA in row 2")
  }
})

test_that("sizes beyond the limits are refused before anything is allocated", {
  expect_input_error(echo(seq_len(2^31)), "2\\^31 rows")
  expect_input_error(to_categorical(1e9), "2\\^24")
  expect_input_error(to_categorical(numeric(1000), 2^24), "2\\^31 elements")
  expect_input_error(pad_sequences(list(1, 2), 2^30), "2\\^31 elements")
  expect_input_error(layer_embedding(input_dim = 2^24 + 1, output_dim = 1), "2\\^24")
  expect_input_error(layer_dense(units = 2^31), "below 2\\^31")
  long <- layer_text_vectorization(vocabulary = "a", output_sequence_length = 2^30)
  expect_input_error(long(c("a", "a")), "2\\^31 elements")
})

test_that("64-bit integers are looked up, adapted on and computed with by their values", {
  skip_if_not_installed("bit64")
  values <- 1:6 * 10
  results <- function(x) {
    adapted <- function(layer, data) {
      adapt(layer, data)
      as.array(layer(data))
    }
    line <- minnow(y ~ I(0.5 * x), data.frame(x = values, y = values), hidden = integer())
    list(
      as.array(layer_integer_lookup(vocabulary = values)(x)), adapted(layer_integer_lookup(), x),
      adapted(layer_discretization(num_bins = 3), x),
      adapted(layer_feature_space(features = list(x = "float_normalized")), data.frame(x)),
      op_sum(data.frame(x, b = 1)), metric_sum()(data.frame(x, b = 1)),
      predict(line, data.frame(x))
    )
  }
  expect_identical(results(bit64::as.integer64(values)), results(values))
})
