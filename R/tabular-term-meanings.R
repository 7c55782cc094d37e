# Has a formula's term mean on new rows what it did in training, or warns that it can't.

# An empty vector of the class of each of the `variables` that a call among `calls` reads.
variable_types <- function(calls, variables, frame) {
  read <- variables[variables %in% unlist(lapply(Filter(is.call, calls), all.vars))]
  compact(lapply(mget(unique(read), frame, inherits = TRUE), function(x) {
    if (!is.null(dim(x))) {
      structure(numeric(), column_names = distinct_names(x))
    } else if (is.factor(x)) {
      factor(NULL, levels(x), exclude = NULL, ordered = is.ordered(x))
    } else if (is.character(x)) {
      structure(character(), has_zeros = any(matches("^0[0-9]+$", unique(x))))
    } else if (inherits(x, "Date")) {
      .Date(numeric())
    } else if (inherits(x, "POSIXct")) {
      .POSIXct(numeric(), time_details(x, NULL)$zone)
    } else if (is_duration(x)) {
      .difftime(numeric(), units(plain_duration(x)))
    } else if (is.atomic(x) && !is.object(x)) {
      vector(typeof(x))
    }
  }))
}

# Otherwise `age > 18` would compare text alphabetically, and `scores[grade]` would use other codes.
as_trained_type <- function(values, type, name) {
  warn_of_lost_text(values, type, name)
  if (!is.atomic(values) || !is.null(dim(values))) {
    in_known_order(values, attr(type, "column_names"), name)
  } else if (is.factor(type)) {
    labels <- as.character(if (is.numeric(values)) as_labels(values, levels(type)) else values)
    labels <- spelled_as_known(labels, levels(type))
    levels <- with_new_levels(type, labels, values, name)
    factor(labels, levels, exclude = NULL, ordered = is.ordered(type))
  } else if (inherits(type, "Date")) {
    if (inherits(values, "Date")) values else as.Date(as_times(values, new_column(name, "date", 0)))
  } else if (inherits(type, "POSIXct")) {
    zone <- attr(type, "tzone")
    .POSIXct(as_times(values, new_column(name, "time", 0, list(zone = zone))), zone)
  } else if (inherits(type, "difftime") && is_duration(values)) {
    in_units(values, units(type))
  } else {
    as_plain_type(values, type, name)
  }
}

# A reader takes "01234" for a number, and a column of nothing but "F" for logical.
warn_of_lost_text <- function(values, type, name) {
  was_text <- is.character(type) || (is.factor(type) && !all(levels(type) %in% c(FALSE, TRUE, NA)))
  change <- if (is.numeric(values) && isTRUE(attr(type, "has_zeros"))) {
    "has numbers, but in training it had text with leading zeros"
  } else if (is.logical(values) && was_text && !all(is.na(values))) {
    "is logical, but in training it had text"
  }
  if (!is.null(change)) {
    warn_minnow(sprintf("%s %s.", code(name), change), "Read it as text, with `colClasses`.")
  }
}

as_plain_type <- function(values, type, name) {
  if (!is.character(values) && !is.factor(values)) {
    as_storage_of(plain_values(values), type)
  } else if (is.character(type)) {
    as.character(values)
  } else {
    numbers <- number_parts(values, new_column(name, "number", 0))$value
    if (is.logical(type)) as.logical(numbers) else numbers
  }
}

# R spells 100000 as "1e+05" if it is a double, which shows in terms that make labels.
as_storage_of <- function(values, type) {
  if (is.object(values) || !is.numeric(values) || !is.numeric(type)) {
    return(values)
  }
  fits <- all(values == trunc(values) & abs(values) <= .Machine$integer.max, na.rm = TRUE)
  if (is.integer(type) && fits) as.integer(values) else as.double(values)
}

# New levels come last, unless the `values` give them a place in the order.
with_new_levels <- function(type, labels, values, name) {
  known <- levels(type)
  new <- setdiff(labels, c(known, NA))
  if (length(new) > 0 && is.ordered(type)) {
    if (is.ordered(values) && identical(intersect(levels(values), known), known)) {
      return(levels(values))
    }
    warn_minnow(
      sprintf("%s has the new level %s, which counts as its highest.", code(name), quoted(new[1])),
      "To place it, give an ordered factor with the old levels and the new."
    )
  }
  c(known, new)
}

# R chooses the unit of `end - start` by the shortest span among the rows at hand.
with_fixed_units <- function(call, frame) {
  if (!is.call(call)) {
    return(call)
  }
  for (i in seq_along(call)[-1]) {
    if (is.call(call[[i]])) call[[i]] <- with_fixed_units(call[[i]], frame)
  }
  if (length(call) == 3 && deparse1(call[[1]]) %in% c("-", "difftime")) {
    value_of <- function(part) tryCatch(suppressWarnings(eval(part, frame)), error = ignore)
    span <- value_of(call)
    if (inherits(span, "difftime") &&
      (call[[1]] == "difftime" || inherits(value_of(call[[2]]), "POSIXt"))) {
      call[[1]] <- quote(difftime)
      call$units <- units(span)
    }
  }
  call
}

# `as.numeric(grade)` gives a factor's codes, and new data may have its levels in other places.
with_fixed_codes <- function(call, columns) {
  gives_codes <- length(call) == 2 && is.name(call[[2]]) &&
    deparse1(call[[1]]) %in% c("as.numeric", "as.double", "as.integer", "unclass")
  column <- if (gives_codes) columns[[as.character(call[[2]])]]
  if (is.factor(column)) {
    call[[2]] <- bquote(factor(.(call[[2]]), .(levels(column)), exclude = NULL))
    return(call)
  }
  for (i in seq_along(call)[-1]) {
    if (is.call(call[[i]])) call[[i]] <- with_fixed_codes(call[[i]], columns)
  }
  call
}

# A term such as `x - mean(x)` is worked out again on new data, where it means something else.
warn_of_pooled_terms <- function(calls, values, variables, frame) {
  for (name in names(calls)) {
    columns <- mget(intersect(all.vars(calls[[name]]), variables), frame, inherits = TRUE)
    differs <- function(rows) {
      own <- lapply(columns, take_rows, rows)
      alone <- tryCatch(suppressWarnings(eval(calls[[name]], own, frame)), error = ignore)
      wanted <- as.vector(take_rows(values[[name]], rows))
      # By itself, an NA may be of another type.
      !is.null(alone) && !all(is.na(alone), is.na(wanted)) &&
        !isTRUE(all.equal(as.vector(alone), wanted, check.attributes = FALSE))
    }
    if (any(vapply(trial_rows(columns, NROW(values[[name]])), differs, NA))) {
      warn_minnow(
        sprintf("%s depends on the other rows, so it will differ on new data.", code(name)),
        "Give the column as it is, or write the term with fixed numbers."
      )
    }
  }
}

# What a term does with an NA, or with a value that it can't read, may not have shown in training.
review_new_terms <- function(calls, values, encoder, variables, frame) {
  for (name in names(Filter(is.call, calls))) {
    columns <- mget(intersect(all.vars(calls[[name]]), variables), frame, inherits = TRUE)
    is_known <- Reduce(`&`, lapply(columns, Negate(rows_with_na)), TRUE)
    lost <- sum(is_known & rows_with_na(values[[name]]))
    if (lost > 0 && encoder[[name]]$missing == 0) {
      warn_minnow(
        sprintf("%s turns %s into NA, which is imputed.", code(name), counted(lost, "known value")),
        "Give values in the range and the format that the term expects."
      )
    }
    if (!all(is_known)) warn_of_pooled_terms(calls[name], values, variables, frame)
  }
}

rows_with_na <- function(x) rowSums(as.matrix(is.na(x))) > 0

# Sets of rows to work a term out on. A cap shows only at a column's ends, an imputed mean only at
# an NA, pooled levels only at a rare one, and quantiles need several rows.
trial_rows <- function(columns, count) {
  telling <- lapply(Filter(function(x) is.numeric(x) && length(x) == count, columns), function(x) {
    some <- spaced_rows(count, 1000)
    lower_half <- sort(utils::head(some[order(x[some])], length(some) / 2))
    list(which.min(x), which.max(x), utils::head(which(is.na(x)), 1), lower_half)
  })
  rare <- lapply(Filter(function(x) is_labels(x) && length(x) == count, columns), function(x) {
    firsts <- match(x, x)
    which.min(tabulate(firsts, count)[firsts])
  })
  Filter(length, c(spaced_rows(count, 5), unlist(telling, recursive = FALSE), rare))
}
