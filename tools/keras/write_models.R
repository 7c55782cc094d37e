# Saves models for Keras, each with inputs and minnow's predictions. read_models.py checks them.
#   Rscript write_models.R FOLDER
library(minnow)
options(keras.verbose = 0)
set.seed(1)
noise <- function(...) array(round(rnorm(prod(...)), 2), c(...))
tokens <- rbind(c(1, 2, 0, 0), c(0, 5, 8, 3), c(4, 0, 4, 1))
shared <- layer_dense(units = 3, activation = "tanh")
inner <- keras_input(3)
base <- keras_model(inner, layer_layer_normalization(layer_dense(inner, 3)))
ends <- list(keras_input(3), keras_input(2))
heads <- list(z = layer_dense(inner, 1), a = layer_dense(inner, 1))
named_base <- keras_model(inner, heads)(ends[[1]])
named_heads <- list(q = layer_dense(named_base$z, 1), p = layer_dense(named_base$a, 1))

text <- c("The caf\u00e9 cat", "a cat, a dog", "the dog sat")
reader <- function(...) {
  words <- adapt(layer_text_vectorization(...), text[1:2])
  model <- keras_model_sequential(1) |> words() |> layer_dense(1)
  list(compile(model, "adam", "mse"), text)
}

cases <- list(
  tokens = reader(output_sequence_length = 4),
  pairs = reader(ngrams = list(2), output_mode = "count"),
  tf_idf = reader(ngrams = 2, output_mode = "tf_idf"),
  padded = reader(max_tokens = 12, output_mode = "tf_idf", pad_to_max_tokens = TRUE),
  named = list(
    keras_model(ends[[1]], named_heads) |> compile(
      "adam", list(q = "mse", p = "huber"), list(q = "mae"), loss_weights = c(q = 2, p = 1)
    ),
    noise(3, 3)
  ),
  dense = list(
    keras_model_sequential(4) |>
      adapt(layer_normalization(), noise(9, 4))() |>
      layer_dense(5, "relu", kernel_regularizer = regularizer_l2(0.1)) |>
      layer_batch_normalization() |>
      layer_activation_relu(3, 0.1) |>
      layer_dense(1, "sigmoid") |>
      compile("adam", "binary_crossentropy", c("accuracy", metric_auc(), metric_true_positives())),
    noise(3, 4)
  ),
  traced = list(
    keras_model_sequential(4) |>
      layer_dense(
        5, "mish", kernel_constraint = constraint_maxnorm(0.5), bias_constraint = "non_neg",
        kernel_regularizer = regularizer_orthogonal(0.5, "columns")
      ) |>
      layer_dense(1, "sigmoid", kernel_constraint = constraint_minmaxnorm(0.1, 0.2, 0.5, 1:2)) |>
      compile(optimizer_adam(0.05), loss_binary_focal_crossentropy(gamma = 1), list(
        "r2_score", "log_cosh", "hinge", "cosine_similarity", loss_tversky(beta = 1),
        metric_huber(), metric_fbeta_score(threshold = 0.5),
        metric_binary_iou(target_class_ids = 1), metric_recall_at_precision(precision = 1)
      )),
    noise(3, 4)
  ),
  convolutional = list(
    keras_model_sequential(c(8, 7, 2)) |>
      layer_rescaling(c(0.5, 2)) |>
      layer_zero_padding_2d(list(1:2, 0:1)) |>
      layer_conv_2d(3, 3, strides = 2, padding = "same", activation = "relu") |>
      layer_conv_2d_transpose(2, 2, strides = 2) |>
      layer_max_pooling_2d() |>
      layer_upsampling_2d() |>
      layer_average_pooling_2d(3) |>
      layer_flatten() |>
      layer_dense(1) |>
      compile(
        optimizer_rmsprop(learning_rate_schedule_cosine_decay(0.01, 9), centered = TRUE), "huber"
      ),
    noise(3, 8, 7, 2)
  ),
  recurrent = list(
    keras_model_sequential() |>
      layer_embedding(9, 3, mask_zero = TRUE) |>
      layer_bidirectional(layer_lstm(units = 2, return_sequences = TRUE)) |>
      layer_time_distributed(layer_dense(units = 2)) |>
      layer_simple_rnn(2, return_sequences = TRUE) |>
      layer_gru(1) |>
      compile(optimizer_sgd(lr = 0.1, momentum = 0.5, decay = 0.1), "mse", "mae"),
    tokens
  ),
  nested = list(
    keras_model(
      ends,
      layer_dense(
        layer_concatenate(base(shared(shared(ends[[1]])), training = FALSE), ends[[2]]), 1
      )
    ) |>
      compile("adadelta", "mae"),
    noise(3, 3), noise(3, 2)
  ),
  resnet = list(
    application_resnet(
      weights = NULL, input_shape = c(32, 32, 3), classes = 1, classifier_activation = NULL
    ) |>
      freeze_weights(to = -2) |>
      compile(optimizer_adagrad(1e-4), "mae"),
    noise(3, 32, 32, 3)
  )
)

optimizers <- list(
  adamax = optimizer_adamax(0.01), nadam = optimizer_nadam(0.01, weight_decay = 0.1),
  lamb = optimizer_lamb(0.01, weight_decay = 0.1), lion = optimizer_lion(0.01),
  ftrl = optimizer_ftrl(0.1, -0.4, 0.2, 0.01, 0.02, 0.03, 0.1), adafactor = optimizer_adafactor(0.6)
)
cases <- c(cases, lapply(optimizers, function(optimizer) {
  model <- keras_model_sequential(c(4, 2)) |>
    layer_conv_1d(3, 2, activation = "tanh") |>
    layer_flatten() |>
    layer_dense(1)
  list(compile(model, optimizer, "mse"), noise(3, 4, 2))
}))

folder <- commandArgs(trailingOnly = TRUE)
results <- Map(function(name, case) {
  model <- case[[1]]
  y <- rep(list(c(0, 1, 1)), if (name == "named") 2 else 1)
  fit(model, case[-1], y, epochs = 3)
  save_model(model, file.path(folder, paste0(name, ".keras")))
  save_model_weights(model, file.path(folder, paste0(name, ".weights.h5")))
  if (name %in% c("dense", "nested")) save_model(model, file.path(folder, paste0(name, ".h5")))
  before <- unlist(predict(model, case[-1]))
  fit(model, case[-1], y, epochs = 1)
  list(x = case[-1], before = c(before), after = c(unlist(predict(model, case[-1]))))
}, names(cases), cases)
jsonlite::write_json(results, file.path(folder, "results.json"), digits = NA)
