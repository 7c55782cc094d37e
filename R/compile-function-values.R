# From what a loss or a metric in R gives to what the engine adds up.

# The value of `attempt(TRUE)`, unless that fails for its shapes and `attempt(FALSE)` does not.
either_way <- function(attempt) {
  for (as_given in c(TRUE, FALSE)) {
    result <- guess(attempt(as_given))
    if (!inherits(result, "condition")) {
      return(result)
    }
  }
  attempt(TRUE)
}

# A vector of targets and a column of them are the same data, so the function gets either. It may
# read the inner tensors of a `model`.
traced_part <- function(part, fn, output, form, what, is_loss, model = NULL) {
  attempt <- function(as_given) {
    traced_part_on(part, fn, output, form, what, is_loss, form$is_flat == as_given, model)
  }
  if (identical(form$shape[length(form$shape)], 1)) either_way(attempt) else attempt(TRUE)
}

traced_part_on <- function(part, fn, output, form, what, is_loss, is_flat, model) {
  forms <- list(batch_form(form$shape), batch_form(output))
  as_given <- function(y_true) if (is_flat) op_squeeze(y_true, -1) else y_true
  part[c("is_batchwise", "reduces_steps", "flat_targets")] <- NULL
  if (isTRUE(part$totals)) {
    part[c("program", "result", "total_count")] <- trace_totals(fn, forms, as_given, what)
  } else {
    kept <- NULL
    values_of_rows <- function(y_true, y_pred) {
      values <- result_tensor(fn(as_given(y_true), y_pred), what)
      if (is_loss && !isTRUE(part$is_absent)) warn_of_no_gradient(values, y_pred)
      kept <<- shared_axes(values, y_pred)
      row_values(values, y_pred, kept, is_loss && identical(part$reduction, "sum"))
    }
    emitted <- trace_with_sources(values_of_rows, forms, what, !is.null(model))
    part$program <- emitted$program
    part$frozen <- if (length(emitted$frozen) > 0) emitted$frozen
    part$reads <- inner_tensor_places(emitted$sources, model, what)
    if (kept == 0 && !isTRUE(part$is_absent)) part$is_batchwise <- TRUE
    if (kept < length(output) && length(output) > 1 && !isTRUE(part$is_absent)) {
      part$reduces_steps <- TRUE
    }
  }
  part$output_shape <- replace(output, is.na(output), 0)
  part$target_shape <- replace(form$shape, is.na(form$shape), 0)
  if (form$is_flat) part$flat_targets <- TRUE
  part$sparse <- identical(form, class_number_form(output)) ||
    (identical(form$shape, class_number_form(output)$shape) && !identical(form$shape, output))
  part
}

# The number of leading axes of `values` that are those of the output's rows.
shared_axes <- function(values, y_pred) {
  axes <- seq_len(min(rank_of(values), rank_of(y_pred) - 1))
  agree <- Map(
    function(a, b) a[axes] == b[axes], value_of(values)$form$shapes, value_of(y_pred)$form$shapes
  )
  sum(cumprod(agree[[1]] & agree[[2]]))
}

# The engine takes a value for each row of the output, with as many axes. The first `kept` axes of
# `values` are those of the rows.
row_values <- function(values, y_pred, kept, sums) {
  rest <- setdiff(seq_len(rank_of(values)), seq_len(kept))
  if (length(rest) > 0) values <- if (sums) op_sum(values, rest) else op_mean(values, rest)
  sizes <- sizes_of(y_pred)[-rank_of(y_pred)]
  if (sums) for (size in sizes[seq_along(sizes) > kept]) values <- values / size
  record(
    list(op = "reshape"),
    c(list(values), sizes[seq_len(kept)], rep(list(1), rank_of(y_pred) - kept))
  )
}

warn_of_no_gradient <- function(values, y_pred) {
  behind <- values_behind(list(value_of(values)), passes_gradient)
  reads_model <- any(vapply(behind, function(value) value$instruction$op == "source", NA))
  if (!reads_model && !follows_from(behind, value_of(y_pred))) {
    warn_minnow(
      "The loss has no gradient by `y_pred`, so it can't train the model.",
      "Comparisons, rounding and `op_argmax()` are flat. Use them in a metric instead."
    )
  }
}

max_totals <- 10000

# `fn` gives what a batch adds to its `totals`, and a function of those for the `result`. The engine
# keeps them in one vector.
trace_totals <- function(fn, forms, as_given, what) {
  weights <- forms[[2]]
  weights$shapes <- lapply(weights$shapes, function(shape) replace(shape, length(shape), 1))
  shapes <- result <- NULL
  forms <- c(forms, list(weights))
  program <- trace_program(what = what, forms = forms, function(y_true, y_pred, weights) {
    made <- fn(as_given(y_true), y_pred, op_squeeze(weights, -1))
    result <<- made$result
    shapes <<- lapply(made$totals, static_shape)
    if (!isTRUE(sum(vapply(shapes, prod, 0)) <= max_totals)) {
      abort_input(
        sprintf(
          "%s must keep totals of fixed shapes, at most %s numbers.", capitalized(what),
          whole(max_totals)
        )
      )
    }
    op_concatenate(lapply(unname(made$totals), op_ravel))
  })
  counts <- vapply(shapes, prod, 0)
  list(program, trace_program(what = what, forms = list(new_form(sum(counts))), function(all) {
    op_mean(result(Map(function(shape, count, end) {
      record(
        list(op = "reshape"),
        c(list(primitive("slice", all, end - count, count, 1, axis = 0)), shape)
      )
    }, shapes, counts, cumsum(counts))))
  }), sum(counts))
}
