# keras 2 counted some things from 0 that keras3 counts from 1. A call that makes sense only when
# counted from 0 is read so, with a warning.

concatenation_axis <- function(axis, tensors) {
  if (axis < 0 || !is_tensors(tensors)) {
    return(axis)
  }
  shapes <- lapply(tensors, shape_of)
  suits <- function(axis) {
    others <- lapply(shapes, `[`, 1 - axis)
    axis > 1 && all(lengths(shapes) >= axis - 1) &&
      all(vapply(others, is_shape, NA, others[[1]]))
  }
  if (suits(axis) || !suits(axis + 1)) {
    return(axis)
  }
  warn_counted_from_zero("`axis`", sprintf("Write `axis = %d`.", axis + 1))
  axis + 1
}

# Whether `layer` would join its inputs along the next axis too, so that either may be meant.
has_doubtful_axis <- function(layer) {
  shapes <- layer$first_call$inputs
  layer$kind == "concatenate" && length(unique(shapes)) == 1 &&
    layer$config$axis %in% seq_along(shapes[[1]])
}

warn_counted_from_zero <- function(what, remedy) {
  warn_minnow(
    sprintf("%s is counted from 0, as in keras 2, since the shapes don't suit it from 1.", what),
    remedy, "minnow_keras2_warning"
  )
}

# On a tensor of sizes, keras 2's `[[` was Python's. `run(fn)` calls the user's function.
with_either_shape_indices <- function(fn, run) {
  code <- if (typeof(fn) == "closure" && !is.object(fn)) body(fn)
  shifted <- shape_indices_shifted(code)
  if (identical(shifted, code)) {
    return(run(fn))
  }
  result <- guess(run(fn))
  if (inherits(result, "condition")) {
    result <- guess(run(`body<-`(fn, value = shifted)))
    if (inherits(result, "condition")) {
      return(run(fn))
    }
    warn_counted_from_zero(
      "`k_shape(x)[[i]]`", "Add 1 to `i`. For a random number in each element, give `k_shape(x)`."
    )
  }
  result
}

shape_indices_shifted <- function(code) {
  if (rlang::is_call(code, "[[", n = 2) && rlang::is_call(code[[2]], "k_shape")) {
    code[[3]] <- call("+", code[[3]], 1)
  } else if (is.call(code)) {
    for (i in seq_along(code)) if (is.call(code[[i]])) code[[i]] <- shape_indices_shifted(code[[i]])
  }
  code
}
