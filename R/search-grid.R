# The candidates of a search.

# Returns a data frame, with strings for factors.
check_grid <- function(grid, build) {
  if (is.list(grid) && any(vapply(grid, inherits, NA, c("minnow_range", "param")))) {
    abort_input("`grid` has a range.", "List its values, or use `random_search()`.")
  }
  if (!is.list(grid) || length(grid) == 0 || !all(vapply(grid, is_grid_column, NA))) {
    abort_argument(
      "grid", "a data frame, or a named list of vectors or lists with at least one value", grid
    )
  }
  check_setting_names(names(grid) %||% "", build, "grid")
  check_fit_settings(grid, "grid")
  columns <- lapply(grid, plain_column)
  if (!is.data.frame(grid)) columns <- Map(`[`, columns, expand.grid(lapply(columns, seq_along)))
  list2DF(columns)
}

plain_column <- function(values) {
  unname(if (is.factor(values)) as.character(values) else unclass(values))
}

check_fit_settings <- function(columns, arg) {
  for (value in columns[["epochs"]]) check_whole(value, min = 0, arg = paste0(arg, "$epochs"))
  for (value in columns[["batch_size"]]) check_whole(value, arg = paste0(arg, "$batch_size"))
}

check_setting_names <- function(names, build, arg) {
  if (anyNA(names) || !all(nzchar(names)) || anyDuplicated(names)) {
    abort_input(sprintf("Each setting of `%s` needs a name of its own.", arg))
  }
  known <- union(names(formals(build)), c("epochs", "batch_size"))
  unknown <- if (!"..." %in% known) setdiff(names, known)
  if (length(unknown) > 0) {
    abort_input(
      sprintf("`%s` has `%s`, which is not an argument of `build`.", arg, unknown[1]),
      sprintf("It can have %s.", listing(code(known), Inf))
    )
  }
  for (name in intersect(setdiff(names, known), c("validation_split", "validation_data"))) {
    warn_minnow(
      sprintf("`%s` has `%s`, which goes to the `...` of `build` and not to `fit()`.", arg, name),
      "Only `epochs` and `batch_size` go to both. Run a search for each of its values."
    )
  }
}

is_grid_column <- function(values) {
  is_list <- is_bare_list(values) || inherits(values, "AsIs")
  (is.atomic(values) || is_list) && length(values) > 0 && length(dim(values)) < 2
}

# A named list of settings for each.
candidates_of <- function(grid) lapply(seq_len(nrow(grid)), function(i) lapply(grid, `[[`, i))

# Text for each value of a setting.
setting_labels <- function(values) {
  label <- function(value) {
    if (is.atomic(value) || is.null(value)) {
      return(toString(format(value %||% "NULL", digits = 4, trim = TRUE, justify = "none")))
    }
    if (inherits(value, c("minnow_optimizer", "minnow_score"))) value$name else class(value)[1]
  }
  distinct <- unique(values)
  places <- if (is.list(values)) {
    vapply(values, position_of, 0L, distinct)
  } else {
    match(values, distinct)
  }
  make.unique(vapply(distinct, label, ""), " #")[places]
}
