# A table's fit as data frames, for the generics that broom and tidymodels use.

#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' @importFrom generics augment
#' @export
generics::augment

#' @rdname print.minnow_fit
#' @export
tidy.minnow_fit <- function(x, ...) {
  check_dots(...)
  if (!is_linear_fit(x)) {
    return(member_table(x))
  }
  estimates <- as.matrix(stats::coef(x))
  data.frame(compact(list(
    outcome = colnames(estimates)[col(estimates)], term = rownames(estimates)[row(estimates)],
    estimate = c(estimates)
  )))
}

#' @rdname print.minnow_fit
#' @export
glance.minnow_fit <- function(x, ...) {
  check_dots(...)
  errors <- fit_errors(x)
  others <- as.list(errors[match(c("linear model", "base rate"), errors$model), 2])
  names(others) <- paste0(c("linear_", "base_"), names(errors)[2])
  data.frame(
    family = x$response$family$name, errors[1, -1, drop = FALSE], others, nobs = nobs(x),
    folds = length(unique(x$folds)), seconds = x$seconds
  )
}

#' @rdname print.minnow_fit
#' @export
augment.minnow_fit <- function(x, newdata = NULL, ..., new_data = NULL) {
  settings <- check_dots(..., .known = c("interval", "level", "device"))
  family <- x$response$family
  is_new <- !missing(newdata) || !missing(new_data)
  data <- if (is_new) one_table(newdata, new_data) else observed_frame(x$response)
  predicted <- function(...) {
    arguments <- c(list_dots(...), settings)
    do.call(function(...) if (is_new) predict(x, data, ...) else predict(x, ...), arguments)
  }
  added <- prediction_columns(family, predicted())
  if (has_point_prediction(family) && (!is_new || has_response(x, data))) {
    observed <- if (is_new) tabular_observed(x, data) else data[[1]]
    observed <- response_values(observed, x$response$name)
    if (!is_numeric_data(observed)) abort_argument(x$response$name, "numbers", observed)
    added$.resid <- observed - added$.pred
  }
  if (!is.data.frame(data)) data <- as.data.frame(data)
  warn_of_earlier_predictions(names(data), names(added))
  for (name in names(added)) data[[name]] <- added[[name]]
  # `[[<-` leaves a data.table unable to take `:=`.
  if (inherits(data, "data.table")) data.table::copy(data) else data
}

# An interval or a residual from an earlier call would be read as the new prediction's.
warn_of_earlier_predictions <- function(names, added) {
  left <- setdiff(names[matches("^[.](pred(_|$)|resid$)", names)], added)
  if (length(left) > 0 && any(added %in% names)) {
    warn_minnow(
      sprintf("The earlier predictions in the data are replaced, but not %s.", listing(code(left))),
      "Remove or rename the earlier columns first."
    )
  }
}

prediction_columns <- function(family, values) {
  if (!is.matrix(values)) {
    return(list(.pred = values))
  }
  columns <- lapply(seq_len(ncol(values)), function(j) unname(values[, j]))
  if (has_classes(family)) {
    used <- values[, match(family$levels, family$all_levels), drop = FALSE]
    class <- class_factor(family, likeliest(used))
    c(list(.pred_class = class), stats::setNames(columns, paste0(".pred_", colnames(values))))
  } else if (has_point_prediction(family)) {
    stats::setNames(columns, c(".pred", ".pred_lower", ".pred_upper"))
  } else {
    stats::setNames(columns, paste0(".pred_", seq_along(columns)))
  }
}

has_response <- function(fit, data) {
  names <- all.vars(fit$terms$response)
  length(names) > 0 && all(names %in% colnames(data))
}

observed_frame <- function(response) {
  family <- response$family
  y <- for_every_row(response, response$y)
  if (family$name == "cox") {
    return(data.frame(time = y[, 1], event = y[, 2]))
  }
  frame <- data.frame(row.names = seq_len(response$count))
  is_labels <- has_classes(family) && !isTRUE(family$is_proportion)
  frame[[response$name]] <- if (is_labels) class_factor(family, y + 1) else drop_one_column(y)
  frame
}
