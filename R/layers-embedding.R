#' Embedding layer
#'
#' Replaces each token, a whole number from 0, with its row of a learned table. A token that is out
#' of range is an error.
#'
#' @inheritParams layer_dense
#' @param input_dim The number of rows: one more than the largest token.
#' @param output_dim The length of each row.
#' @param embeddings_initializer See [initializers]. `initializer_constant()` can hold a whole
#'   table.
#' @param embeddings_regularizer See [regularizers].
#' @param embeddings_constraint See [constraints].
#' @param lora_rank,lora_alpha Not supported.
#' @param mask_zero Whether token 0 is padding, which later layers [pass over][layer_masking()].
#' @param weights A pretrained table: a matrix, or a list that holds one. Add `trainable = FALSE` to
#'   keep it as it is. Straight after [layer_text_vectorization()], its rows are put in the order
#'   of the vocabulary if their names have all its words. Otherwise they go by position, and a model
#'   warns if that gives a word another's row.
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

#' An embedding that also gives logits
#'
#' Called on tokens, this is [layer_embedding()]. Called as `layer(x, reverse = TRUE)`, it turns
#' each vector into a logit for every token, as the last layer of a language model does.
#'
#' @inheritParams layer_embedding
#' @param tie_weights Whether the way back uses the same table, or one of its own.
#' @param reverse_dtype `NULL` or `"float32"`.
#' @param logit_soft_cap A bound that `tanh()` keeps the logits within.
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
#' A mask marks the steps that are only padding: on the left, on the right, inside, or throughout.
#' `layer_masking()` masks each step whose features all equal `mask_value`, and
#' `layer_embedding(mask_zero = TRUE)` masks token 0.
#'
#' * Recurrent layers carry their state over masked steps.
#' * Pooling, batch normalisation, losses and metrics leave them out. A loss is the mean over the
#'   batch's other steps, so such a batch can't be split to save memory.
#' * Layers that work on each step alone, such as dense ones, pass the mask on. A sum or a
#'   concatenation masks the steps that all of its inputs mask.
#' * Convolution, flattening and reshaping drop the mask, with a warning, and so does a sum or a
#'   concatenation with an input that has none. Activity regularizers ignore it.
#'
#' Put `layer_masking()` before any layer that changes the padding, such as a normalisation.
#' It replaces any earlier mask. A model warns where either leaves the padding unmasked.
#' Masked steps still need valid labels. A batch that is all padding counts as a loss of 0.
#'
#' Keras differs in two places: its pooling layers ignore masks, apart from the global average, and
#' it does not reverse the mask along with the sequence that `go_backwards` returns.
#'
#' @inheritParams layer_dense
#' @param mask_value The value of padding.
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
