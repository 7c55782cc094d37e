# One step of SGD at rate 1 subtracts the gradient, which must match the slope of the loss. fit()
# reports the loss from before its step, so this holds in training mode too.
expect_gradient <- function(model, x, y, loss = "mse") {
  compile(model, optimizer_sgd(1), loss)
  step_from <- function(weights) {
    copy <- set_weights(copy_model(model), weights)
    list(loss = fit(copy, x, y, shuffle = FALSE)$metrics$loss, weights = get_weights(copy))
  }
  start <- get_weights(model)
  gradient <- Map(`-`, start, step_from(start)$weights)
  learned <- vapply(weight_entries(environment(model)), is_trained, NA)
  for (i in which(learned)) {
    direction <- array(sample(c(-1, 1), length(start[[i]]), TRUE), dim(start[[i]]))
    loss_at <- function(h) step_from(replace(start, i, list(start[[i]] + h * direction)))$loss
    slope <- (loss_at(2e-3) - loss_at(-2e-3)) / 4e-3
    testthat::expect_lt(abs(slope - sum(gradient[[i]] * direction)), 2e-3 * (1 + abs(slope)))
  }
}

bodies <- list(
  dense = \(h) layer_dense(h, 3, "tanh", activity_regularizer = regularizer_l2(0.1)),
  activation = \(h) layer_activation(h, "softsign"),
  dropout = \(h) layer_dropout(h, 0.4),
  flatten = \(h) layer_flatten(h),
  reshape = \(h) layer_dense(layer_reshape(h, c(-1, 2)), 2),
  batch_normalization = \(h) layer_batch_normalization(h),
  layer_normalization = \(h) layer_layer_normalization(h),
  normalization = \(h) layer_normalization(h, mean = 1:4, variance = 4:1),
  unit_normalization = layer_unit_normalization,
  add = \(h) layer_add(h, layer_dense(h, 4, "sigmoid"), h),
  concatenate = \(h) layer_concatenate(h, layer_dense(h, 4, "elu"), axis = 2),
  subtract = \(h) layer_subtract(h, layer_dense(h, 1)),
  multiply = \(h) layer_multiply(h, layer_global_average_pooling_1d(h)),
  average = \(h) layer_average(h, sin(h)),
  maximum = \(h) layer_maximum(h, layer_dense(h, 4)),
  minimum = \(h) layer_minimum(h, layer_dense(h, 4)),
  dot = \(h) layer_dot(h + 2, exp(h), axes = -1, normalize = TRUE),
  conv_1d_transpose = \(h) layer_conv_1d_transpose(h, 2, 3, 2),
  depthwise_conv_1d = \(h) layer_depthwise_conv_1d(h, 2, depth_multiplier = 2),
  separable_conv_1d = \(h) layer_separable_conv_1d(h, 2, 2, padding = "causal"),
  cropping_1d = layer_cropping_1d,
  zero_padding_1d = layer_zero_padding_1d,
  upsampling_1d = layer_upsampling_1d,
  permute = \(h) layer_permute(h, 2:1),
  repeat_vector = \(h) layer_repeat_vector(layer_flatten(h), 2),
  identity = layer_identity,
  einsum_dense = \(h) layer_einsum_dense(h, "abc,cde->abde", c(3, 2, 2), "tanh", "e"),
  activation_elu = \(h) layer_activation_elu(h, 0.5),
  activation_selu = layer_activation_selu,
  activation_softmax = \(h) layer_activation_softmax(h, 2),
  activation_parametric_relu = \(h) layer_activation_parametric_relu(h, "ones", shared_axes = 1),
  activation_thresholded_relu = \(h) layer_activation_thresholded_relu(h, 0),
  activity_regularization = \(h) layer_activity_regularization(h, l2 = 0.1),
  alpha_dropout = \(h) layer_alpha_dropout(h, 0.3),
  gaussian_dropout = \(h) layer_gaussian_dropout(h, 0.3),
  gaussian_noise = \(h) layer_gaussian_noise(h, 0.3),
  spatial_dropout_1d = \(h) layer_spatial_dropout_1d(h, 0.3),
  group_normalization = \(h) layer_group_normalization(h, 2),
  rms_normalization = \(h) layer_rms_normalization(h, 2:3),
  pipeline = \(h) layer_pipeline(list(layer_dense(units = 2), layer_dropout(rate = 0.3)))(h),
  rescaling = \(h) layer_rescaling(h, 1:4, -1),
  conv_1d = \(h) layer_conv_1d(h, 2, 2, padding = "causal"),
  max_pooling_1d = layer_max_pooling_1d,
  average_pooling_1d = layer_average_pooling_1d,
  global_max_pooling_1d = layer_global_max_pooling_1d,
  global_average_pooling_1d = layer_global_average_pooling_1d,
  masking = function(x) layer_global_average_pooling_1d(layer_masking(x)),
  activation_relu = \(h) layer_activation_relu(h, 1, 0.2, 0.1),
  activation_leaky_relu = layer_activation_leaky_relu,
  embedding = \(h) h + layer_reshape(layer_embedding(layer_rescaling(h, 0, 1), 2, 1), c(3, 4)),
  simple_rnn = \(h) layer_simple_rnn(h, 3, return_sequences = TRUE),
  gru = \(h) layer_gru(h, 3, recurrent_dropout = 0.3),
  lstm = \(h) layer_lstm(h, 3, dropout = 0.3, go_backwards = TRUE),
  bidirectional = \(h) layer_add(layer_bidirectional(h, layer_gru(units = 2), NULL)),
  rnn = function(h) {
    both <- layer_rnn(h, list(rnn_cell_lstm(3), rnn_cell_gru(2, "gelu")), return_state = TRUE)
    layer_lstm(units = 3, go_backwards = TRUE)(h, initial_state = both[2:3])
  },
  category_encoding = \(h) h * layer_category_encoding(layer_rescaling(h, 0, 1), 4),
  discretization = \(h) h * layer_discretization(h, -50),
  reversible_embedding = \(h) layer_reversible_embedding(NULL, 3, 4, FALSE)(h, reverse = TRUE),
  multi_head_attention = \(h) layer_multi_head_attention(list(h, h), 2, 2, dropout = 0.2),
  group_query_attention = \(h) layer_group_query_attention(list(h, h), 2, 2, 1, use_gate = TRUE),
  attention = \(h) layer_attention(list(h, h), TRUE, "concat"),
  additive_attention = \(h) layer_additive_attention(list(h, h)),
  time_distributed = \(h) layer_time_distributed(h, layer_dense(units = 2))
)

# Clipping, and a change of the largest pixel, are kinks that a finite difference could span.
wide <- c(-9, 9)
apart <- function(shape) array(seq_len(prod(shape)) * 5, shape)

image_bodies <- list(
  conv_lstm_1d = \(h) layer_conv_lstm_1d(h, 2, 2, recurrent_dropout = 0.3),
  conv_2d = \(h) layer_conv_2d(h, 3, 2, padding = "same", activation = "tanh"),
  conv_2d_transpose = \(h) layer_conv_2d_transpose(h, 2, 3, strides = 2),
  depthwise_conv_2d = \(h) layer_depthwise_conv_2d(h, 2, 2, "same"),
  separable_conv_2d = \(h) layer_separable_conv_2d(h, 2, 2, activation = "tanh"),
  cropping_2d = \(h) layer_cropping_2d(h, 1:0),
  max_pooling_2d = layer_max_pooling_2d,
  average_pooling_2d = layer_average_pooling_2d,
  global_max_pooling_2d = layer_global_max_pooling_2d,
  global_average_pooling_2d = layer_global_average_pooling_2d,
  upsampling_2d = \(h) layer_upsampling_2d(h, interpolation = "bilinear"),
  zero_padding_2d = layer_zero_padding_2d,
  spatial_dropout_2d = \(h) layer_spatial_dropout_2d(h, 0.3),
  resizing = \(h) layer_resizing(h, 2, 3),
  center_crop = \(h) layer_center_crop(h, 1, 2),
  random_crop = \(h) layer_random_crop(h, 2, 1),
  random_brightness = \(h) layer_random_brightness(h, 0.1, wide),
  random_contrast = \(h) layer_random_contrast(h, 0.5, wide),
  random_invert = \(h) layer_random_invert(h, value_range = wide),
  random_sharpness = \(h) layer_random_sharpness(h, 1, wide),
  random_gaussian_blur = \(h) layer_random_gaussian_blur(h, value_range = wide),
  random_erasing = \(h) layer_random_erasing(h, fill_value = 1),
  random_shear = \(h) layer_random_shear(h, 0.3, 0.3),
  random_perspective = layer_random_perspective,
  random_elastic_transform = \(h) layer_random_elastic_transform(h, value_range = wide),
  auto_contrast = \(h) layer_auto_contrast(h + apart(c(3, 2, 2)), 0:1),
  solarization = \(h) layer_solarization(h, value_range = wide),
  mix_up = layer_mix_up,
  cut_mix = layer_cut_mix,
  random_flip = layer_random_flip,
  random_rotation = \(h) layer_random_rotation(h, 0.2),
  random_zoom = \(h) layer_random_zoom(h, 0.3),
  random_translation = \(h) layer_random_translation(h, 0.3, 0.3)
)
bodies$lambda <- \(h) layer_lambda(h, \(x) x * op_mean(sin(x), 2, keepdims = TRUE))
bodies <- c(bodies, lapply(image_bodies, \(body) \(h) body(layer_reshape(h, c(3, 2, 2)))))

volume_bodies <- list(
  conv_lstm_2d = \(h) layer_conv_lstm_2d(h, 1, 2, padding = "same", return_sequences = TRUE),
  conv_lstm_3d = \(h) layer_conv_lstm_3d(layer_reshape(h, c(2, 3, 2, 1, 1)), 1, c(2, 1, 1)),
  conv_3d = \(h) layer_conv_3d(h, 2, 2, padding = "same"),
  conv_3d_transpose = \(h) layer_conv_3d_transpose(h, 1, 2, c(2, 1, 1)),
  cropping_3d = \(h) layer_cropping_3d(h, c(1, 0, 0)),
  spatial_dropout_3d = \(h) layer_spatial_dropout_3d(h, 0.3),
  max_pooling_3d = \(h) layer_max_pooling_3d(h + apart(c(3, 2, 2, 1))) / 50,
  average_pooling_3d = layer_average_pooling_3d,
  global_max_pooling_3d = \(h) layer_global_max_pooling_3d(h + apart(c(3, 2, 2, 1))) / 50,
  global_average_pooling_3d = layer_global_average_pooling_3d,
  zero_padding_3d = layer_zero_padding_3d,
  upsampling_3d = layer_upsampling_3d
)
bodies <- c(bodies, lapply(volume_bodies, \(body) \(h) body(layer_reshape(h, c(3, 2, 2, 1)))))

colour_bodies <- list(
  random_saturation = \(h) layer_random_saturation(h, 0.5),
  random_hue = \(h) layer_random_hue(h, 0.1),
  random_color_jitter = \(h) layer_random_color_jitter(h, contrast_factor = 0.3),
  random_color_degeneration = \(h) layer_random_color_degeneration(h, 1),
  random_grayscale = layer_random_grayscale
)
bodies <- c(bodies, lapply(colour_bodies, function(body) {
  function(h) body(layer_reshape(h, c(2, 2, 3)) + c(5, 10, 20)) - 10
}))

# These round their pixels, or may, or replace a weight, so they have no slope to measure.
stepped <- c(
  "random_posterization", "equalization", "rand_augment", "aug_mix", "spectral_normalization"
)

test_that("every layer has a gradient check", {
  layers <- sub("layer_", "", supported_exports("^layer_"))
  layers <- setdiff(layers, stepped)
  layers <- grep("_(cells?|lookup|space)$", layers, value = TRUE, invert = TRUE)
  expect_setequal(
    names(bodies), setdiff(layers, c("input", "text_vectorization", "cudnn_lstm", "cudnn_gru"))
  )
})

for (name in names(bodies)) {
  test_that(paste("the gradient through", name, "matches finite differences"), {
    set.seed(1)
    input <- keras_input(c(3, 2))
    output <- layer_dense(input, 4) |>
      bodies[[name]]() |>
      layer_flatten() |>
      layer_dense(2)
    expect_warning(
      expect_gradient(keras_model(input, output), noise(7, 3, 2), noise(7, 2)),
      if (name == "masking") "dense layer changes the padding" else NA
    )
  })
}
