# A fold has the rows that it trains on, `training`, and those that it is evaluated on, `held_out`.
# One that `is_ordered` has them in order of time.
new_fold <- function(training, held_out) list(training = training, held_out = held_out)

# Returns a number of folds, or the folds themselves.
check_folds <- function(folds, rows, y = NULL) {
  if (inherits(folds, "minnow_rolling_folds")) {
    return(roll_folds(folds, rows, y))
  }
  if (inherits(folds, c("rset", "rsplit"))) {
    splits <- if (inherits(folds, "rset")) folds$splits else list(folds)
    return(lapply(unname(splits), fold_of_split, rows))
  }
  if (is.numeric(folds) && length(folds) == 1) {
    if (check_whole(folds, min = 2) > rows) {
      abort_input(sprintf("%s can't make %s.", counted(rows, "row"), counted(folds, "fold")))
    }
    return(as.double(folds))
  }
  folds_of_ids(check_fold_ids(folds, rows))
}

check_fold_ids <- function(folds, rows) {
  if (!is.atomic(folds) || length(folds) != rows || anyNA(folds) || length(unique(folds)) < 2) {
    abort_argument(
      "folds", sprintf("a count, the fold of each of the %s rows, or resamples", whole(rows)),
      folds, "It takes two folds or more, and no NA."
    )
  }
  folds
}

# Resamples hold the data that they were made from, and a vector may name its rows.
warn_of_reordered_folds <- function(x, folds, rows) {
  if (inherits(folds, "rset")) folds <- folds$splits[[1]]
  if (inherits(folds, "rsplit")) folds <- folds$data
  moved <- if (is.data.frame(folds) && length(dim(x)) == 2) reordered_column(x, folds)
  if (is.null(moved)) {
    return(warn_of_row_order(list(x, folds), c("x", "folds"), rows))
  }
  warn_minnow(
    sprintf("`x` and the data of `folds` have the rows of %s in another order.", code(moved)),
    "Resamples go by position, so make them after you sort the rows."
  )
}

# The name of a column that has the same values in both tables, but not in the same rows.
reordered_column <- function(x, data) {
  is_moved <- function(name) {
    own <- as.vector(column_at(x, name))
    other <- as.vector(column_at(data, name))
    length(own) > 0 && !identical(own, other) && identical(sort(own), sort(other))
  }
  Find(is_moved, utils::head(intersect(colnames(x), names(data)), 20))
}

fold_of_split <- function(split, rows) {
  if (!has_package("rsample")) abort_input("Resamples need the package rsample.", "Install it.")
  if (NROW(split$data) != rows) {
    abort_input(sprintf(
      "`folds` resamples %s, but `x` has %s.", counted(NROW(split$data), "row"), whole(rows)
    ))
  }
  new_fold(
    training = check_rows(as.integer(split, data = "analysis"), rows, "analysis(folds)"),
    held_out = check_rows(as.integer(split, data = "assessment"), rows, "assessment(folds)")
  )
}

folds_of_ids <- function(ids) {
  ids <- match(ids, sort(unique(ids), method = "radix"))
  lapply(seq_len(max(ids)), function(id) new_fold(which(ids != id), which(ids == id)))
}

# NULL where the folds' numbers say as much.
fold_names <- function(folds) {
  labels <- if (is.atomic(folds) && length(folds) > 1) sort(unique(c(folds)), method = "radix")
  if (any(as.character(labels) != seq_along(labels))) make.unique(paste("fold", labels))
}

# Rows are dealt out in turn, one class after another.
make_folds <- function(folds, rows, y, model) {
  if (is.list(folds)) {
    return(folds)
  }
  dealt <- order(strata_of(y, model) %||% integer(rows), sample.int(rows), method = "radix")
  folds_of_ids(replace(integer(rows), dealt, rep_len(seq_len(folds), rows)))
}

# The classes of the first output that has any.
strata_of <- function(y, model) {
  heads <- model$compiled$heads
  if (is.null(y) || length(heads) == 0) {
    # A Model() has no outputs before it is built, so only labels tell of classes.
    parts <- lapply(if (is_bare_list(y)) y else list(y), \(part) plain_values(only_column(part)))
    return(as.vector(Find(is_labels, parts)))
  }
  names <- output_names(model)
  parts <- split_parts(y, length(names), names, "y", "output")
  classes <- Map(function(part, head) {
    part <- plain_values(only_column(part))
    if (is_labels(part)) {
      as.vector(part)
    } else if (length(dim(part)) > 2 || !is_crossentropy(head$loss)) {
      NULL
    } else if (NCOL(part) == 1) {
      round(as.vector(part))
    } else if (is_multiclass(head$loss) && !takes_class_numbers(head$loss)) {
      max.col(as.matrix(part), "first")
    }
  }, parts, heads)
  Find(Negate(is.null), classes)
}
