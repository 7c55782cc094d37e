#' The data that models take
#'
#' @section Inputs:
#' `x` can be:
#' * A numeric, integer or logical matrix or array, with samples along the first axis.
#' * A data frame, tibble or data.table. Factor columns are one-hot encoded. The model keeps the
#'   column names and levels that it was first trained on, and matches later data by their exact
#'   names, ignoring other columns.
#' * A sparse `Matrix`, which is expanded one batch at a time.
#' * A vector: many samples if the input has one feature, and otherwise one sample.
#' * A list of these for a model with several inputs, by name or by position. Or a data frame that
#'   has a column of each input's name.
#' * Text, for a model that starts with [layer_text_vectorization()].
#' * A data set of [images][image_dataset_from_directory()] or of
#'   [windows][timeseries_dataset_from_array()], which brings its own targets. So does a
#'   [pipeline][tensor_slices_dataset()].
#' * A generator: an R function that returns a batch as `list(x, y)` or `list(x, y, sample_weight)`
#'   each time it is called. It ends a pass over its data by returning `NULL`, and must then start
#'   again. One that never ends needs a number of steps. It is not shuffled, and it runs on R's
#'   own thread.
#'
#' The column names of a matrix are kept and matched too, even within a data frame, as are the names
#' of an array's last axis. Where they are not all found, columns are taken by position, with a
#' warning if they have other names. A known name that then stands in another place is an error.
#' After training on a matrix of one column, that column may have any name.
#'
#' A 64-bit integer or a labelled vector is read by its values, and SPSS's user-missing codes are
#' missing. A factor with an `NA` level takes `NA` as that level.
#'
#' A sequential model without an input shape takes it from the first data that it sees. If it
#' reads sequences and does not flatten them, their length stays [open][shape()].
#'
#' @section Targets:
#' `y` is an array, a data frame or a vector, or a list of these for several outputs. Classes can be
#' numbers, counted from 0, or a factor, or character or logical labels. The model keeps the levels:
#' they name the columns of its predictions, and `predict(type = "class")` returns them. Character
#' labels are sorted by their bytes. Two levels can share one unit, which then gives the probability
#' of the second.
#'
#' Later targets are matched by name wherever both sides have names:
#' * A factor of `1` and `0` is matched to a model that was trained on those numbers.
#' * Numbers are class numbers wherever they can be, with a warning if they also spell the model's
#'   levels. Otherwise those that spell the levels, such as 1 to 3, are the levels. The first
#'   targets of a call settle this for its later batches and its validation data.
#' * The columns of a data frame or matrix, or the last axis of an array, one-hot or not, are put in
#'   the model's order. An array that shares no name goes by position.
#'
#' Predictions are in that order too, and a data frame of targets names them. If they have no names,
#' and stand for columns that `x` now has in another order, there is a warning.
#'
#' A model whose output is that of a trained model, as it is or after an activation, has that
#' model's classes. [load_model_weights()] brings the columns and classes of the weights. Data that
#' does not suit them is read as it would have been before, with a warning, but `fit()` takes labels
#' that are all new for a new task. Trained models that are joined get a warning if they have their
#' columns or classes in different orders.
#'
#' @section Checks:
#' Data in memory is checked before the first update, and a generator's batches as they come. A
#' missing or infinite value, text, a label or token out of range or a wrong shape is a
#' `minnow_input_error` that names the argument and the first row and column.
#'
#' minnow never guesses what text means. Where a file seems to have been misread, the error says
#' how: the wrong separator, decimal commas, a title above the header, a mark for missing values, or
#' a name in another letter case. A factor that looks misread gets an error too, or a warning if it
#' might hold codes. Dates must be made numbers first.
#'
#' Rows are paired by position, with a warning if inputs, targets or weights have the same row names
#' in different orders. A data frame's row numbers count as names unless they are all of 1 to n, as
#' sorting leaves them. Inputs are concatenated by position too, with a warning if the next layer
#' knows their columns in another order.
#'
#' A model warns of data that was prepared unlike its training data: pixels from 0 to 255 against 0
#' to 1, or tokens that are padded on the other side or to a very different length, without a mask.
#' A search and [minnow_mlp()] warn if a target is one of the named columns of `x`, even with its
#' classes coded otherwise, unless `preprocess` removes it.
#'
#' There is a warning for targets between 0 and 1 with a metric that needs classes, for blank
#' labels, for levels that differ only in white space, and for validation rows of which a tenth are
#' copies of training rows. Equal rows are put down to chance where rows that differ by one step are
#' as common, as in coarse measurements or a few categories. A generator's rows are not compared.
#'
#' @section Limits:
#' Each of these is checked before any work is done. [minnow-graphs] has the limits on layers.
#' * Data has fewer than 2^31 rows, and one sample or one weight fewer than 2^31 elements. So has
#'   the result of [to_categorical()], [pad_sequences()] or [layer_text_vectorization()].
#' * There are at most 2^24 (16,777,216) tokens or classes, since float32 holds no larger whole
#'   numbers exactly.
#' * Values are rounded to float32, which has about 7 digits and reaches 3.4e38.
#'
#' @name minnow-data
#' @examples
#' model <- keras_model_sequential() |>
#'   layer_dense(1) |>
#'   compile(optimizer_adam(0.5), "mse")
#' fit(model, warpbreaks[c("wool", "tension")], warpbreaks$breaks, epochs = 50, verbose = 0)
#' predict(model, data.frame(tension = "H", wool = "B"))
NULL

# Checks data for a model, and reads it by the `known` encodings. The model is not told.
check_data <- function(model, x, y, sample_weight = NULL, class_weight = NULL,
                       known = known_encodings(model), args = c("x", "y", "sample_weight")) {
  inputs <- input_tables(model, x, known, args[1])
  if (is.null(y) && !may_lack_targets(model, known$mode == "train")) {
    abort_input(sprintf("`%s` is missing.", args[2]), "Give the targets, or a generator as `x`.")
  }
  if (is_bare_list(x) || is.list(y) || !is.null(attributes(y)) || !is.null(sample_weight)) {
    warn_of_row_order(list(x, y, sample_weight), args, inputs[[1]]$rows)
  }
  check_targets(model, inputs, y, sample_weight, class_weight, known, args)
}

# The same, for `inputs` that are tables already.
check_targets <- function(model, inputs, y, sample_weight, class_weight, known, args) {
  known <- with_room(known, model)
  count <- length(model$compiled$heads)
  if (count > 1 && is_bare_list(y)) y <- with_unread_targets(y, model, inputs[[1]]$rows)
  targets <- parts <- if (!is.null(y)) split_parts(y, count, output_names(model), args[2], "output")
  is_weighted <- !is.null(sample_weight) || !is.null(class_weight)
  if (is.null(y) && is_weighted) abort_unsupported("sample_weight", "Weights need targets.")
  form <- if (isTRUE(model$compiled$is_traced)) {
    data_form(model, parts, inputs, sample_weight, class_weight, known)
  }
  if (!is.null(form)) trace_for_data(model, form)
  heads <- settled_heads(model)[seq_along(parts)]
  shapes <- output_shapes(model, fed_shapes_of(inputs))
  for (i in seq_along(parts)) {
    read <- if (takes_any_targets(heads[[i]]$loss)) function_target_table else target_table
    targets[[i]] <- read(
      parts[[i]], inputs[[1]]$rows, shapes[[i]], heads[[i]]$loss, known$classes[[i]],
      names(parts)[i], known$readings[[i]], trains_model(known)
    )
  }
  rows <- common_rows(c(inputs, targets))
  if (rows == 0) abort_input(sprintf("`%s` has no rows.", args[1]))
  if (length(parts) > 1) {
    warn_of_swaps(parts, lapply(known$classes, class_names), output_names(model))
  }
  weights <- weight_tables(model, targets, shapes, rows, sample_weight, class_weight, args[3])
  # Class weights are for training only.
  evaluation_weights <- if (is.null(class_weight)) {
    weights
  } else {
    weight_tables(model, targets, shapes, rows, sample_weight, NULL, args[3])
  }
  data <- new_checked_data(inputs, targets, weights, evaluation_weights, rows, heads, known)
  data$form <- form
  review_targets(model, data, known)
  data
}

# The first `given` of its `tables` are the inputs and targets, and the others are weights. Its
# `columns` and `classes` are those that were `known`, with what this data adds.
new_checked_data <- function(inputs, targets, weights, evaluation_weights, rows, heads, known) {
  columns <- shapes <- vector("list", length(inputs))
  text_inputs <- NULL
  has_open_axes <- FALSE
  for (i in seq_along(inputs)) {
    columns[i] <- list(columns_after(known$columns[[i]], inputs[[i]]$columns))
    shapes[[i]] <- inputs[[i]]$fed_shape
    if (isTRUE(inputs[[i]]$is_text)) text_inputs <- c(text_inputs, i)
    has_open_axes <- has_open_axes || inputs[[i]]$is_open
  }
  list(
    tables = c(inputs, targets, weights),
    evaluation_tables = c(inputs, targets, evaluation_weights),
    given = length(inputs) + length(targets), rows = rows, targets = targets, heads = heads,
    shapes = shapes, has_open_axes = has_open_axes, text_inputs = text_inputs,
    columns = columns, classes = unname(lapply_or_null(targets, `[[`, "classes"))
  )
}

# An output without a loss or a metric needs no targets, but the engine takes some for each.
with_unread_targets <- function(y, model, rows) {
  is_unread <- function(head) isTRUE(head$loss$is_absent) && length(head$metrics) == 0
  unread <- which(vapply(model$compiled$heads, is_unread, NA) & length(model$own_steps) == 0)
  keys <- if (is.null(names(y))) intersect(unread, seq_along(y)) else output_names(model)[unread]
  for (key in keys) if (is.null(y[[key]])) y[[key]] <- numeric(rows)
  y
}

# One part for each of the `count` that are `wanted`, named as errors should name it.
split_parts <- function(x, count, wanted, arg, noun) {
  if (count == 1 && !is_bare_list(x)) {
    return(`names<-`(list(x), arg))
  }
  if (!is_bare_list(x) || (length(x) == 1 && length(wanted) == 1)) {
    parts <- match_list(if (is_bare_list(x)) unname(x) else list(x), wanted, arg, noun)
    return(stats::setNames(parts, arg))
  }
  keys <- if (is.null(names(x))) seq_along(wanted) else quoted(wanted)
  stats::setNames(match_list(x, wanted, arg, noun), sprintf("%s[[%s]]", arg, keys))
}

common_rows <- function(tables) {
  rows <- numeric(length(tables))
  for (i in seq_along(tables)) rows[i] <- tables[[i]]$rows
  if (any(rows != rows[1])) {
    other <- which(rows != rows[1])[1]
    abort_input(
      sprintf(
        "`%s` has %s, but `%s` has %s.", names(tables)[1], counted(rows[1], "row"),
        names(tables)[other], whole(rows[other])
      ),
      "Each needs one row for every sample."
    )
  }
  rows[[1]]
}
