# A small model for each layer and each of its main settings. check_layers.R runs them.
#
# A case's name starts with that of the layer's function, without `layer_`. Its function takes a
# tensor for each array of inputs. With `training`, the results are compared in that mode too, so
# its draws must be from ranges with equal ends. `open` axes are left without a length, `old` says
# that Keras can write it as .h5 too, and `needs` names a Python package besides Keras.

case <- function(body, ..., training = FALSE, open = NULL, old = TRUE, needs = NULL) {
  list(body = body, x = list(...), training = training, open = open, old = old, needs = needs)
}

noise <- function(...) array(round(rnorm(2 * prod(...)), 1), c(2, ...))
row <- noise(6)
steps <- noise(5, 4)
image <- noise(5, 4, 2)
volume <- noise(3, 4, 3, 2)
pixels <- array(sample(0:255, 120, TRUE), c(2, 5, 4, 3)) + 0
tokens <- rbind(c(1, 2, 0, 0), c(3, 5, 8, 0))
text <- c("The cat sat", "a dog, a cat")

on <- function(x, open = NULL) function(body, ...) case(body, x, open = open, ...)
on_rows <- on(row)
on_steps <- on(steps, open = 1)
on_images <- on(image, open = 1:2)
on_volumes <- on(volume, open = 1)
on_pixels <- function(body, training = TRUE) {
  case(body, pixels, training = training, open = 1:2, old = FALSE)
}
on_pair <- function(body) case(body, steps, noise(1, 4))
masked <- function(x) layer_embedding(x, 9, 3, mask_zero = TRUE)
on_masks <- function(merge) {
  body <- function(a, b) layer_global_average_pooling_1d(merge(masked(a), masked(b)))
  case(body, tokens, cbind(4, 0, c(7, 0), 0), old = FALSE)
}

core_cases <- list(
  input = on_rows(\(x) layer_dense(x, 2)),
  dense = on_steps(\(x) layer_dense(x, 3, "tanh", kernel_regularizer = "l2")),
  einsum_dense = on_steps(\(x) layer_einsum_dense(x, "abc,cde->abde", c(NA, 2, 3), "tanh", "d")),
  `einsum_dense/leading` = on_steps(\(x) layer_einsum_dense(x, "...x,xy->...y", 3, NULL, "y")),
  `einsum_dense/two` = case(\(x) layer_einsum_dense(x, "abc,bcd->ad", 3), steps),
  activation = on_rows(\(x) layer_activation(x, "mish")),
  activation_elu = on_rows(\(x) layer_activation_elu(x, 0.4)),
  activation_leaky_relu = on_rows(\(x) layer_activation_leaky_relu(x, 0.1)),
  activation_parametric_relu = on_rows(layer_activation_parametric_relu),
  `activation_parametric_relu/shared` = on_images(
    \(x) layer_activation_parametric_relu(x, alpha_constraint = "non_neg", shared_axes = 1:2)
  ),
  activation_relu = on_rows(\(x) layer_activation_relu(x, 1, 0.2, 0.15)),
  activation_selu = on_rows(layer_activation_selu),
  activation_softmax = on_steps(layer_activation_softmax),
  `activation_softmax/axes` = on_images(\(x) layer_activation_softmax(x, 2:3)),
  activation_thresholded_relu = on_rows(\(x) layer_activation_thresholded_relu(x, 0.25)),
  activity_regularization = on_rows(\(x) layer_activity_regularization(x, 0.1, 0.2)),
  dropout = on_rows(\(x) layer_dropout(x, 0.3)),
  `dropout/noise_shape` = on_steps(\(x) layer_dropout(x, 0.3, list(NULL, 1, NULL))),
  alpha_dropout = on_rows(\(x) layer_alpha_dropout(x, 0.3, seed = 1)),
  gaussian_dropout = on_rows(\(x) layer_gaussian_dropout(x, 0.3)),
  gaussian_noise = on_rows(\(x) layer_gaussian_noise(x, 0.3)),
  spatial_dropout_1d = on_steps(\(x) layer_spatial_dropout_1d(x, 0.3)),
  spatial_dropout_2d = on_images(\(x) layer_spatial_dropout_2d(x, 0.3)),
  spatial_dropout_3d = on_volumes(\(x) layer_spatial_dropout_3d(x, 0.3)),
  identity = on_rows(layer_identity),
  flatten = case(layer_flatten, image),
  reshape = on_rows(\(x) layer_reshape(x, c(-1, 2))),
  permute = on_images(\(x) layer_permute(x, c(3, 1, 2))),
  repeat_vector = on_rows(\(x) layer_repeat_vector(x, 2)),
  rescaling = on_images(\(x) layer_rescaling(x, c(0.5, 2), -1)),
  pipeline = on_rows(old = FALSE, function(x) {
    layer_pipeline(list(layer_rescaling(scale = 2), layer_dense(units = 2)))(x)
  })
)

merge_cases <- list(
  add = case(layer_add, row, noise(6), noise(6)),
  `add/broadcast` = case(layer_add, steps, noise(4)),
  subtract = on_pair(layer_subtract),
  multiply = on_pair(layer_multiply),
  `multiply/masks` = on_masks(layer_multiply),
  average = on_pair(layer_average),
  `average/masks` = on_masks(layer_average),
  maximum = on_pair(layer_maximum),
  `maximum/masks` = on_masks(layer_maximum),
  minimum = on_pair(layer_minimum),
  concatenate = on_pair(\(a, b) layer_concatenate(a, b, axis = 2)),
  dot = case(\(a, b) layer_dot(a, b, axes = -1, normalize = TRUE), row, noise(6)),
  `dot/axes` = case(\(a, b) layer_dot(a, b, axes = c(2, 3)), steps, noise(3, 5)),
  `dot/vector` = case(\(a, b) layer_dot(a, b, axes = c(3, 2)), steps, noise(4))
)

normalization_cases <- list(
  batch_normalization = on_volumes(layer_batch_normalization, training = TRUE),
  layer_normalization = on_steps(layer_layer_normalization),
  `layer_normalization/axes` = case(\(x) layer_layer_normalization(x, c(2, 4)), image),
  `layer_normalization/rms` = on_steps(\(x) layer_layer_normalization(x, rms_scaling = TRUE)),
  group_normalization = on_steps(\(x) layer_group_normalization(x, 2)),
  `group_normalization/instance` = on_images(\(x) layer_group_normalization(x, -1, scale = FALSE)),
  `group_normalization/axis` = case(\(x) layer_group_normalization(x, 2, axis = 3), image),
  rms_normalization = on_steps(layer_rms_normalization),
  `rms_normalization/axes` = case(\(x) layer_rms_normalization(x, 2:3), steps),
  spectral_normalization = on_images(old = FALSE, function(x) {
    layer_spectral_normalization(x, layer_conv_2d(filters = 3, kernel_size = 2))
  }),
  unit_normalization = on_steps(layer_unit_normalization),
  normalization = on_steps(\(x) layer_normalization(x, mean = 1:4, variance = 4:1))
)

convolution_cases <- list(
  conv_1d = on_steps(\(x) layer_conv_1d(x, 2, 2, padding = "causal", dilation_rate = 2)),
  `conv_1d/groups` = on_steps(\(x) layer_conv_1d(x, 6, 2, padding = "causal", groups = 2)),
  conv_2d = on_images(\(x) layer_conv_2d(x, 2, 3, 2, "same", activation = "relu")),
  `conv_2d/groups` = on_images(\(x) layer_conv_2d(x, 4, 2, groups = 2, activation = "mish")),
  conv_3d = on_volumes(\(x) layer_conv_3d(x, 2, c(2, 3, 2), c(2, 1, 2), "same")),
  `conv_3d/dilated` = on_volumes(\(x) layer_conv_3d(x, 2, 2, dilation_rate = 2, groups = 2)),
  conv_1d_transpose = on_steps(\(x) layer_conv_1d_transpose(x, 2, 3, 2, "same")),
  `conv_1d_transpose/padded` = on_steps(\(x) layer_conv_1d_transpose(x, 2, 2, 3, "valid", 1)),
  conv_2d_transpose = on_images(\(x) layer_conv_2d_transpose(x, 1, 3, 2)),
  conv_3d_transpose = on_volumes(\(x) layer_conv_3d_transpose(x, 1, c(4, 2, 1), c(2, 1, 1))),
  `conv_3d_transpose/same` = on_volumes(
    \(x) layer_conv_3d_transpose(x, 1, c(5, 1, 2), c(2, 1, 1), "same")
  ),
  `conv_3d_transpose/padded` = on_volumes(
    \(x) layer_conv_3d_transpose(x, 1, c(3, 1, 1), c(3, 1, 1), "same", output_padding = c(1, 0, 0))
  ),
  depthwise_conv_1d = on_steps(\(x) layer_depthwise_conv_1d(x, 2, dilation_rate = 2)),
  depthwise_conv_2d = on_images(
    \(x) layer_depthwise_conv_2d(x, 3, 2, "same", 2, depthwise_regularizer = "l2")
  ),
  separable_conv_1d = on_steps(\(x) layer_separable_conv_1d(x, 2, 3, 2, "same")),
  separable_conv_2d = on_images(function(x) {
    layer_separable_conv_2d(
      x, 3, 2:3, padding = "same", depth_multiplier = 2, activation = "tanh",
      pointwise_constraint = "unit_norm"
    )
  }),
  max_pooling_1d = on_steps(layer_max_pooling_1d),
  max_pooling_2d = on_images(\(x) layer_max_pooling_2d(x, 3, 2, "same")),
  max_pooling_3d = on_volumes(\(x) layer_max_pooling_3d(x, 2, padding = "same")),
  average_pooling_1d = on_steps(\(x) layer_average_pooling_1d(x, 3, 1)),
  average_pooling_2d = on_images(layer_average_pooling_2d),
  average_pooling_3d = on_volumes(\(x) layer_average_pooling_3d(x, c(2, 3, 2), 2, "same")),
  global_max_pooling_1d = on_steps(layer_global_max_pooling_1d),
  global_max_pooling_2d = on_images(layer_global_max_pooling_2d),
  global_max_pooling_3d = on_volumes(\(x) layer_global_max_pooling_3d(x, keepdims = TRUE)),
  global_average_pooling_1d = on_steps(layer_global_average_pooling_1d),
  global_average_pooling_2d = on_images(layer_global_average_pooling_2d),
  global_average_pooling_3d = on_volumes(layer_global_average_pooling_3d),
  cropping_1d = on_steps(\(x) layer_cropping_1d(x, c(2, 1))),
  cropping_2d = on_images(\(x) layer_cropping_2d(x, list(1:2, 1:0))),
  cropping_3d = on_volumes(\(x) layer_cropping_3d(x, c(1, 0, 1))),
  zero_padding_1d = on_steps(\(x) layer_zero_padding_1d(x, 2:1)),
  zero_padding_2d = on_images(\(x) layer_zero_padding_2d(x, list(1:0, 0:1))),
  zero_padding_3d = on_volumes(\(x) layer_zero_padding_3d(x, list(1:0, 0, 0:1))),
  upsampling_1d = on_steps(\(x) layer_upsampling_1d(x, 3)),
  upsampling_2d = on_images(\(x) layer_upsampling_2d(x, 2:1)),
  `upsampling_2d/bicubic` = case(\(x) layer_upsampling_2d(x, 2:1, NULL, "bicubic"), image),
  upsampling_3d = on_volumes(\(x) layer_upsampling_3d(x, c(2, 1, 2)))
)

image_cases <- list(
  resizing = on_images(\(x) layer_resizing(x, 3, 7)),
  `resizing/nearest` = on_images(\(x) layer_resizing(x, 7, 3, "nearest")),
  `resizing/bicubic` = on_images(\(x) layer_resizing(x, 2, 6, "bicubic", antialias = TRUE)),
  `resizing/lanczos3` = on_images(\(x) layer_resizing(x, 6, 2, "lanczos3", TRUE)),
  `resizing/lanczos5` = on_images(\(x) layer_resizing(x, 3, 6, "lanczos5", FALSE, TRUE, , 2)),
  center_crop = on_images(\(x) layer_center_crop(x, 2, 3)),
  `center_crop/larger` = on_images(\(x) layer_center_crop(x, 3, 6)),
  # Outside training, some releases of Keras do not crop at all.
  random_crop = case(\(x) layer_random_crop(x, 5, 4), image),
  random_flip = on_images(layer_random_flip),
  random_rotation = on_pixels(\(x) layer_random_rotation(x, c(0.1, 0.1))),
  random_translation = on_pixels(\(x) layer_random_translation(x, c(0.3, 0.3), c(-0.1, -0.1))),
  random_zoom = on_pixels(\(x) layer_random_zoom(x, c(0.3, 0.3))),
  random_brightness = on_pixels(\(x) layer_random_brightness(x, c(0.2, 0.2), c(-10, 260))),
  random_contrast = on_pixels(\(x) layer_random_contrast(x, 0.3), FALSE),
  random_saturation = on_pixels(\(x) layer_random_saturation(x, c(0.3, 0.3))),
  random_hue = on_pixels(\(x) layer_random_hue(x, c(1, 1))),
  random_color_jitter = on_pixels(function(x) {
    layer_random_color_jitter(x, brightness_factor = c(0.1, 0.1), saturation_factor = c(0.2, 0.2))
  }),
  random_color_degeneration = on_pixels(\(x) layer_random_color_degeneration(x, c(0.4, 0.4))),
  random_grayscale = on_pixels(\(x) layer_random_grayscale(x, 1)),
  random_invert = on_pixels(\(x) layer_random_invert(x, c(1, 1))),
  random_posterization = on_pixels(\(x) layer_random_posterization(x, 3)),
  solarization = on_pixels(layer_solarization),
  auto_contrast = on_pixels(layer_auto_contrast),
  # Keras takes one histogram of the whole batch, and can't have the layer itself in a graph.
  equalization = case(
    \(x) layer_pipeline(list(layer_equalization()))(x), pixels[c(1, 1), , , ],
    training = TRUE, old = FALSE
  ),
  random_sharpness = on_pixels(\(x) layer_random_sharpness(x, c(0.8, 0.8))),
  random_gaussian_blur = on_pixels(\(x) layer_random_gaussian_blur(x, c(1, 1), 3, c(1, 1))),
  random_shear = on_pixels(\(x) layer_random_shear(x, 0.2, c(0.1, 0.3)), FALSE),
  random_perspective = on_pixels(\(x) layer_random_perspective(x, scale = 0.3), FALSE),
  random_elastic_transform = on_pixels(layer_random_elastic_transform, FALSE),
  random_erasing = on_pixels(\(x) layer_random_erasing(x, c(1, 1), c(1, 1), 7)),
  rand_augment = on_pixels(\(x) layer_rand_augment(x, num_ops = 1), FALSE),
  aug_mix = on_pixels(\(x) layer_aug_mix(x, num_chains = 1, chain_depth = 1), FALSE),
  mix_up = on_pixels(layer_mix_up, FALSE),
  cut_mix = on_pixels(layer_cut_mix, FALSE)
)

allowed <- (noise(5, 3) > 0) + 0
on_tokens <- function(body) case(function(x) body(masked(x)), tokens, old = FALSE)

sequence_cases <- list(
  embedding = case(masked, tokens, old = FALSE),
  reversible_embedding = case(tokens, old = FALSE, body = function(x) {
    embed <- layer_reversible_embedding(NULL, 9, 3, tie_weights = FALSE, logit_soft_cap = 2)
    embed(embed(x), reverse = TRUE)
  }),
  masking = case(\(x) layer_lstm(layer_masking(x), 2), steps * c(rep(1, 7), 0, 0, 0), old = FALSE),
  simple_rnn = on_steps(\(x) layer_simple_rnn(x, 2, return_sequences = TRUE)),
  gru = on_steps(\(x) layer_gru(x, 2)),
  lstm = on_steps(\(x) layer_lstm(x, 2, go_backwards = TRUE)),
  cudnn_gru = on_steps(\(x) layer_cudnn_gru(x, 2)),
  cudnn_lstm = on_steps(\(x) layer_cudnn_lstm(x, 2)),
  bidirectional = on_steps(\(x) layer_bidirectional(x, layer_gru(units = 2))),
  time_distributed = on_steps(\(x) layer_time_distributed(x, layer_dense(units = 2))),
  `lstm/states` = on_steps(function(x) {
    encoded <- layer_lstm(x, 2, return_state = TRUE)
    layer_lstm(units = 2, return_sequences = TRUE)(x, initial_state = encoded[2:3])
  }),
  `lstm/hard` = on_steps(\(x) layer_lstm(x, 2, "gelu", "hard_sigmoid", return_sequences = TRUE)),
  `lstm/masked` = on_tokens(
    \(x) layer_lstm(x, 2, "silu", return_state = TRUE, go_backwards = TRUE)
  ),
  `gru/reset_before` = on_steps(\(x) layer_gru(x, 2, reset_after = FALSE, return_state = TRUE)),
  `bidirectional/states` = on_steps(function(x) {
    first <- layer_bidirectional(x, layer_gru(units = 2, return_state = TRUE), NULL)
    layer_bidirectional(layer = layer_gru(units = 2))(x, initial_state = first[3:4])
  }),
  `bidirectional/apart` = on_tokens(function(x) {
    backward <- layer_gru(units = 3, return_sequences = TRUE, go_backwards = TRUE)
    layer_bidirectional(
      x, layer_lstm(units = 2, return_sequences = TRUE), backward_layer = backward
    )
  }),
  rnn = on_steps(\(x) layer_rnn(x, rnn_cell_gru(2), return_sequences = TRUE)),
  lstm_cell = on_steps(\(x) layer_rnn(x, layer_lstm_cell(2), return_state = TRUE)),
  gru_cell = on_steps(\(x) layer_bidirectional(x, layer_rnn(cell = layer_gru_cell(2)))),
  simple_rnn_cell = on_steps(\(x) layer_rnn(x, layer_simple_rnn_cell(2), go_backwards = TRUE)),
  stacked_rnn_cells = on_steps(function(x) {
    layer_rnn(x, layer_stacked_rnn_cells(list(rnn_cell_lstm(3), rnn_cell_gru(2), rnn_cell_lstm(2))))
  }),
  conv_lstm_1d = case(\(x) layer_conv_lstm_1d(x, 2, 2, dilation_rate = 2), image, open = 1),
  conv_lstm_2d = on_volumes(\(x) layer_conv_lstm_2d(x, 2, 2, 2, "same", return_sequences = TRUE)),
  conv_lstm_3d = case(\(x) layer_conv_lstm_3d(x, 1, 2, return_state = TRUE), noise(2, 3, 3, 2, 1)),
  `time_distributed/lstm` = case(\(x) layer_time_distributed(x, layer_lstm(units = 2)), image),
  `time_distributed/model` = case(volume, body = function(x) {
    layer_time_distributed(x, keras_model_sequential() |> layer_conv_2d(2, 2) |> layer_flatten())
  }),
  multi_head_attention = on_steps(function(x) {
    layer_multi_head_attention(list(x, x, use_causal_mask = TRUE), 2, 3, 2, output_shape = 5)
  }),
  `multi_head_attention/masked` = on_tokens(\(x) layer_multi_head_attention(list(x, x), 2, 2)),
  `multi_head_attention/given` = case(steps, noise(3, 2), allowed, body = function(x, y, mask) {
    layer <- layer_multi_head_attention(num_heads = 2, key_dim = 2, use_gate = TRUE, dropout = 0.1)
    layer(x, y, attention_mask = mask, return_attention_scores = TRUE)
  }),
  `multi_head_attention/images` = case(\(x) layer_multi_head_attention(list(x, x), 2, 2), image),
  `multi_head_attention/axis` = case(image, body = function(x) {
    layer_multi_head_attention(list(x, x), 2, 2, attention_axes = 1, use_bias = FALSE)
  }),
  group_query_attention = on_steps(function(x) {
    layer_group_query_attention(list(x, x), 2, 4, 2, sliding_window = 2)
  }),
  attention = on_steps(\(x) layer_attention(list(x, x), TRUE, "concat", causal = TRUE)),
  `attention/masked` = on_tokens(
    \(x) layer_attention()(list(x, x), return_attention_scores = TRUE)
  ),
  additive_attention = on_pair(\(a, b) layer_additive_attention(list(a, b, b))),
  category_encoding = case(\(x) layer_category_encoding(x, 9, "count"), tokens),
  discretization = on_rows(\(x) adapt(layer_discretization(num_bins = 3), noise(50))(x)),
  `discretization/one_hot` = on_rows(\(x) layer_discretization(x, 0, output_mode = "one_hot")),
  string_lookup = case(old = FALSE, needs = "tensorflow", text, body = function(x) {
    layer_string_lookup(x, vocabulary = list(text[2]), output_mode = "one_hot")
  }),
  integer_lookup = case(old = FALSE, needs = "tensorflow", tokens, body = function(x) {
    adapt(layer_integer_lookup(max_tokens = 5, num_oov_indices = 2, mask_token = 0), tokens)(x)
  }),
  `integer_lookup/tf_idf` = case(old = FALSE, needs = "tensorflow", tokens, body = function(x) {
    adapt(layer_integer_lookup(output_mode = "tf_idf"), tokens)(x)
  }),
  text_vectorization = case(old = FALSE, needs = "tensorflow", text, body = function(x) {
    adapt(layer_text_vectorization(output_sequence_length = 4), text)(x)
  })
)

cases <- c(
  core_cases, merge_cases, normalization_cases, convolution_cases, image_cases, sequence_cases
)

# Keras can't load R code, and a feature space only makes other layers.
without_case <- c("lambda", "feature_space")
