# A table's formula as plain data, with no environment.

# `calls` give the predictors, and each of `products` lists those of one term. `variables` are the
# columns that they and the `offsets` read. `definitions` give all else that they use. Predictors
# that are `named` were asked for by name, and not by a dot. Columns that had no names are matched
# `by_position`. `types` are from variable_types().
new_terms <- function(calls, products = as.list(seq_along(calls)), variables = names(calls),
                      named = character(), response = NULL, offsets = list(), definitions = list(),
                      by_position = FALSE, types = list()) {
  list(
    calls = calls, products = products, variables = variables, named = named, response = response,
    offsets = offsets, definitions = definitions, by_position = by_position, types = types
  )
}

# A list of columns, with none copied that need not be.
table_columns <- function(data, arg) {
  if (isS4(data) && methods::is(data, "Matrix")) data <- as.matrix(data)
  if (is.atomic(data) && length(data) > 0 && is.null(dim(data))) data <- list(unname(data))
  if (is.matrix(data)) {
    data <- stats::setNames(lapply(seq_len(ncol(data)), function(j) data[, j]), colnames(data))
  }
  if (!is.data.frame(data) && !is_bare_list(data)) {
    abort_argument(arg, "a data frame or a matrix", data)
  }
  columns <- lapply(seq_along(data), function(j) .subset2(data, j))
  given <- names_or_blanks(data)
  is_blank <- is.na(given) | given == ""
  names(columns) <- make.unique(replace(given, is_blank, sprintf("V%d", which(is_blank))))
  structure(
    columns, by_position = all(is_blank) && length(columns) > 0,
    repeated = given[duplicated(given) & !is_blank]
  )
}

symbols_of <- function(names) lapply(stats::setNames(nm = names), as.name)

# The `terms`, the `formula`, and the values of the `predictors`, the response `y` and the `offset`.
read_formula <- function(formula, columns, offset = NULL) {
  if (length(formula) != 3) {
    abort_input("The formula has no response.", "Put it on the left, as in `y ~ .`.")
  }
  scope <- environment(formula) %||% globalenv()
  parts <- formula_parts(formula, names(columns))
  if (length(parts$of_response) > 0) {
    warn_minnow(sprintf("Left out %s, which has the response.", listing(code(parts$of_response))))
  }
  parts$offsets <- c(parts$offsets, offset)
  frame <- list2env(columns, parent = scope)
  y <- evaluate_term(formula[[2]], frame, "data")
  predictors <- lapply(parts$calls, evaluate_term, frame, "data")
  check_lengths(predictors, NROW(y))
  is_call <- vapply(parts$calls, is.call, NA)
  parts$calls[is_call] <- Map(stats::makepredictcall, predictors[is_call], parts$calls[is_call])
  fixed <- function(call) with_fixed_units(with_fixed_codes(call, columns), frame)
  parts$calls[is_call] <- lapply(parts$calls[is_call], fixed)
  parts$offsets <- lapply(parts$offsets, fixed)
  response <- with_fixed_units(formula[[2]], frame)
  if (is.call(response)) response <- stats::makepredictcall(y, response)
  outside <- function(calls) outer_names(calls, names(columns), scope, NROW(y))
  right <- outside(c(parts$calls, parts$offsets))
  refuse_rowless_terms(c(parts$calls[is_call], parts$offsets), right$variables)
  left <- outside(list(formula[[2]]))
  # A response that is cut from another table is no reason to store that table.
  definitions <- c(right$definitions, if (length(left$variables) > 0) left$definitions)
  terms <- new_terms(
    parts$calls, parts$products, right$variables, all.vars(formula[[3]]), response,
    parts$offsets, definitions[!duplicated(names(definitions))],
    types = variable_types(
      c(parts$calls, parts$offsets, response), c(right$variables, left$variables), frame
    )
  )
  warn_of_pooled_terms(parts$calls[is_call], predictors[is_call], right$variables, frame)
  offsets <- Filter(is.call, stats::setNames(parts$offsets, vapply(parts$offsets, term_label, "")))
  values <- lapply(offsets, evaluate_term, frame, "data")
  warn_of_pooled_terms(offsets, values, right$variables, frame)
  list(
    terms = terms, formula = parts$formula, predictors = predictors, y = y,
    offset = total_offset(parts$offsets, frame, NROW(y), "data"),
    has_intercept = parts$has_intercept
  )
}

# New rows would get the values of the training rows.
refuse_rowless_terms <- function(calls, variables) {
  for (call in calls) {
    if (any(scan_code(call)$read %in% variables)) next
    abort_input(
      sprintf("%s reads no column, so new data can't have its own.", code(term_label(call))),
      "Make it a column of `data`."
    )
  }
}

# terms() takes time and memory by the square of the columns. So where the dot is in no interaction,
# one name stands for all the columns that only it covers.
formula_parts <- function(formula, columns) {
  expand <- function(names) {
    template <- list2DF(stats::setNames(rep(list(logical()), length(names)), names))
    stats::terms(formula, data = template, simplify = TRUE)
  }
  others <- setdiff(columns, all.vars(formula))
  if (length(others) > most_written_out) {
    terms <- expand(c(setdiff(columns, others), others[1]))
    parts <- parts_of_terms(terms)
    dot <- match(others[1], names(parts$calls))
    joined <- unlist(parts$products[lengths(parts$products) > 1])
    if (!dot %in% joined && !any(all.names(formula[[3]]) == "^" & !is.na(dot))) {
      added <- if (!is.na(dot)) symbols_of(others[-1])
      parts$products <- c(parts$products, as.list(length(parts$calls) + seq_along(added)))
      parts$calls <- c(parts$calls, added)
      parts$formula <- call("~", formula[[2]], formula[[3]])
      return(parts)
    }
  }
  parts_of_terms(expand(columns))
}

most_written_out <- 200

parts_of_terms <- function(terms) {
  variables <- as.list(attr(terms, "variables"))[-1]
  factors <- attr(terms, "factors")
  if (length(factors) == 0) factors <- matrix(0, length(variables), 0)
  # The response is no predictor of itself.
  of_response <- colnames(factors)[factors[1, ] > 0 & colSums(factors > 0) > 1]
  factors <- factors[, factors[1, ] == 0, drop = FALSE]
  used <- which(rowSums(factors) > 0)
  calls <- variables[used]
  names(calls) <- vapply(calls, term_label, "")
  refuse_special_terms(Filter(is.call, calls))
  list(
    calls = calls, of_response = of_response,
    products = lapply(seq_len(ncol(factors)), function(j) unname(which(factors[used, j] > 0))),
    offsets = lapply(variables[attr(terms, "offset")], `[[`, 2),
    formula = call("~", terms[[2]], terms[[3]]), has_intercept = attr(terms, "intercept") == 1
  )
}

# Other packages give these a meaning, which would be lost without a word.
refuse_special_terms <- function(calls) {
  functions <- "strata|cluster|frailty(\\.[a-z]+)?|tt|s|te|ti|t2|Error"
  special <- sprintf("^(((survival|mgcv)::)?(%s)|\\|\\|?)$", functions)
  heads <- vapply(calls, function(call) deparse1(call[[1]]), "")
  compares <- function(call) any(c("<", ">", "<=", ">=", "==", "!=", "%in%") %in% all.names(call))
  is_or <- heads == "|" & vapply(calls, function(call) compares(call[[length(call)]]), NA)
  found <- heads[matches(special, heads) & !is_or]
  if (length(found) > 0) {
    abort_input(
      sprintf("The formula can't have the term %s.", code(names(found)[1])),
      if (startsWith(found[1], "|")) {
        "For a random effect, give the group as a factor. For a logical or, write `I(a | b)`."
      } else {
        "Give the column by itself. The networks learn curves and interactions."
      }
    )
  }
}

term_label <- function(call) if (is.name(call)) as.character(call) else deparse1(call)

evaluate_term <- function(call, frame, arg) {
  if (is.name(call) && !is.null(frame[[as.character(call)]])) {
    return(frame[[as.character(call)]])
  }
  value <- withCallingHandlers(eval(call, frame), error = function(error) {
    problem <- sprintf("Can't find %s from the columns of `%s`.", code(term_label(call)), arg)
    abort_minnow("input", problem, parent = error)
  })
  if (is.function(value) || is.null(value)) {
    abort_input(sprintf("`%s` has no column %s.", arg, code(term_label(call))))
  }
  value
}

total_offset <- function(calls, frame, rows, arg) {
  Reduce(`+`, lapply(calls, function(call) {
    row_numbers(evaluate_term(call, frame, arg), rows, term_label(call))
  }))
}

check_lengths <- function(predictors, rows) {
  counts <- vapply(predictors, NROW, 0)
  if (any(counts != rows)) {
    first <- which(counts != rows)[1]
    abort_input(sprintf(
      "%s has %s, where %s are needed.", code(names(predictors)[first]),
      counted(counts[first], "row"), whole(rows)
    ))
  }
}

named_columns <- function(terms, data, arg) {
  columns <- table_columns(data, arg)
  is_unnamed <- attr(columns, "by_position") ||
    (terms$by_position && !all(terms$variables %in% names(columns)))
  if (is_unnamed && length(columns) == length(terms$variables)) {
    names(columns) <- terms$variables
    if (!terms$by_position && length(columns) > 1 && any(terms$variables %in% terms$named)) {
      warn_minnow(
        sprintf("`%s` has no column names, so they are taken from the formula.", arg),
        sprintf("That order is %s. Name the columns to be sure.", listing(code(terms$variables)))
      )
    }
  }
  columns
}

# Where the terms are evaluated on new data. Only the columns `needed` must be there.
terms_frame <- function(terms, data, needed, arg) {
  columns <- named_columns(terms, data, arg)
  absent <- setdiff(needed, names(columns))
  if (length(absent) > 0) {
    abort_input(
      sprintf("`%s` lacks %s: %s.", arg, counted(length(absent), "column"), listing(code(absent))),
      "It needs the columns that the model was trained on. A value that is not known can be NA."
    )
  }
  repeated <- intersect(attr(columns, "repeated"), needed)
  repeated <- repeated[!sprintf("%s.1", repeated) %in% terms$variables]
  if (length(repeated) > 0) {
    abort_input(sprintf("`%s` has more than one column %s.", arg, code(repeated[1])))
  }
  for (name in intersect(names(terms$types), needed)) {
    columns[[name]] <- as_trained_type(columns[[name]], terms$types[[name]], name)
  }
  hidden <- setdiff(names(terms$definitions), c(terms$variables, needed))
  list2env(columns[!names(columns) %in% hidden], parent = definitions_scope(terms, globalenv()))
}

tabular_observed <- function(fit, data) {
  response <- fit$terms$response
  if (is.null(response)) {
    abort_input("The model was fitted with `x` and `y`, so it can't find the response in `data`.")
  }
  needed <- setdiff(scan_code(response)$read, c(names(fit$terms$definitions), ls(baseenv())))
  if (is.name(response)) needed <- as.character(response)
  frame <- terms_frame(fit$terms, data, needed, "data")
  y <- evaluate_term(response, frame, "data")
  if (is.call(response) && NCOL(y) == 1) {
    named <- function(x) stats::setNames(list(x), term_label(response))
    warn_of_pooled_terms(named(response), named(y), needed, frame)
  }
  y
}
