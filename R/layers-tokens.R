# Layers that the pretrained transformers need, and Keras lacks. They have no layer_*() function.

define_layer(
  "position_embedding",
  weights = function(config, shape) list(positions = new_weight(c(config$length, shape[2]))),
  compute = function(x, config, weights) {
    x + op_take(weights$positions, op_arange(size_of(x, 2)), axis = 1)
  },
  mask = "keeps", keras_lacks = TRUE
)

define_layer(
  "channel_scale",
  weights = function(config, shape) list(gamma = new_weight(shape[2])),
  compute = function(x, config, weights) x * weights$gamma,
  mask = "keeps", keras_lacks = TRUE
)

# The class token comes first.
define_layer(
  "token_pooling",
  compute = function(x, config, weights) {
    first <- op_take(x, 1L, axis = 2)
    if (config$pooling == "cls") first else (op_sum(x, 2) - first) / (size_of(x, 2) - 1)
  },
  mask = "drops", keras_lacks = TRUE
)

# From a grid of patches to a sequence. The positions were learned on a grid of `side` by `side`.
define_layer(
  "patch_tokens",
  weights = function(config, shape) {
    list(
      class_token = new_weight(shape[3]), positions = new_weight(c(rep(config$side, 2), shape[3]))
    )
  },
  compute = function(x, config, weights) {
    sizes <- sizes_of(x)
    resizings <- lapply(sizes[2:3], bicubic_matrix, config$side)
    positions <- op_einsum("ai,ijc->ajc", resizings[[1]], weights$positions)
    positions <- op_einsum("bj,ajc->abc", resizings[[2]], positions)
    patches <- op_reshape(x + positions, list(sizes[[1]], sizes[[2]] * sizes[[3]], sizes[[4]]))
    first <- op_broadcast_to(weights$class_token, list(sizes[[1]], 1, sizes[[4]]))
    op_concatenate(list(first, patches), 2)
  },
  mask = "drops", keras_lacks = TRUE
)

# Resizes from `side` points to `size`, as PyTorch does: Keys's kernel with a = -0.75, and the edges
# repeated. `size` may be open.
bicubic_matrix <- function(size, side) {
  taps <- seq(-1, side + 2)
  centres <- (as_traced(op_arange(size)) - 0.5) * side / size + 0.5
  distance <- abs(op_expand_dims(centres, 2) - taps)
  near <- (1.25 * distance - 2.25) * op_square(distance) + 1
  far <- -0.75 * (distance - 1) * op_square(op_minimum(distance, 2) - 2)
  clamped <- diag(side)[pmin(pmax(taps, 1), side), , drop = FALSE]
  op_matmul(op_where(distance < 1, near, far), clamped)
}
