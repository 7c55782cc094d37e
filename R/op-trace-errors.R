# Says where in the user's code a trace failed, and what to write there.

abort_symbolic <- function() {
  abort_minnow(
    c("symbolic", "input"), "A symbolic tensor has no values yet.",
    "The function is called once, to record its maths. Use `op_*()` functions on its tensors."
  )
}

# What to use on tensors in place of R's own function.
tensor_equivalents <- c(
  "if" = "op_where(condition, a, b)", "while" = "op_fori_loop()", "&&" = "&", "||" = "|",
  isTRUE = "op_where()", isFALSE = "op_where()", ifelse = "op_where()", switch = "op_switch()",
  pmax = "op_maximum()", pmin = "op_minimum()", rowSums = "op_sum(x, axis = -1)",
  rowMeans = "op_mean(x, axis = -1)", colSums = "op_sum(x, axis = 1)",
  colMeans = "op_mean(x, axis = 1)", apply = "op_sum() or another reduction with `axis`",
  sapply = "op_unstack()", lapply = "op_unstack()", vapply = "op_unstack()", sd = "op_std()",
  var = "op_var()", median = "op_median()", quantile = "op_quantile()", sort = "op_sort()",
  order = "op_argsort()", rank = "op_argsort()", rev = "op_flip()", which = "op_where()",
  which.max = "op_argmax()", which.min = "op_argmin()", max.col = "op_argmax(x, axis = -1)",
  cbind = "op_concatenate(list(...), axis = -1)", rbind = "op_concatenate(list(...), axis = 1)",
  matrix = "op_reshape()", array = "op_reshape()", as.numeric = "op_cast()",
  as.double = "op_cast()", as.integer = "op_cast()", as.vector = "op_ravel()", rep = "op_tile()",
  outer = "op_expand_dims(a, 2) * b",
  crossprod = "op_matmul()", tcrossprod = "op_matmul()", diff = "op_diff()",
  aperm = "op_transpose()", diag = "op_diag()", plogis = "op_sigmoid()",
  pnorm = "op_erfc(-x / sqrt(2)) / 2",
  dnorm = "exp(-((x - mean) / sd)^2 / 2) / (sd * sqrt(2 * pi))",
  qnorm = "sqrt(2) * op_erfinv(2 * p - 1)", atan2 = "op_arctan2()", rnorm = "random_normal()",
  runif = "random_uniform()", weighted.mean = "op_average()", scale = "op_moments()",
  seq_len = "op_arange()", seq_along = "op_arange()",
  ":" = "op_arange()", stopifnot = "op_where()"
)

# The call in the user's code that an error came from, or NULL if none is running.
users_call <- function(error, trace) {
  frames <- seq(trace$frames, sys.nframe())
  is_users <- vapply(frames, function(frame) {
    enclosure <- environment(sys.function(frame))
    !is.null(enclosure) && exists(".is_traced_code", enclosure)
  }, NA)
  if (!any(is_users)) {
    return(NULL)
  }
  frame <- max(frames[is_users])
  own <- conditionCall(error)
  if (is_within(own, body(sys.function(frame)))) {
    return(own)
  }
  # Arguments are lazy, so the innermost of its calls is the one that failed.
  calls <- frames[sys.parents()[frames] == frame]
  is_written <- function(head) is.language(head) && !identical(head, quote(.handleSimpleError))
  calls <- calls[vapply(calls, function(call) is_written(sys.call(call)[[1]]), NA)]
  if (length(calls) == 0) {
    return(NULL)
  }
  call <- sys.call(max(calls))
  generic <- sys.frame(max(calls))$.Generic
  if (!is.null(generic)) call[[1]] <- as.name(generic)
  call
}

is_within <- function(call, code) {
  if (!is.call(code)) {
    return(FALSE)
  }
  parts <- as.list(code)
  identical(call, code) || any(vapply(seq_along(parts), \(i) is_within(call, parts[[i]]), NA))
}

explain_trace_error <- function(error, trace) {
  is_explained <- isTRUE(the$is_guessing) || inherits(error, "minnow_trace_error")
  call <- if (!is_explained) users_call(error, trace)
  if (!is.call(call)) {
    return()
  }
  name <- sub("^.*::", "", deparse(call[[1]])[1])
  equivalent <- tensor_equivalents[name]
  advice <- if (!is.na(equivalent)) {
    sprintf("`%s` can't take a tensor. Use `%s`.", name, equivalent)
  } else if (!exists(name, topenv())) {
    missing_op_advice(name)
  }
  if (is.null(advice) && !inherits(error, "minnow_error") && exists(name, globalenv())) {
    advice <- "If it was given a tensor, use the `op_*()` functions: see `?tracing`."
  }
  shown <- deparse(if (name %in% c("if", "while")) call[1:2][[2]] else call, 500)[1]
  if (name %in% c("if", "while")) shown <- sprintf("%s (%s)", name, shown)
  rlang::abort(
    c(
      sprintf("Can't trace `%s` in %s.", shown, trace$what),
      stats::setNames(as.character(advice), rep("i", length(advice)))
    ),
    class = c("minnow_trace_error", "minnow_input_error", "minnow_error"), call = NULL,
    parent = error
  )
}
