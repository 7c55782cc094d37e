test_that("values are numbered after the mask and the unknown ones", {
  words <- rbind(c("a", "c", "d"), c("d", "z", ""))
  lookup <- function(...) layer_string_lookup(vocabulary = c("a", "b", "c", "d"), ...)
  expect_identical(lookup()(words), rbind(c(1L, 3L, 4L), c(4L, 0L, 0L)))
  expect_identical(lookup(mask_token = "")(words), rbind(c(2L, 4L, 5L), c(5L, 1L, 0L)))
  expect_identical(lookup(invert = TRUE)(c(4, 0, 9)), c("d", "[UNK]", "[UNK]"))
  expect_input_error(lookup(num_oov_indices = 0)(words), '"z"')
  expect_identical(lookup(num_oov_indices = 0)(factor("b")), 1L)

  numbers <- layer_integer_lookup(vocabulary = c(12, 2^40 + 1), num_oov_indices = 2)
  expect_identical(numbers(c(2^40 + 1, 2^40, 37, 12)), c(3L, 0L, 1L, 2L))
  expect_identical(get_vocabulary(numbers), c(-1, -1, 12, 2^40 + 1))
  expect_input_error(numbers(1.5), "whole numbers")
})

test_that("adapt() orders values by frequency, and ties as Keras does", {
  expect_identical(
    get_vocabulary(adapt(layer_integer_lookup(), c(9, 10, 3, 3))), c(-1L, 3L, 10L, 9L)
  )
  layer <- adapt(layer_string_lookup(max_tokens = 3), data.frame(x = c("b", "a", "c", "a")))
  expect_identical(get_vocabulary(layer, include_special_tokens = FALSE), c("a", "c"))
  expect_identical(layer$vocabulary_size(), 3L)
})

test_that("each mode gives a model what it gives on data, also after it has been stored", {
  x <- rbind(c(5, 5, 0), c(7, 1, 5))
  counts <- rbind(c(0, 2, 0), c(1, 1, 1))
  idf <- log1p(2 / c(3, 2))
  wanted <- list(
    int = rbind(c(2, 2, 0), c(3, 1, 2)), count = counts, multi_hot = sign(counts),
    tf_idf = counts %*% diag(c(mean(idf), idf)),
    one_hot = outer(rbind(c(1, 1, -1), c(2, 0, 1)), 0:2, "==") + 0
  )
  for (mode in names(wanted)) {
    layer <- layer_integer_lookup(
      max_tokens = 3 + (mode == "int"), mask_token = 0, output_mode = mode
    )
    expect_equal(adapt(layer, x)(x), wanted[[mode]])
    input <- keras_input(3, dtype = "int64")
    model <- keras_model(input, layer_rescaling(layer(input), 1))
    path <- withr::local_tempfile(fileext = ".keras")
    save_model(model, path)
    expect_equal(predict(load_model(path), x), wanted[[mode]], tolerance = 1e-6)
    expect_equal(predict(load_model(without_notes(path)), x), wanted[[mode]], tolerance = 1e-6)
  }
})

test_that("a model learns from a column of text beside one of numbers", {
  set.seed(1)
  inputs <- list(kind = keras_input(1, dtype = "string"), width = keras_input(1))
  species <- adapt(layer_string_lookup(output_mode = "one_hot"), iris$Species)
  output <- layer_concatenate(species(inputs$kind), inputs$width) |> layer_dense(1)
  model <- keras_model(inputs, output) |> compile(optimizer_adam(0.2), "mse")
  x <- list(kind = iris$Species, width = iris$Sepal.Width - 3)
  fit(model, x, iris$Petal.Length, epochs = 12, batch_size = 50)
  expect_lt(evaluate(model, x, iris$Petal.Length)$loss, 0.5)
})

test_that("a text layer takes functions, and says how to store them", {
  layer <- layer_text_vectorization(standardize = toupper, split = \(x) strsplit(x, ",", TRUE))
  adapt(layer, "a b,c,c")
  expect_identical(get_vocabulary(layer), c("", "[UNK]", "C", "A B"))
  model <- keras_model_sequential(1) |> layer() |> layer_rescaling(1)
  for (copy in list(copy_model(model), clone_model(model))) {
    expect_equal(predict(copy, "A b,C,d"), rbind(c(3, 2, 1)))
  }
  expect_file_error(save_model(model, withr::local_tempfile(fileext = ".keras")), "saveRDS")
  expect_input_error(adapt(layer_text_vectorization(split = toupper), "a"), "a list")
})

test_that("the columns that a lookup reads are matched by name", {
  set.seed(1)
  data <- data.frame(a = c("x", "y"), b = factor(c("y", "y")))
  lookup <- adapt(layer_string_lookup(output_mode = "one_hot"), data)
  input <- keras_input(2, dtype = "string")
  model <- keras_model(input, lookup(input) |> layer_flatten() |> layer_dense(1)) |>
    compile("sgd", "mse")
  fit(model, data, c(0.5, 2), epochs = 1, verbose = 0)
  path <- withr::local_tempfile(fileext = ".safetensors")
  save_model(model, path)
  expect_identical(predict(load_model(path), data[2:1]), predict(model, as.matrix(data)))
  expect_input_error(lookup(data.frame(a = "x", b = 1)), "object\\$b")
})
