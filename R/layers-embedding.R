#' Embedding layer
#'
#' An embedding layer maps each token, which is a whole number counted from 0, to a learned vector.
#' The vectors are the rows of an embedding matrix. A token that is out of range is an error. If the
#' model computes or selects the token itself, as with `x[, 1]`, its vector is `NaN` instead, which
#' stops training.
#'
#' @inheritParams layer_dense
#' @param input_dim The size of the vocabulary, which is the largest token plus 1.
#' @param output_dim The length of each embedding vector.
#' @param embeddings_initializer See [initializers]. `initializer_constant()` accepts a whole
#'   embedding matrix.
#' @param embeddings_regularizer See [regularizers].
#' @param embeddings_constraint See [constraints].
#' @param lora_rank,lora_alpha Not supported.
#' @param mask_zero Whether to treat token 0 as padding, and [mask][layer_masking()] it for later
#'   layers.
#' @param weights Pretrained embeddings, as a matrix or a list of one matrix. Add
#'   `trainable = FALSE` to keep them fixed. If the layer directly follows
#'   [layer_text_vectorization()], and the row names include every word of the vocabulary, the rows
#'   are matched to the words by name. Otherwise they are matched by position, with a warning if the
#'   names show that this is wrong.
#' @param ... As for [layer_dense()], and keras 2's `input_length` and `activity_regularizer`.
#' @inherit layer_dense return
#' @examples
#' table <- rbind(c(0, 0), c(1, 2), c(3, 4))
#' layer_embedding(matrix(c(2, 1), 1), 3, 2, weights = table)[1, , ]
#' @family layers
#' @export
layer_embedding <- function(object, input_dim, output_dim, embeddings_initializer = "uniform",
                            embeddings_regularizer = NULL, embeddings_constraint = NULL,
                            mask_zero = FALSE, weights = NULL, lora_rank = NULL, lora_alpha = NULL,
                            ...) {
  require_defaults(lora_rank = NULL, lora_alpha = NULL)
  if (missing(input_dim)) abort_missing("input_dim")
  if (missing(output_dim)) abort_missing("output_dim")
  constant <- inherits(embeddings_initializer, "minnow_table_initializer")
  if (constant) {
    weights <- weights %||% embeddings_initializer$value
    embeddings_initializer <- "uniform"
  }
  config <- list(
    input_dim = check_whole(input_dim), output_dim = check_whole(output_dim),
    embeddings_initializer = as_initializer(embeddings_initializer),
    embeddings_regularizer = as_regularizer(embeddings_regularizer),
    embeddings_constraint = as_constraint(embeddings_constraint, "embeddings_constraint"),
    mask_zero = check_flag(mask_zero), constant_table = if (constant) TRUE
  )
  if (is_bare_list(weights) && length(weights) == 1) weights <- weights[[1]]
  if (!is.null(weights) && !same_shape(dim(weights), c(input_dim, output_dim))) {
    abort_argument(
      "weights", sprintf("a matrix of shape %s", format_shape(c(input_dim, output_dim))), weights
    )
  }
  dots <- check_dots(..., .known = c(layer_dots, keras2_arguments$embedding))
  config$activity_regularizer <- as_regularizer(dots$activity_regularizer, "activity_regularizer")
  if (is.null(dots$batch_input_shape)) {
    dots$input_shape <- dots$input_shape %||%
      check_whole(dots$input_length, null = TRUE, arg = "input_length")
  }
  if (missing(object)) object <- NULL
  force(object)
  if (!is.null(weights)) weights <- in_vocabulary_order(as.matrix(weights), object)
  given <- if (!is.null(weights)) list(weights)
  layer <- state_of(make_layer(NULL, "embedding", config, dots, given))
  if (!is.null(rownames(weights))) layer$row_words <- as_utf8(rownames(weights))
  if (is.null(object)) handle_of(layer) else compose(layer, object)
}

# Puts the rows of `table` in the order of the words, if `object` ends in a text layer.
in_vocabulary_order <- function(table, object) {
  if (inherits(object, "minnow_model")) object <- model_state(object)$outputs[[1]]
  config <- if (is_tensor(object)) object$node$layer$config
  order <- if (!is.null(config$vocabulary) && !is.null(rownames(table))) {
    word_order(config$vocabulary, as_utf8(rownames(table)), special_tokens(config))
  }
  if (is.null(order)) table else table[order, , drop = FALSE]
}

# A fixed table can have a row for the padding. With a mask, that is the first, which never trains.
embedding_moves_padding <- function(layer, value) {
  if (!layer$config$mask_zero) {
    return(layer$trainable)
  }
  bytes <- layer$weights[[1]]$values %||% raw()
  first <- readBin(bytes, "double", layer$config$output_dim, size = 4)
  any(abs(first - value) > 1e-7 * abs(value))
}

define_layer(
  "embedding",
  builds_early = TRUE, reads_steps = TRUE, makes_mask = function(config) isTRUE(config$mask_zero),
  token_count = function(config) config$input_dim, activation = function(config) "linear",
  moves_padding = embedding_moves_padding
)

#' Reversible embedding layer, for language models
#'
#' When you call this layer on tokens, it is the same as [layer_embedding()]. When you call it as
#' `layer(x, reverse = TRUE)`, it converts each vector to a logit for every token, as the last layer
#' of a language model does.
#'
#' @inheritParams layer_embedding
#' @param tie_weights Whether both directions use the same embedding matrix.
#' @param reverse_dtype `NULL` or `"float32"`.
#' @param logit_soft_cap If given, the logits are limited to this absolute value with `tanh()`.
#' @param ... As for [layer_dense()].
#' @inherit layer_dense return
#' @examples
#' tokens <- keras_input(shape(NA))
#' embed <- layer_reversible_embedding(input_dim = 50, output_dim = 8)
#' embed(layer_gru(embed(tokens), 8), reverse = TRUE)
#' @family layers
#' @export
layer_reversible_embedding <- function(object, input_dim, output_dim, tie_weights = TRUE,
                                       embeddings_initializer = "uniform",
                                       embeddings_regularizer = NULL, embeddings_constraint = NULL,
                                       mask_zero = FALSE, reverse_dtype = NULL,
                                       logit_soft_cap = NULL, ...) {
  if (missing(input_dim)) abort_missing("input_dim")
  if (missing(output_dim)) abort_missing("output_dim")
  check_dtype(reverse_dtype, arg = "reverse_dtype")
  config <- list(
    input_dim = check_whole(input_dim), output_dim = check_whole(output_dim),
    tie_weights = check_flag(tie_weights),
    embeddings_initializer = as_initializer(embeddings_initializer),
    embeddings_regularizer = as_regularizer(embeddings_regularizer),
    embeddings_constraint = as_constraint(embeddings_constraint, "embeddings_constraint"),
    mask_zero = check_flag(mask_zero),
    logit_soft_cap = check_number(logit_soft_cap, above = 0, null = TRUE)
  )
  dots <- check_dots(..., .known = layer_dots)
  make_layer(object, "reversible_embedding", config, dots)
}

embed_either_way <- function(layer, inputs, reverse = FALSE) {
  config <- layer$config
  shape <- c(config$input_dim, config$output_dim)
  table <- declared_weight(layer, "embeddings", shape)
  back <- if (config$tie_weights) op_transpose(table) else declared_weight(
    layer, "reverse_embeddings", rev(shape), initializer = config$embeddings_initializer
  )
  if (!check_flag(reverse)) {
    y <- call_engine_layer("embedding", config, list(with_sample_axis(inputs)), list(table))
    return(if (rank_of(inputs) == 1) op_squeeze(y, 2) else y)
  }
  logits <- primitive("matmul", inputs, back)
  cap <- config$logit_soft_cap
  if (is.null(cap)) logits else cap * tanh(logits / cap)
}

define_layer(
  "reversible_embedding",
  call = embed_either_way, reads_steps = TRUE, makes_mask = function(config) config$mask_zero,
  token_count = function(config) config$input_dim, activation = function(config) "linear"
)

#' Mask the padding of sequences
#'
#' A mask marks the time steps of a sequence that are padding, so that later layers ignore them.
#' Padding can be anywhere in a sequence, or all of it. `layer_masking()` masks each step in which
#' all features equal `mask_value`. For tokens, `layer_embedding(mask_zero = TRUE)` masks token 0.
#'
#' Layers use the mask as follows:
#'
#' * Recurrent layers keep their state unchanged at masked steps.
#' * Pooling, batch normalisation, losses and metrics leave masked steps out. The loss is the mean
#'   over the unmasked steps of a batch, so minnow can't split such a batch to save memory.
#' * Layers that work on each step separately, such as dense layers, pass the mask on. A sum or a
#'   concatenation masks the steps that are masked in all of its inputs.
#' * Convolution, flattening and reshaping drop the mask, with a warning. So does a sum or a
#'   concatenation if one of its inputs has no mask.
#' * These layers also warn inside a wrapper or a [Model()]. [layer_time_distributed()] keeps the
#'   mask of whole steps, whatever its layer does.
#' * Activity regularizers ignore the mask.
#'
#' Put `layer_masking()` before any layer that changes the padding values, such as a normalisation.
#' It also replaces any earlier mask. You get a warning if the padding ends up unmasked for either
#' reason. Masked steps still need valid labels. A batch that is all padding has a loss of 0.
#'
#' There are two differences from Keras. Keras's pooling layers ignore masks, except for global
#' average pooling. Keras also does not reverse the mask when `go_backwards` returns a reversed
#' sequence.
#'
#' @inheritParams layer_dense
#' @param mask_value The value that marks padding.
#' @inherit layer_dense return
#' @examples
#' model <- keras_model_sequential() |>
#'   layer_masking(-1) |>
#'   layer_global_average_pooling_1d()
#' predict(model, array(c(2, 4, -1, -1), c(1, 4, 1)), verbose = 0)
#' @family layers
#' @export
layer_masking <- function(object, mask_value = 0, ...) {
  dots <- check_dots(..., .known = layer_dots)
  make_layer(object, "masking", list(mask_value = check_number(mask_value)), dots)
}

define_layer(
  "masking",
  reads_steps = TRUE, keeps_features = TRUE, makes_mask = function(config) TRUE
)
