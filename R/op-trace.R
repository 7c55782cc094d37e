# Calls the user's function on symbolic tensors, and says where and why that fails.

# `losses` and `effects` are tensors, and `assigned` has the new values of weights. `step` is for a
# train_step or a test_step.
new_trace <- function(what, training) {
  mutable_record(
    what = what, training = training, reads_training = FALSE, assumes_no_mask = FALSE,
    reads_mask = FALSE, losses = list(), effects = list(), assigned = list(), step = NULL,
    generator = generator_state(), frames = sys.nframe()
  )
}

generator_state <- function() globalenv()$.Random.seed

# `what` is such as "the loss".
with_trace <- function(what, code, training = FALSE) {
  outer <- list(trace = the$trace, in_op = the$in_op)
  on.exit(list2env(outer, the))
  trace <- the$trace <- new_trace(what, training)
  the$in_op <- FALSE
  trace$frames <- sys.nframe()
  result <- withCallingHandlers(code, error = function(error) explain_trace_error(error, trace))
  if (!identical(trace$generator, generator_state())) {
    warn_minnow(
      sprintf("%s draws from R's generator once, and every step gets those numbers.", capitalized(what)),
      "For new ones at each step, use `random_normal()` or `random_uniform()`."
    )
  }
  if (!is.null(outer$trace)) outer$trace$generator <- generator_state()
  result
}

# For draws that are not frozen into the trace, such as the seed of a model that is made within it.
outside_trace <- function(code) {
  trace <- the$trace
  if (is.null(trace) || !identical(trace$generator, generator_state())) {
    return(code)
  }
  on.exit(trace$generator <- generator_state())
  code
}

traced_inputs <- function(forms) {
  lapply(seq_along(forms), function(i) {
    new_traced(list(op = "input", index = i - 1), list(), forms[[i]], origin = the$trace)
  })
}

check_own_trace <- function(value) {
  if (!identical(value$origin, the$trace)) {
    abort_input(
      "A tensor was kept from an earlier call of a traced function.",
      "Pass tensors as arguments and results, and keep state in `self$add_weight()`."
    )
  }
}

# What only this R process has of a layer, a loss or a metric: its functions. serialize() leaves
# them out once they have been traced.
new_definition <- function(fn = NULL, ...) {
  parts <- list2env(list(fn = fn, ...), parent = emptyenv())
  list2env(list(held = parts), parent = emptyenv())
}

# NULL if it has been stored since it was traced.
parts_in <- function(definition) {
  definition$held %||% if (!is.null(definition)) engine_weak_value(definition$reference, definition)
}

mark_traced <- function(definition) {
  if (!is.null(definition$held)) {
    definition$reference <- engine_weak_reference(definition, definition$held)
    rm("held", envir = definition)
  }
}

# Base R's would take a tensor for FALSE.
refusing_tensors <- function(test) {
  function(x) if (is_any_tensor(x)) abort_symbolic() else test(x)
}

# The environment of the user's code, by which its frames are known.
users_enclosure <- function(fn) {
  guards <- list(isTRUE = refusing_tensors(isTRUE), isFALSE = refusing_tensors(isFALSE))
  list2env(c(list(.is_traced_code = TRUE), guards), parent = environment(fn))
}

# A copy of `fn` that keeps the values that its variables have now, since it may be traced only
# after a loop has moved on.
with_variables_frozen <- function(fn, within = list()) {
  is_users <- typeof(fn) == "closure" && !isNamespace(environment(fn)) && !is.object(fn)
  if (!is_users || !is.na(position_of(fn, within))) {
    return(fn)
  }
  enclosure <- users_enclosure(fn)
  uses <- scan_code(fn)
  for (name in setdiff(c(uses$read, uses$called), c(uses$outer, "...", names(enclosure)))) {
    home <- home_of(name, environment(fn), "any")
    if (nzchar(environmentName(home)) && !identical(home, globalenv())) next
    # It may be an argument that is missing, and is never used.
    found <- tryCatch(list(get(name, home)), error = function(error) NULL)
    if (!is.null(found)) enclosure[[name]] <- with_variables_frozen(found[[1]], c(within, fn))
  }
  environment(fn) <- enclosure
  fn
}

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
  outer = "op_outer()", crossprod = "op_matmul()", tcrossprod = "op_matmul()", diff = "op_diff()",
  aperm = "op_transpose()", diag = "op_diag()", plogis = "op_sigmoid()", pnorm = "op_erf()",
  dnorm = "op_exp()", qnorm = "op_erfinv()", atan2 = "op_arctan2()", rnorm = "random_normal()",
  runif = "random_uniform()", weighted.mean = "op_average()", scale = "op_moments()",
  seq_len = "op_arange()", ":" = "op_arange()", stopifnot = "op_where()"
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
    return(own)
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
  call <- if (!inherits(error, "minnow_trace_error")) users_call(error, trace)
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
  if (is.null(advice) && !inherits(error, "minnow_error")) {
    advice <- "If it was given a tensor, use the `op_*()` functions: see `?tracing`."
  }
  shown <- deparse(if (name %in% c("if", "while")) call[1:2][[2]] else call, 500)[1]
  if (name %in% c("if", "while")) shown <- sprintf("%s (%s)", name, shown)
  rlang::abort(
    c(sprintf("Can't trace `%s` in %s.", shown, trace$what), stats::setNames(as.character(advice), rep("i", length(advice)))),
    class = c("minnow_trace_error", "minnow_input_error", "minnow_error"), call = NULL, parent = error
  )
}
