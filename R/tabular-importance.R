#' Permutation importance and partial dependence
#'
#' These functions show which predictors a [minnow()] fit uses, and how.
#'
#' `feature_importance()` computes permutation importance. It shuffles one column at a time, and
#' measures the increase in the first error measure that `print()` reports. Give it rows that the
#' model was not trained on. On training rows, a column that only helped the model to overfit looks
#' important too.
#'
#' `partial_dependence()` sets a column to the same value in every row, averages the predictions,
#' and repeats this for a grid of values. For numbers and dates the grid runs from the 2nd to the
#' 98th percentile. For categories it has the most frequent levels.
#'
#' Both describe the model, and neither shows a causal effect. Correlated columns share their
#' importance, and changing one of them alone can make rows that could never occur.
#'
#' @param fit A fit from [minnow()].
#' @param data A data frame of predictors. For `feature_importance()`, it must also have the
#'   response.
#' @param variables The names of the columns to examine. The default is all predictors.
#' @param ... Must be empty.
#' @param y The response, if the fit was made from `x` and `y`.
#' @param weights Case weights, one for each row. This can be a column of `data`. By default all
#'   rows count equally, even if the fit had weights.
#' @param repeats The number of times to shuffle each column.
#' @param points The maximum number of grid values for each column.
#' @param type `"response"` or `"link"`, as in [predict()][predict.minnow_fit()].
#' @param max_rows The maximum number of rows to use. Larger data is sampled at random.
#' @param device Where to run, as in [use_device()].
#' @param x The result of one of these functions.
#' @param n The maximum number of columns to plot. With more than seven classes, the five whose
#'   predictions vary most are drawn in colour, and the others in grey.
#' @return A data frame with a `plot()` method.
#'   * `feature_importance()` has a row for each `variable`, with its `importance` and the
#'     `std_error` of that over the shuffles. The most important comes first.
#'   * `partial_dependence()` has the columns `variable`, `value` (a number, or `NA` for a
#'     category), `label` (the value as text), `outcome` (such as a class) and `prediction`.
#' @examples
#' motors <- mtcars[c("mpg", "wt", "hp", "am")]
#' fit <- minnow(mpg ~ ., motors, effort = "quick")
#' plot(feature_importance(fit, motors))
#' plot(partial_dependence(fit, motors, c("wt", "hp")))
#' @export
feature_importance <- function(fit, data, variables = NULL, ..., y = NULL, weights = NULL,
                               repeats = 5, max_rows = 2000, device = NULL) {
  check_dots(...)
  data <- explained_table(fit, data)
  variables <- check_variables(fit, variables)
  repeats <- check_whole(repeats)
  y <- observed_in(fit, data, y)
  weights <- row_numbers(eval(substitute(weights), data, parent.frame()), nrow(data), "weights")
  response <- response_like(
    fit$response$family, y, without_new_classes(fit$response, y, weights),
    tabular_eta(fit, data, device)$offset, fit$response$name
  )
  if (length(response$rows) < 2) abort_input("`data` needs at least two rows to shuffle.")
  response <- response_rows(response, some_rows(length(response$rows), max_rows))
  data <- data[response$rows, names(data) %in% fit$variables, drop = FALSE]
  # The offset stays as it was, even if its column is a predictor too.
  errors_of <- function(variable, values, copies) {
    changed <- predict_changed(fit, data, variable, values, copies, device)
    vapply(changed, function(found) response_measures(response, found$eta)[[1]], 0)
  }
  unshuffled <- response_measures(response, quiet_eta(fit, data, device)$eta)[1]
  rises <- warn_once(lapply(variables, function(variable) {
    rows <- c(replicate(repeats, sample.int(nrow(data))))
    errors_of(variable, take_rows(data[[variable]], rows), repeats) - unshuffled
  }))
  result <- data.frame(
    variable = variables, importance = vapply(rises, mean, 0),
    std_error = vapply(rises, stats::sd, 0) / sqrt(repeats)
  )
  structure(
    result[order(-result$importance), ],
    row.names = seq_along(variables), measure = names(unshuffled),
    class = c("minnow_importance", "data.frame")
  )
}

#' @rdname feature_importance
#' @export
partial_dependence <- function(fit, data, variables = NULL, ..., type = "response", points = 20,
                               weights = NULL, max_rows = 500, device = NULL) {
  check_dots(...)
  data <- explained_table(fit, data)
  variables <- check_variables(fit, variables)
  type <- check_choice(type, c("response", "link"))
  points <- check_whole(points, min = 2)
  weights <- eval(substitute(weights), data, parent.frame()) %||% rep(1, nrow(data))
  weights <- check_weights(weights, nrow(data), "weights")
  rows <- which(weights > 0 & !is.na(tabular_eta(fit, data, device)$offset %||% 0))
  if (length(rows) == 0) abort_input("No row of `data` has an offset and a weight above 0.")
  data <- data[rows, names(data) %in% fit$variables, drop = FALSE]
  sampled <- some_rows(length(rows), max_rows)
  weights <- weights[rows][sampled] / sum(weights[rows][sampled])
  curves <- warn_once(lapply(variables, function(variable) {
    grid <- dependence_grid(data[[variable]], points, variable, fit$encoder[[variable]]$kind)
    changed <- predict_changed(
      fit, data[sampled, , drop = FALSE], variable, rep(grid, each = length(sampled)), length(grid),
      device
    )
    means <- do.call(rbind, lapply(changed, function(found) {
      crossprod(weights, dependence_values(fit$response, found, type))
    }))
    is_category <- is_labels(grid)
    data.frame(
      variable = variable, value = if (is_category) NA_real_ else as.double(grid),
      label = if (is_category) as.character(grid) else format(grid, trim = TRUE),
      outcome = colnames(means)[col(means)], prediction = c(means)
    )
  }))
  structure(
    do.call(rbind, curves),
    label = dependence_label(fit$response, type), class = c("minnow_dependence", "data.frame")
  )
}

explained_table <- function(fit, data) {
  if (!inherits(fit, "minnow_fit")) abort_argument("fit", "a fit from `minnow()`", fit)
  if (missing(data)) abort_input("`data` is missing.", "A fit keeps no copy of its table.")
  columns <- named_columns(fit$terms, data, "data")
  if (length(columns) == 0 || NROW(columns[[1]]) == 0) abort_input("`data` has no rows.")
  structure(bare_frame(columns), row_ids = row_ids(data))
}

observed_in <- function(fit, data, y) {
  if (is.null(y) && is.null(fit$formula)) {
    abort_input("This fit was made from `x` and `y`, so `y` is needed.")
  }
  y <- y %||% tabular_observed(fit, data)
  if (NROW(y) != nrow(data)) abort_argument("y", "one value for each row of the data", y)
  rows <- stats::setNames(seq_len(nrow(data)), attr(data, "row_ids"))
  warn_of_row_order(list(rows, y), c("data", "y"), nrow(data))
  y
}

bare_frame <- function(columns) {
  structure(c(columns), row.names = seq_len(NROW(columns[[1]])), class = "data.frame")
}

# The `weights`, with 0 where a class that training lacked would make the error infinite.
without_new_classes <- function(response, y, weights) {
  family <- response$family
  y <- only_column(y)
  if (!has_classes(family) || isTRUE(family$is_proportion) || NCOL(y) > 1) {
    return(weights)
  }
  is_new <- !is.na(y) & is.na(level_codes(as.factor(y), as_utf8(family$levels)))
  # If all are new, then they are coded in another way, which is an error.
  if (!any(is_new) || all(is_new | is.na(y))) {
    return(weights)
  }
  warn_minnow(sprintf(
    "Left out %s of classes that training lacked: %s.", counted(sum(is_new), "row"),
    listing(quoted(unique(y[is_new])))
  ))
  (weights %||% 1) * !is_new
}

check_variables <- function(fit, variables) {
  known <- predictor_names(fit)
  if (length(known) == 0) abort_input("The fit has no predictors.")
  if (is.null(variables)) {
    return(known)
  }
  if (!is.character(variables) || length(variables) == 0) {
    abort_argument("variables", "the names of columns", variables)
  }
  unknown <- setdiff(variables, known)
  if (length(unknown) > 0) {
    abort_input(
      sprintf("%s is not a predictor of this fit.", code(unknown[1])),
      sprintf("Those are %s.", listing(code(known)))
    )
  }
  unique(variables)
}

predictor_names <- function(fit) {
  is_used <- vapply(fit$encoder, is_used_column, NA)
  intersect(fit$variables, unlist(lapply(fit$terms$calls[is_used], all.vars)))
}

some_rows <- function(count, max_rows) {
  if (!identical(max_rows, Inf)) check_whole(max_rows, min = 2)
  if (count > max_rows) sort(sample.int(count, max_rows)) else seq_len(count)
}

# Whatever there is to say of the data was said when all of it was predicted. But changing one
# column alone can make rows that a rank-deficient fit can't estimate.
quiet_eta <- function(fit, data, device) {
  withCallingHandlers(tabular_eta(fit, data, device), minnow_warning = function(warning) {
    if (!inherits(warning, "minnow_rank_warning")) invokeRestart("muffleWarning")
  })
}

# Predicts `copies` of `data` at once, with `values` as one column. Gives a result for each copy.
predict_changed <- function(fit, data, variable, values, copies, device) {
  rows <- rep(seq_len(nrow(data)), copies)
  stacked <- lapply(data, take_rows, rows)
  stacked[[variable]] <- values
  found <- quiet_eta(fit, bare_frame(stacked), device)
  lapply(split(seq_along(rows), by_column(seq_len(copies), nrow(data))), function(i) {
    list(eta = found$eta[i, , drop = FALSE], offset = found$offset[i])
  })
}

# Values that occur, so that they keep the column's class.
dependence_grid <- function(column, points, name, kind) {
  if (NCOL(column) > 1 || is.data.frame(column)) {
    abort_input(sprintf("%s has several columns, so it has no one curve.", code(name)))
  }
  if (is.array(column)) column <- as.vector(column)
  if (inherits(column, "POSIXlt")) column <- as.POSIXct(column)
  if (is.character(column) && isTRUE(kind %in% c("number", "date", "time"))) {
    column <- text_as_values(column)
  }
  if (!is_labels(column)) column <- column[is.finite(as.double(plain_values(column)))]
  column <- sort(column)
  distinct <- unique(column)
  if (length(distinct) == 0) {
    abort_input(sprintf("%s has no values in `data`.", code(name)), "Leave it out of `variables`.")
  }
  if (length(distinct) <= points) {
    column[!duplicated(column)]
  } else if (is_labels(column)) {
    distinct[sort(order(-tabulate(match(column, distinct)))[seq_len(points)])]
  } else {
    grid <- column[ceiling(length(column) * seq(0.02, 0.98, length.out = points))]
    grid[!duplicated(grid)]
  }
}

# A matrix whose columns are named by their outcomes.
dependence_values <- function(response, found, type) {
  family <- response$family
  link <- family_link(family, found$eta, found$offset)
  values <- as.matrix(
    if (type == "link") shown_link(family, link) else family_record(family)$mean(family, link)
  )
  if (family$name == "binomial") values <- values[, ncol(values), drop = FALSE]
  colnames(values) <- colnames(values) %||% if (has_classes(family)) {
    utils::tail(family$levels, ncol(values))
  } else if (family$name == "quantile") {
    percent_labels(family$probs)
  } else {
    paste0(response$name, if (ncol(values) > 1) paste0("[", seq_len(ncol(values)), "]"))
  }
  values
}

dependence_label <- function(response, type) {
  family <- response$family
  if (type == "link") {
    "link"
  } else if (family$name == "binomial") {
    paste("probability of", family$levels[2])
  } else if (has_classes(family)) {
    "probability"
  } else if (family$name == "cox") {
    "relative hazard"
  } else {
    response$name
  }
}
