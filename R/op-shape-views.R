# Sizes, axes and the primitives that move elements, for other operations to build on. Axes count
# from 1 here, and positions along them from 0. A size is a number or a scalar tensor.

# A list of sizes from a vector, a list or a tensor. If they may be `open`, those that are get -1.
as_sizes <- function(shape, arg = "shape", min = 1, open = FALSE) {
  lapply(size_parts(shape), function(size) {
    if (is_traced(size) && rank_of(size) == 0) {
      size
    } else if (open && (is.null(size) || (is.atomic(size) && size %in% c(NA, -1)))) {
      -1
    } else {
      whole_size(size, min, arg)
    }
  })
}

whole_size <- function(size, min, arg) {
  if (!is_number(size) || size != trunc(size) || size < min) {
    wanted <- paste0("whole numbers", if (min > -Inf) paste(" from", min, "up"))
    abort_input(
      sprintf("`%s` must hold %s, not %s.", arg, wanted, describe(size)),
      if (is.atomic(size) && anyNA(size)) "`op_shape()` has the sizes that `dim()` does not know."
    )
  }
  as.double(size)
}

size_parts <- function(shape) {
  if (is_traced(shape)) shape <- known_value(shape) %||% shape
  if (is_bare_list(shape)) {
    joined_lists(lapply(shape, function(part) if (is.null(part)) list(NULL) else size_parts(part)))
  } else if (is_traced(shape) && rank_of(shape) == 1) {
    op_unstack(shape)
  } else if (is.atomic(shape) || is.null(shape)) {
    as.list(unname(c(shape)))
  } else {
    list(shape)
  }
}

joined_lists <- function(lists) do.call(c, c(list(list()), unname(lists)))

known_sizes <- function(sizes) vapply(sizes, function(size) if (is_traced(size)) NA else size, 0)

size_product <- function(sizes) if (length(sizes) == 0) 1 else Reduce(`*`, sizes)

size_min <- function(a, b) if (is_traced(a) || is_traced(b)) op_minimum(a, b) else min(a, b)

size_max <- function(a, b) if (is_traced(a) || is_traced(b)) op_maximum(a, b) else max(a, b)

is_size <- function(size, value) !is_traced(size) && size == value

# Whether they must be equal. Two open axes can agree while they are traced, and not later.
same_size <- function(a, b) {
  if (!is_traced(a) || !is_traced(b)) {
    return(!is_traced(a) && is_size(b, a))
  }
  identical(value_of(a)$instruction, value_of(b)$instruction) &&
    identical(value_of(a)$inputs, value_of(b)$inputs)
}

# Of two lists of as many sizes, which broadcast together.
common_sizes <- function(a, b) Map(function(one, other) if (is_size(one, 1)) other else one, a, b)

shape_text <- function(x) format_shape(static_shape(x))

# An operation that unrolls over an axis must know its length.
fixed_size <- function(x, axis, purpose) {
  size <- static_shape(x)[axis]
  if (is.na(size)) {
    abort_input(
      sprintf("%s needs a fixed length on axis %d of shape %s.", purpose, axis, shape_text(x)),
      "The batch axis has none. Most operations work on all rows at once."
    )
  }
  size
}

require_rank <- function(x, ranks, arg = deparse(substitute(x))) {
  if (rank_of(x) < ranks[1] || rank_of(x) > ranks[length(ranks)]) {
    wanted <- if (Inf %in% ranks) paste(ranks[1], "or more") else paste(ranks, collapse = " to ")
    abort_input(sprintf(
      "`%s` must have %s %s, but has shape %s.", arg, wanted,
      if (wanted == "1") "axis" else "axes", shape_text(x)
    ))
  }
}

require_same_shape <- function(a, b, args = c(deparse(substitute(a)), deparse(substitute(b)))) {
  if (rank_of(a) != rank_of(b) || any(static_shape(a) != static_shape(b), na.rm = TRUE)) {
    abort_input(sprintf(
      "`%s` and `%s` must have one shape, not %s and %s.", args[1], args[2], shape_text(a),
      shape_text(b)
    ))
  }
}

# Distinct axes of a tensor that has `rank` of them, in the order given.
axes_among <- function(axes, rank, count = NULL, arg = deparse(substitute(axes))) {
  values <- unlisted(axes)
  is_sound <- is.numeric(values) && all(abs(values) %in% seq_len(rank))
  if (is_sound) values <- ifelse(values < 0, values + rank + 1, values)
  if (!is_sound || anyDuplicated(values) || length(values) != (count %||% length(values))) {
    wanted <- if (is.null(count)) "distinct axes" else paste(count, "distinct axes")
    abort_input(
      sprintf(
        "`%s` must be %s among %d, not %s.", arg, if (isTRUE(count == 1)) "one axis" else wanted,
        rank, if (is.numeric(values)) listing(unlisted(axes)) else describe(axes)
      ),
      "Axes count from 1, or from -1 at the end."
    )
  }
  as.double(values)
}

axis_among <- function(axis, rank, arg = deparse(substitute(axis))) axes_among(axis, rank, 1, arg)

sum_dtype <- function(tensors) {
  if ("float32" %in% vapply(tensors, dtype_of, "")) "float32" else "int32"
}

has_sizes <- function(x, sizes) {
  rank_of(x) == length(sizes) && all(unlist(Map(same_size, sizes_of(x), sizes)))
}

resized <- function(op, x, sizes) {
  x <- as_traced(x)
  if (has_sizes(x, sizes)) x else record(list(op = op), c(list(x), unname(sizes)))
}

reshape_to <- function(x, sizes) resized("reshape", x, sizes)

stretch_to <- function(x, sizes) resized("broadcast_to", x, sizes)

# The `axes` are those of the result.
insert_axes <- function(x, axes) {
  sizes <- rep(list(1), rank_of(x) + length(axes))
  reshape_to(x, replace(sizes, setdiff(seq_along(sizes), axes), sizes_of(x)))
}

remove_axes <- function(x, axes) reshape_to(x, sizes_of(x)[setdiff(seq_len(rank_of(x)), axes)])

# With first axes of length 1, as broadcasting adds them.
with_rank <- function(x, rank) insert_axes(x, seq_len(max(rank - rank_of(x), 0)))

# With last axes of length 1.
extend_axes <- function(x, count) insert_axes(x, rank_of(x) + seq_len(count))

permute_axes <- function(x, order) {
  is_same <- all(order == seq_along(order))
  if (is_same) as_traced(x) else primitive("transpose", x, order = order - 1)
}

move_axes <- function(x, from, to) {
  axes <- seq_len(rank_of(x))
  permute_axes(x, c(from, setdiff(axes, from))[order(c(to, setdiff(axes, to)))])
}

axes_last <- function(x, axes) move_axes(x, axes, rank_of(x) - rev(seq_along(axes)) + 1)

# Each of the list `groups` holds the axes that become one.
group_axes <- function(x, groups) {
  sizes <- lapply(groups, function(axes) size_product(sizes_of(x)[axes]))
  reshape_to(permute_axes(x, unlist(groups)), sizes)
}

slice_axis <- function(x, axis, start, count, step = 1) {
  parts <- value_of(x)$parts
  if (!is.null(parts) && !is_traced(start) && is_size(count, 1) && start < length(parts)) {
    return(with_dtype(insert_axes(parts[[start + 1]], 1), dtype_of(x)))
  }
  primitive("slice", x, start, count, step, axis = axis - 1)
}

# Zeros that are `size` long, of which `x` is that slice.
pad_axis <- function(x, axis, start, size, step = 1) {
  primitive("pad", x, start, size, step, axis = axis - 1)
}

# The positions must be within the axis: `take_axis()` is for those that users give.
gather_axis <- function(x, positions, axis, batched = FALSE) {
  primitive("gather", x, positions, axis = axis - 1, batched = batched)
}

# Each line along the last axis has positions of its own.
gather_lines <- function(x, positions) gather_axis(x, positions, rank_of(x), batched = TRUE)

# Adds each line of `x` along `axis` into zeros that are `size` long.
scatter_axis <- function(x, positions, axis, size, batched = FALSE) {
  y <- primitive("scatter_add", x, positions, size, axis = axis - 1, batched = batched)
  with_dtype(y, sum_dtype(list(x)))
}

positions_to <- function(size) primitive("arange", size)

# Those of one axis of `x`, in a shape that broadcasts with it.
positions_along <- function(x, axis) extend_axes(positions_to(size_of(x, axis)), rank_of(x) - axis)

# `x` where `condition` holds, and elsewhere `fill`, with the type of `x`.
kept_where <- function(condition, x, fill = 0) {
  with_dtype(primitive("where", condition, x, fill), dtype_of(x))
}
