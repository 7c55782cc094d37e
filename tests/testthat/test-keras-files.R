set.seed(1)

keras_file <- function(name) test_path("fixtures", "keras", name)

recorded <- function(name, file = "results.json") {
  result <- jsonlite::read_json(keras_file(file))[[name]]
  c(list(x = lapply(result$x, as_array)), lapply(result[-1], as_array))
}

expect_predicts <- function(model, x, wanted) {
  testthat::expect_lt(max(abs(predict(model, x) - wanted)), 1e-4)
}

for (name in c("dense", "convolutional", "recurrent")) {
  test_that(paste("a", name, "model from Keras predicts the same, and trains on the same"), {
    result <- recorded(name)
    load <- function(ending) {
      # That model's pooling takes no mask.
      wanted <- if (name == "recurrent") "drops the mask" else NA
      expect_warning(model <- load_model(keras_file(paste0(name, ending))), wanted)
      model
    }
    model <- load(".keras")
    expect_predicts(model, result$x, result$before)
    fit(model, result$x, result$y)
    expect_predicts(model, result$x, result$after)

    old <- recorded(name, "results-keras2.json")
    model <- load("-keras2.h5")
    expect_predicts(model, old$x, old$before)
    expect_s3_class(model$optimizer, "minnow_optimizer")
  })
}

test_that("weights are read from each kind of file", {
  result <- recorded("convolutional")
  start <- load_model(keras_file("convolutional.h5"), compile = FALSE)
  expect_predicts(start, result$x, result$before)
  for (ending in c(".keras", ".weights.h5", ".h5")) {
    model <- load_model_weights(clone_model(start), keras_file(paste0("convolutional", ending)))
    expect_same_weights(model, start)
    expect_file_error(
      load_model_weights(regressor(), keras_file(paste0("convolutional", ending))), "weights"
    )
  }
  expect_file_error(load_model(keras_file("convolutional.weights.h5")), "weights only")
})

test_that("a vocabulary comes along, and a layer that minnow lacks is named", {
  model <- load_model(keras_file("text.keras"))
  expect_equal(predict(model, "caf\u00e9 b z"), rbind(c(3, 2, 1)))
  path <- withr::local_tempfile(fileext = ".keras")
  file.copy(keras_file("noise.keras"), path)
  expect_match(load_model(path)$layers[[1]]$name, "^gaussian_noise")
  without_notes(path, function(text) sub("GaussianNoise", "MelSpectrogram", text))
  expect_file_error(load_model(path), "is a `MelSpectrogram`")
})

test_that("a call that minnow would compute differently is refused", {
  path <- withr::local_tempfile(fileext = ".keras")
  file.copy(keras_file("constant.keras"), path)
  without_notes(path, function(text) sub("keras.src.ops.numpy", "keras.layers", text, fixed = TRUE))
  expect_file_error(load_model(path), "`Add` is called with a constant")
  expect_file_error(load_model(keras_file("own-mask.keras")), "`mask` of its own")
})

test_that("an old file may have a mask and any ending, and a refusal names its cause", {
  result <- recorded("masked", "results-special.json")
  path <- withr::local_tempfile(fileext = ".model")
  file.copy(keras_file("masked.h5"), path)
  expect_predicts(load_model_hdf5(path), result$x, result$y)
  expect_file_error(load_model(tempdir()), "is a folder")
  expect_file_error(load_model(keras_file("accent.h5")), "not ASCII")
})

test_that("a .keras file keeps everything, and Keras's own part of it keeps the model", {
  path <- withr::local_tempfile(fileext = ".keras")
  data <- branching_data()
  model <- branching_model()
  fit(model, data$x, data$y, batch_size = 5)
  save_model(model, path)
  loaded <- load_model(path)
  expect_identical(predict(loaded, data$x, type = "class"), predict(model, data$x, type = "class"))
  plain <- load_model(without_notes(path))
  expect_identical(lapply(predict(plain, data$x), c), lapply(predict(model, data$x), c))
  expect_identical(environment(plain)$compiled$updates, 3)
  for (one in c(model, loaded)) fit(one, data$x, data$y, batch_size = 5)
  expect_same_weights(loaded, model)

  without_notes(path, \(text) sub("Huber", "Unheard", text, fixed = TRUE))
  expect_warning(uncompiled <- load_model(path), "not compiled.*Unheard")
  expect_null(uncompiled$optimizer)
})

test_that("named inputs and outputs count in the order of their names, as in Keras", {
  result <- recorded("named", "results-special.json")
  expect_heads <- function(model) {
    expect_equal(predict(model, result$x)[c("p", "q")], result[c("p", "q")], tolerance = 1e-4)
  }
  expect_heads(load_model(keras_file("named.keras")))

  ends <- list(z = keras_input(2), a = keras_input(2))
  base <- keras_model(ends, list(y = layer_dense(ends$z, 2), b = layer_dense(ends$a, 2)))
  x <- keras_input(2)
  both <- base(list(z = x, a = layer_activation(x, "tanh")))
  model <- keras_model(x, list(q = layer_dense(both$y, 1), p = layer_dense(both$b, 1)))
  expect_heads(load_model_weights_hdf5(model, keras_file("named.weights.h5")))

  path <- withr::local_tempfile(fileext = ".keras")
  save_model(compile(model, "adam", list(q = "mae", p = "mse")), path)
  expect_heads(load_model(without_notes(path)))
  losses <- parse_member(read_zip(path)("config.json"))$compile_config$loss
  expect_identical(losses$q$class_name, "MeanAbsoluteError")
})

test_that("the layout of Keras 2.13 is read", {
  path <- withr::local_tempfile(fileext = ".weights.h5")
  model <- save_model_weights(regressor(), path)
  file <- hdf5r::H5File$new(path, "r+")
  file$link_move_from(file, "layers", "_layer_checkpoint_dependencies")
  file$close_all()
  expect_same_weights(load_model_weights(clone_model(model), path), model)
})

test_that("every kind of layer has a class in Keras", {
  known <- keras_layers()
  expect_false(anyDuplicated(known$class) > 0)
  # A kind that is not spelled as its function, such as "conv2d", must name its class.
  expect_false(any(grepl("[0-9]d", known$class)))
  written <- vapply(unique(known$kind), keras_class, "", USE.NAMES = FALSE)
  expect_identical(written, known$class[!duplicated(known$kind)])
})

test_that("checkpoints write Keras's files", {
  folder <- withr::local_tempdir()
  model <- regressor()
  fit(model, noise(4, 3), 1:4, callbacks = c(
    callback_model_checkpoint(file.path(folder, "{epoch}.keras")),
    callback_model_checkpoint(file.path(folder, "a.weights.h5"), save_weights_only = TRUE)
  ))
  expect_same_weights(load_model(file.path(folder, "1.keras")), model)
  expect_same_weights(load_model_weights(regressor(), file.path(folder, "a.weights.h5")), model)
  expect_setequal(dir(folder, all.files = TRUE, no.. = TRUE), c("1.keras", "a.weights.h5"))
  expect_file_error(save_model_weights(model, file.path(folder, "a.keras")), ".weights.h5")
})

test_that("a model that Keras would run differently is not written in silence", {
  path <- withr::local_tempfile(fileext = ".keras")
  masked <- layer_masking(keras_input(c(3, 1)))
  input <- masked$node$inputs[[1]]
  expect_warning(save_model(keras_model(input, layer_global_max_pooling_1d(masked)), path), "mask")
  apart <- keras_model(input, layer_bidirectional(input, layer_gru(units = 1), NULL))
  expect_file_error(save_model(apart, path, overwrite = TRUE), "two outputs")
  twice <- layer_dense(units = 1)
  expect_file_error(save_model(twice(twice(keras_model_sequential(1))), path, TRUE), "twice")
  slashed <- layer_dense(keras_model_sequential(1), 1, name = "a/b")
  expect_file_error(save_model(slashed, path, TRUE), "slash")
  expect_length(load_model(path)$layers, 3)
})

test_that("a damaged file is a file error", {
  for (name in c("dense.keras", "convolutional.h5")) {
    bytes <- readBin(keras_file(name), "raw", 1e6)
    path <- withr::local_tempfile(fileext = sub(".*[.]", ".", name))
    for (size in c(0, 3, length(bytes) %/% 2)) {
      writeBin(bytes[seq_len(size)], path)
      expect_file_error(load_model(path), basename(path))
    }
  }
  bytes <- readBin(keras_file("dense.keras"), "raw", 1e6)
  path <- withr::local_tempfile(fileext = ".keras")
  for (at in c(500, 20000)) {
    writeBin(replace(bytes, at, xor(bytes[at], as.raw(1))), path)
    expect_file_error(load_model(path), "altered")
  }
})

test_that("an altered weight in our .weights.h5 is noticed", {
  path <- withr::local_tempfile(fileext = ".weights.h5")
  model <- save_model_weights(regressor(), path)
  bytes <- readBin(path, "raw", 1e6)
  at <- grepRaw(weight_entries(state_of(model))[[1]]$values, bytes, fixed = TRUE)
  writeBin(replace(bytes, at, xor(bytes[at], as.raw(1))), path)
  expect_file_error(load_model_weights(model, path), "damaged")
})

test_that("weights of every float type are read, and those of other types are refused by name", {
  results <- jsonlite::read_json(keras_file("results-settings.json"))
  model <- load_model(keras_file("floats.keras"))
  expect_close(get_weights(model), lapply(results$float_types, as_array), 1e-7)

  path <- withr::local_tempfile(fileext = ".weights.h5")
  for (type in list(list(1L, "H5T_STD_I8LE", "8-bit integer"), list("a", NULL, "string"))) {
    save_model_weights(model, path, overwrite = TRUE)
    file <- hdf5r::H5File$new(path, "r+")
    file$link_delete("layers/dense/vars/0")
    dtype <- if (!is.null(type[[2]])) hdf5r::h5types[[type[[2]]]]
    file$create_dataset("layers/dense/vars/0", matrix(type[[1]], 2, 2), dtype)
    file$close_all()
    expect_file_error(load_model_weights(model, path), type[[3]])
  }
})

test_that("a recurrent layer that gives zeros for masked steps predicts and trains as in Keras", {
  result <- recorded("zeros_for_mask", "results-settings.json")
  path <- withr::local_tempfile(fileext = ".keras")
  copy <- withr::local_tempfile(fileext = ".keras")
  # Flattening joins the outputs.
  expect_warning(model <- load_model(keras_file("zeros-for-mask.keras")), "drops the mask")
  for (one in c(path, copy)) save_model(model, one)
  for (path in c(path, without_notes(copy))) {
    expect_warning(expect_predicts(model <- load_model(path), result$x, result$before), "mask")
    fit(model, result$x, matrix(1, 2, 10))
    expect_predicts(model, result$x, result$after)
  }
})

test_that("a text layer's n-grams and weights go both ways", {
  wanted <- as_array(jsonlite::read_json(keras_file("results-settings.json"))$tf_idf$y)
  model <- load_model(keras_file("tf-idf.keras"))
  expect_predicts(model, "a b b z", wanted)
  path <- withr::local_tempfile(fileext = ".keras")
  save_model(model, path)
  expect_predicts(load_model(without_notes(path)), "a b b z", wanted)
  stored <- function(path, place) {
    with_keras_file(path, \(file, member) hdf5_array(file, place)$values())
  }
  for (place in paste0("layers/text_vectorization/", c("", "_lookup_layer/"), "vars/idf_weights")) {
    expect_identical(stored(path, place), stored(keras_file("tf-idf.keras"), place))
  }
  save_model(load_model(keras_file("text.keras")), path, overwrite = TRUE)
  expect_match(rawToChar(read_zip(path)("config.json")), "\"ngrams\":null")
})

# Loads a model whose description in Keras's file has been through `change`.
load_changed <- function(change, model = regressor()) {
  path <- withr::local_tempfile(fileext = ".keras")
  save_model(model, path)
  load_model(without_notes(path, \(text) to_json(change(from_json(text)))))
}

test_that("an optimizer can be a name, and a metric that minnow lacks costs only itself", {
  compiled_with <- function(..., model = regressor()) {
    load_changed(model = model, function(config) {
      config$compile_config[...names()] <- list(...)
      config
    })
  }
  expect_identical(compiled_with(optimizer = "adamw")$optimizer$weight_decay, 0.004)
  unknown <- list(class_name = "Unheard", config = list(name = "r2"))
  expect_warning(model <- compiled_with(metrics = list(unknown, "mae")), "metric `Unheard`")
  expect_identical(model$metrics_names, c("loss", "mae"))

  x <- keras_input(1)
  two <- keras_model(x, list(layer_dense(x, 1, name = "a"), layer_dense(x, 1, name = "b")))
  compile(two, "sgd", "mse")
  metrics_named <- function(...) {
    expect_warning(model <- compiled_with(metrics = list(...), model = two), "metric `f1`")
    model$metrics_names[-(1:3)]
  }
  expect_identical(metrics_named("f1", "mae"), "b_mae")
  expect_identical(metrics_named("f1", "mae", "mse"), c("a_mae", "a_mse", "b_mae", "b_mse"))

  exported <- load_changed(identity, compile(two, "sgd", "mse", loss_quantile()))
  expect_identical(exported$metrics_names, c("loss", "a_loss", "b_loss"))
})

test_that("no setting that changes a result is dropped in silence", {
  with_setting <- function(place, value) {
    load_changed(function(config) {
      config$config$layers[[2]]$config[[place]] <- value
      config
    })
  }
  expect_file_error(with_setting("dtype", "int8_from_float32"), "is quantized")
  expect_file_error(with_setting("kernel_constraint", "unheard"), "`load_model_weights")
  penalty <- list(class_name = "L2", config = list(l2 = 1, power = 3))
  expect_warning(with_setting("kernel_regularizer", penalty), "leaves out `power`")
  rare <- with_setting("kernel_initializer", list(class_name = "STFT", config = list()))
  expect_gt(stats::sd(get_weights(clone_model(rare))[[1]]), 0)
})

test_that("an HDF5 file of data is not taken for weights", {
  path <- withr::local_tempfile(fileext = ".h5")
  file <- hdf5r::H5File$new(path, "w")
  file[["rows"]] <- matrix(1:6, 3)
  file$close_all()
  expect_file_error(load_model(path), "not one of Keras's")
  expect_file_error(load_model_weights(regressor(), path), "not one of Keras's")
})

test_that("a line break is read as a token of Keras's vocabulary", {
  read <- function(words, ending = "\n") {
    text <- gsub("\n", ending, paste(words, collapse = "\n"), fixed = TRUE)
    keras_vocabulary(text, list(name = "text", vocabulary_size = length(words)))
  }
  for (words in list(c("", "[UNK]", "a", "\n"), c("[UNK]", "\n", "\r", "a"), c("", "[UNK]", " "))) {
    expect_identical(read(words), words)
    expect_identical(read(words, "\r\n"), words)
  }
  expect_warning(read(c("", "[UNK]", "a\nb", "c")), "hold line breaks")
})

test_that("deeply nested models are written and read back", {
  model <- layer_dense(keras_model_sequential(2), 2)
  for (i in seq_len(max_nesting)) model <- keras_model_sequential(2, layers = list(model))
  path <- withr::local_tempfile(fileext = ".keras")
  save_model(model, path)
  expect_same_weights(load_model(path), model)
})

test_that("a file from the Keras that drops masks after recurrent layers is pointed out", {
  path <- withr::local_tempfile(fileext = ".keras")
  load_as <- function(version, ...) {
    keras_model_sequential(3) |>
      layer_embedding(4, 2, mask_zero = TRUE) |>
      layer_lstm(2, ...) |>
      save_model(path, overwrite = TRUE)
    members <- sapply(c("config.json", "model.weights.h5"), read_zip(path), simplify = FALSE)
    members$metadata.json <- charToRaw(sprintf('{"keras_version": "%s"}', version))
    write_zip(members, path)
    load_model(path)
  }
  expect_warning(load_as("3.16.0", return_sequences = TRUE), "drops the mask after")
  expect_silent(load_as("3.16.0"))
  expect_silent(load_as("3.15.1", return_sequences = TRUE))
})
