# The workloads' models, and the call that is timed. They are the same in minnow and in keras3.

# Each takes the workload and the shape of a sample.
networks <- list(
  dense = function(workload, shape, activations = list("relu")) {
    model <- keras_model_sequential(shape)
    hidden <- head(workload$widths[-1], -1)
    Map(\(units, activation) layer_dense(model, units, activation), hidden, activations)
    layer_dense(model, tail(workload$widths, 1), activation = "softmax")
  },
  cnn = function(workload, shape) {
    model <- keras_model_sequential(c(32, 32, 3))
    for (filters in c(32, 32, 64)) {
      layer_max_pooling_2d(layer_conv_2d(model, filters, 3, activation = "relu"))
    }
    layer_flatten(model) |>
      layer_dense(128, activation = "relu") |>
      layer_dense(1, activation = "sigmoid")
  },
  bilstm = function(workload, shape) {
    keras_model_sequential(shape) |>
      layer_embedding(20000, 128) |>
      layer_bidirectional(layer_lstm(units = 64)) |>
      layer_dense(1, activation = "sigmoid")
  },
  transformer = function(workload, shape) {
    input <- keras_input(shape)
    x <- layer_embedding(input, 20000, 64)
    for (block in 1:2) {
      attention <- layer_multi_head_attention(num_heads = 4, key_dim = 16)
      x <- layer_layer_normalization(x + attention(x, x))
      x <- layer_layer_normalization(x + layer_dense(layer_dense(x, 256, activation = "relu"), 64))
    }
    keras_model(input, layer_dense(layer_global_average_pooling_1d(x), 1, activation = "sigmoid"))
  },
  mobilenet = function(workload, shape) application_mobilenet_v2(shape, weights = NULL),
  resnet = function(workload, shape) application_resnet(18, weights = NULL, input_shape = shape),
  product = function(workload, shape) {
    layer <- layer_dense(units = shape, use_bias = FALSE)
    input <- keras_input(shape)
    keras_model(input, Reduce(function(x, i) layer(x), seq_len(workload$repeats), input))
  }
)

usual_loss <- function(workload) {
  if (workload$network == "dense") "sparse_categorical_crossentropy" else "binary_crossentropy"
}

# `...` goes to the network.
build_models <- function(workload, data, loss = usual_loss(workload), ...) {
  set.seed(1)
  lapply(10^seq(-3, -2, length.out = max(workload$models, 1)), function(rate) {
    networks[[workload$network]](workload, dim(data$x)[-1], ...) |>
      compile(optimizer_adam(rate), loss, metrics = "accuracy")
  })
}

# Returns the histories, of which inference has none.
run_workload <- function(workload, models, data) {
  train <- function(trainer, what) {
    if (is.null(data$folder)) {
      return(trainer(
        what, data$x, data$y,
        batch_size = workload$batch_size, epochs = workload$epochs, verbose = 0
      ))
    }
    changes <- image_data_generator(
      rescale = 1 / 255, shear_range = 0.2, zoom_range = 0.2, horizontal_flip = TRUE
    )
    photos <- flow_images_from_directory(data$folder, changes, c(32, 32), class_mode = "binary")
    trainer(what, photos, epochs = workload$epochs, verbose = 0)
  }
  if (isTRUE(workload$predicts)) {
    for (pass in seq_len(workload$epochs)) {
      predict(models[[1]], data$x, batch_size = workload$batch_size, verbose = 0)
    }
  } else if (length(models) > 1) {
    train(fit_many, models)
  } else {
    list(train(fit, models[[1]]))
  }
}

# Of the last epoch, over the models.
mean_metric <- function(histories, name) {
  last <- vapply(histories, function(history) tail(history$metrics[[name]], 1), 0)
  sum(last) / max(length(last), 1)
}
