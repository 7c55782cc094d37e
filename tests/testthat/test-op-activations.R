clamp <- function(x, low, high) pmin(pmax(x, low), high)
softmax <- function(x) exp(x) / rowSums(exp(x))
sparsemax <- function(x) {
  t(apply(x, 1, function(row) {
    pmax(row - uniroot(\(cut) sum(pmax(row - cut, 0)) - 1, c(-9, 9), tol = 1e-14)$root, 0)
  }))
}
references <- list(
  linear = identity, exponential = exp, tanh = tanh, relu = \(x) pmax(x, 0),
  relu6 = \(x) clamp(x, 0, 6), leaky_relu = \(x) pmax(x, 0.2 * x),
  elu = \(x) ifelse(x > 0, x, expm1(x)), celu = \(x) ifelse(x > 0, x, expm1(x)),
  selu = \(x) 1.050701 * ifelse(x > 0, x, 1.673263 * expm1(x)), gelu = \(x) x * pnorm(x),
  sigmoid = plogis, log_sigmoid = \(x) log(plogis(x)), silu = \(x) x * plogis(x),
  mish = \(x) x * tanh(log1p(exp(x))), softplus = \(x) log1p(exp(x)),
  squareplus = \(x) (x + sqrt(x^2 + 4)) / 2, softsign = \(x) x / (1 + abs(x)),
  sparse_plus = \(x) ifelse(abs(x) < 1, (x + 1)^2 / 4, pmax(x, 0)),
  hard_sigmoid = \(x) punif(x, -3, 3), sparse_sigmoid = \(x) punif(x, -1, 1),
  hard_silu = \(x) x * punif(x, -3, 3), hard_swish = \(x) x * punif(x, -3, 3),
  hard_tanh = \(x) clamp(x, -1, 1), hard_shrink = \(x) x * (abs(x) > 0.5),
  soft_shrink = \(x) x - clamp(x, -0.5, 0.5), tanh_shrink = \(x) x - tanh(x),
  softmax = softmax, log_softmax = \(x) log(softmax(x)), sparsemax = sparsemax,
  glu = \(x) x[, 1:3] * plogis(x[, 4:6])
)
x <- spread(-2, 2, c(3, 6))^3

test_that("every activation has its formula's values and slopes", {
  exported <- supported_exports("^activation_")
  expect_setequal(exported, paste0("activation_", c(names(references), "threshold")))
  for (name in names(references)) {
    expect_op(get(paste0("activation_", name)), references[[name]], x, name)
  }
})

test_that("activations honour their settings", {
  expect_ops(x = x, list(
    relu = c(
      \(x) activation_relu(x, 0.1, 4, 1), \(x) ifelse(x > 1, pmin(x, 4), 0.1 * (x - 1))
    ),
    leaky_relu = c(\(x) activation_leaky_relu(x, 2), \(x) ifelse(x > 0, x, 2 * x)),
    elu = c(\(x) activation_elu(x, 2), \(x) ifelse(x > 0, x, 2 * expm1(x))),
    celu = c(\(x) activation_celu(x, 2), \(x) ifelse(x > 0, x, 2 * expm1(x / 2))),
    gelu = c(op_gelu, \(x) x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2),
    squareplus = c(\(x) activation_squareplus(x, 1), \(x) (x + sqrt(x^2 + 1)) / 2),
    shrink = c(\(x) op_soft_shrink(op_hard_shrink(x, 2), 1), \(x) (abs(x) > 2) * (x - sign(x))),
    threshold = c(\(x) activation_threshold(x, 1, -7), \(x) ifelse(x > 1, x, -7))
  ))
  expect_each_close(op_softmax(x, 1), t(softmax(t(x))))
  expect_each_close(op_softmax(x, 1:2), exp(x) / sum(exp(x)))
  expect_each_close(op_log_softmax(x, 1), log(t(softmax(t(x)))))
  expect_each_close(op_sparsemax(x / 9, 1), t(sparsemax(t(x / 9))))
  expect_input_error(op_glu(x, 1), "size of 3 is odd")
})

test_that("activations stay finite far out, and pass a NaN on", {
  far <- rbind(c(-1e4, -200, 200, 1e4, 0, 0))
  for (name in setdiff(names(references), "exponential")) {
    f <- get(paste0("activation_", name))
    expect_true(all(is.finite(c(f(far), slopes_of(\(x) f(x)^2, far)))), label = name)
    expect_true(anyNA(f(replace(far, 1, NaN))), label = name)
  }
  expect_each_close(op_squareplus(-1e4), 1e-4, floor = 0)
  expect_each_close(op_log_softmax(c(0, -Inf, -1e4)), c(0, -Inf, -1e4))
  expect_each_close(op_sparsemax(c(1e4, -Inf, 1e4 + 0.5)), c(0.25, 0, 0.75))
  for (f in c(op_celu, op_squareplus, op_log_sigmoid)) {
    expect_each_close(slopes_of(f, matrix(0)), matrix(f(0.01) - f(-0.01)) * 50, tolerance = 0.01)
  }
})
