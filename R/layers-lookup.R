#' Map strings or integers to category indices
#'
#' These layers encode a categorical feature by looking up each string or whole number in a
#' vocabulary. Give the vocabulary, or learn it from data with [adapt()]. The indices start with the
#' mask token, if there is one, and then the indices for unknown (out-of-vocabulary) values. The
#' vocabulary follows, in order of decreasing frequency if it was learned. [get_vocabulary()]
#' returns the whole list.
#'
#' Call the layer directly on data, or put it directly after an input that no other layer uses. The
#' lookup runs in R, so whole numbers are exact up to 2^53, but a traced function can't call the
#' layer.
#'
#' @inheritParams layer_text_vectorization
#' @param max_tokens The maximum size of the vocabulary, including the special tokens.
#' @param num_oov_indices The number of indices for unknown values. With 0, an unknown value is an
#'   error. With several, an unknown number is assigned to one by its remainder. Strings can have at
#'   most one.
#' @param mask_token A value to treat as padding. It gets the index 0 if `output_mode = "int"`, and
#'   is otherwise dropped.
#' @param oov_token The value that represents unknown values in the vocabulary, and in the output
#'   with `invert = TRUE`.
#' @param vocabulary The values, or the path of a UTF-8 file with one on each line.
#' @param invert Whether to map indices back to values. This works only when you call the layer on
#'   data, and not in a model.
#' @param output_mode `"int"`, or `"tf_idf"`, or a mode of [layer_category_encoding()].
#' @param sparse,encoding,vocabulary_dtype Only the defaults are supported.
#' @inherit layer_dense return
#' @examples
#' species <- adapt(layer_string_lookup(output_mode = "one_hot"), iris$Species)
#' get_vocabulary(species)
#' species(c("setosa", "pumila"))
#' layer_integer_lookup(vocabulary = c(12, 36, 1138))(c(36, 7))
#' @family layers
#' @export
layer_string_lookup <- function(object, max_tokens = NULL, num_oov_indices = 1L, mask_token = NULL,
                                oov_token = "[UNK]", vocabulary = NULL, idf_weights = NULL,
                                invert = FALSE, output_mode = "int", pad_to_max_tokens = FALSE,
                                sparse = FALSE, encoding = "utf-8", name = NULL, ...) {
  require_defaults(encoding = "utf-8")
  if (check_whole(num_oov_indices, min = 0) > 1) {
    abort_unsupported("num_oov_indices", "minnow does not hash strings, so give 0 or 1.")
  }
  for (token in list(mask_token %||% "", oov_token)) {
    if (!is.character(token) || length(token) != 1) abort_argument("token", "a string", token)
  }
  dots <- c(list(name = name), check_dots(..., .known = layer_dots))
  make_lookup(object, "string_lookup", environment(), as_utf8, dots)
}

#' @rdname layer_string_lookup
#' @export
layer_integer_lookup <- function(object, max_tokens = NULL, num_oov_indices = 1L, mask_token = NULL,
                                 oov_token = -1L, vocabulary = NULL, vocabulary_dtype = "int64",
                                 idf_weights = NULL, invert = FALSE, output_mode = "int",
                                 sparse = FALSE, pad_to_max_tokens = FALSE, name = NULL, ...) {
  require_defaults(vocabulary_dtype = "int64")
  as_token <- function(x) as_digits(check_whole(x, min = -Inf, arg = "token"), "token")
  dots <- c(list(name = name), check_dots(..., .known = layer_dots))
  make_lookup(object, "integer_lookup", environment(), as_token, dots)
}

# Both kinds keep their tokens as text. `token_dtype` marks those that are numbers.
make_lookup <- function(object, kind, args, as_token, dots) {
  require_defaults(sparse = FALSE, .frame = args)
  config <- compact(list(
    max_tokens = check_whole(args$max_tokens, min = 2, null = TRUE, arg = "max_tokens"),
    num_oov_indices = check_whole(args$num_oov_indices, min = 0, arg = "num_oov_indices"),
    mask_token = if (!is.null(args$mask_token)) as_token(args$mask_token),
    oov_token = as_token(args$oov_token), invert = check_flag(args$invert, "invert"),
    output_mode = check_output_mode(args$output_mode, c("int", encoded_modes, "tf_idf")),
    pad_to_max_tokens = check_flag(args$pad_to_max_tokens, "pad_to_max_tokens"),
    token_dtype = args$vocabulary_dtype
  ))
  if (config$invert) require_defaults(output_mode = "int", .frame = args)
  if (config$pad_to_max_tokens && is.null(config$max_tokens)) {
    abort_input("`pad_to_max_tokens` needs `max_tokens`.")
  }
  if (!is.null(args$vocabulary)) {
    config <- with_vocabulary(config, args$vocabulary, args$idf_weights)
  }
  if (isTRUE(dots$dtype %in% input_dtypes)) dots$dtype <- NULL
  make_layer(object, kind, config, dots)
}

is_lookup <- function(config) !is.null(config$num_oov_indices)

has_numbers <- function(config) !is.null(config$token_dtype)

as_digits <- function(x, arg) {
  x <- plain_values(x)
  if (!(is.numeric(x) || is.logical(x)) || !all(is.finite(x) & x == trunc(x) & abs(x) <= 2^53)) {
    abort_argument(arg, "whole numbers", x, "`layer_string_lookup()` takes text and factors.")
  }
  # Adding zero drops the sign of a negative zero.
  sprintf("%.0f", x + 0)
}

from_digits <- function(tokens) utils::type.convert(tokens, as.is = TRUE)

# The tokens of any array, as an array of text.
lookup_tokens <- function(x, config, arg) {
  # as.matrix() would pad numbers to the widest in this data, and so make other tokens of them.
  if (is.data.frame(x) && ncol(x) > 1) {
    columns <- Map(lookup_tokens, x, list(config), paste0(arg, "$", names(x)))
    return(unname(do.call(cbind, columns)))
  }
  x <- unlisted(only_column(x))
  check_no_na(x, arg)
  tokens <- if (has_numbers(config)) as_digits(x, arg) else check_text(c(x), arg)
  array(tokens, dim(x) %||% length(x))
}

# From 0, or NA for the mask's token where that is left out.
lookup_numbers <- function(layer, tokens, arg) {
  config <- layer$config
  if (is.null(config$vocabulary)) abort_no_vocabulary(layer)
  specials <- length(special_tokens(config))
  numbers <- specials - 1L + match(tokens, ordinary_tokens(config))
  is_mask <- tokens %in% config$mask_token
  unknown <- is.na(numbers) & !is_mask
  places <- config$num_oov_indices
  if (places == 0 && any(unknown)) {
    abort_input(
      sprintf(
        "`%s` has %s, which layer '%s' does not know.", arg, quoted(tokens[unknown][1]), layer$name
      ),
      "Give it `num_oov_indices = 1` to take unknown values."
    )
  }
  remainders <- if (places > 1) as.double(tokens[unknown]) %% places else 0
  numbers[unknown] <- specials - places + remainders
  numbers[is_mask] <- if (config$output_mode == "int") 0L else NA
  array(as.integer(numbers), dim(tokens))
}

# For an array of any shape, whose last axis the modes that count go along.
encode_numbers <- function(numbers, config) {
  mode <- config$output_mode
  if (mode == "int") {
    return(numbers)
  }
  shape <- encoded_shape(dim(numbers), mode, text_width(config))
  check_size(shape, "The result", "Put the layer in a model, which keeps it sparse.")
  lines <- prod(utils::head(shape, -1))
  counts <- tabulate(numbers * lines + (seq_along(numbers) - 1) %% lines + 1, prod(shape))
  array(mode_values(counts, rep(seq_len(text_width(config)), each = lines), config), shape)
}

look_up_data <- function(layer, x) {
  config <- layer$config
  result <- if (config$invert) {
    look_back(layer, x)
  } else {
    encode_numbers(lookup_numbers(layer, lookup_tokens(x, config, "object"), "object"), config)
  }
  if (length(dim(result)) == 1) c(result) else result
}

look_back <- function(layer, x) {
  config <- layer$config
  if (is.null(config$vocabulary)) abort_no_vocabulary(layer)
  digits <- lookup_tokens(x, list(token_dtype = "int64"), "object")
  places <- match(as.double(digits), seq_along(config$vocabulary) - 1)
  tokens <- replace(config$vocabulary[places], is.na(places), config$oov_token)
  array(if (has_numbers(config)) from_digits(tokens) else tokens, dim(digits))
}

lookup_shape <- function(layer, shapes) {
  config <- layer$config
  if (length(shapes) != 1) abort_input(sprintf("Layer '%s' takes one input.", layer$name))
  if (config$invert) abort_unsupported("invert", "Call that layer on the model's predictions.")
  if (config$output_mode == "int") {
    return(shapes[[1]])
  }
  width <- text_width(config) %||% abort_no_vocabulary(layer)
  encoded_shape(c(NA, shapes[[1]]), config$output_mode, width)[-1]
}

lookup_table <- function(layer, x, arg, ...) {
  config <- layer$config
  tokens <- lookup_tokens(x, config, arg)
  if (length(dim(tokens)) == 1) dim(tokens) <- c(length(tokens), 1)
  if (!is_built(layer) && length(tokens) > nrow(tokens)) {
    abort_input(
      sprintf("A model that looks up several values of `%s` needs an `input_shape`.", arg)
    )
  }
  numbers <- lookup_numbers(layer, tokens, arg)
  shape <- lookup_shape(layer, list(dim(tokens)[-1]))
  if (config$output_mode == "int" || length(shape) > 1) {
    return(dense_table(encode_numbers(numbers, config), nrow(tokens), shape))
  }
  kept <- !is.na(numbers)
  count_table(numbers[kept], slice.index(tokens, 1)[kept], nrow(tokens), config)
}

adapt_lookup <- function(layer, data, steps) {
  config <- layer$config
  batches <- lapply(adapt_batches(data, steps), lookup_tokens, config, "data")
  rows <- vapply(batches, nrow, 0L)
  row <- Map(function(x, earlier) earlier + slice.index(x, 1), batches, cumsum(rows) - rows)
  found <- list(words = unlist(batches), row = unlist(row))
  renew_vocabulary(layer, with_learned_vocabulary(config, found, sum(rows)))
}

lookup_to_keras <- function(config, layer) {
  config$vocabulary <- as.list(ordinary_tokens(layer$config))
  if (!is.null(config$idf_weights)) {
    config$idf_weights <- utils::tail(config$idf_weights, length(config$vocabulary))
  }
  if (has_numbers(config)) {
    specials <- intersect(c("mask_token", "oov_token"), names(config))
    config[specials] <- lapply(config[specials], as.double)
    config$vocabulary <- lapply(config$vocabulary, as.double)
  }
  config[c("token_dtype", if (is.null(layer$config$vocabulary)) "vocabulary")] <- NULL
  config
}

vocabulary_methods <- list(
  adapt = function(.self, ...) adapt(.self, ...),
  get_vocabulary = function(.self, ...) get_vocabulary(.self, ...),
  set_vocabulary = function(.self, ...) set_vocabulary(.self, ...),
  vocabulary_size = function(.self) length(get_vocabulary(.self))
)

define_lookup <- function(kind) {
  define_layer(
    kind,
    reads_text = TRUE, activation = function(config) "unknown", adapt = adapt_lookup,
    run_in_r = look_up_data, text_shape = lookup_shape, text_table = lookup_table,
    methods = vocabulary_methods, to_keras = lookup_to_keras,
    from_keras = function(config, class) {
      if (identical(config$oov_method, "floormod")) config$oov_method <- NULL
      # Keras writes a NumPy array as an object around its values.
      arrays <- intersect(c("vocabulary", "idf_weights"), names(config))
      values <- function(x) if (is.list(x) && !is.null(x$class_name)) x$config$value else x
      replace(config, arrays, lapply(config[arrays], values))
    }
  )
}

define_lookup("string_lookup")
define_lookup("integer_lookup")
