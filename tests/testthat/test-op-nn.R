x <- spread(-1, 1, c(3, 2, 4))
softmax <- function(v) exp(v) / sum(exp(v))

test_that("normalisations follow their formulas", {
  standard <- function(v) (v - mean(v)) / sqrt(mean((v - mean(v))^2) + 0.1)
  expect_ops(x = x, list(
    batch = list(
      \(x) op_batch_normalization(x, 1:2, 3:4, 2, offset = 5, scale = c(2, -1), epsilon = 0.5),
      \(x) by_index(dim(x), \(i, j, k) (x[i, j, k] - j) / sqrt(j + 2.5) * c(2, -1)[j] + 5)
    ),
    layer = list(
      \(x) op_layer_normalization(x, 1:4, 4:1, epsilon = 0.1),
      \(x) by_line(x, \(v) standard(v) * 1:4 + 4:1)
    ),
    inner = list(
      \(x) op_layer_normalization(x, 1:2, axis = 2, epsilon = 0.1),
      \(x) by_index(dim(x), \(i, j, k) standard(x[i, , k])[j] * j)
    ),
    rms = list(\(x) op_rms_normalization(x, 3), \(x) by_line(x, \(v) 3 * v / sqrt(mean(v^2))))
  ))
  expect_refusal(op_batch_normalization(x, 1:4, 1, 2), "`mean` must have shape (2), not (4)")
})

test_that("attention weighs the values that a step may see", {
  bias <- spread(0, 1, c(3, 3))
  seen <- rbind(TRUE, c(FALSE, TRUE, TRUE), TRUE)
  attend <- function(x) {
    shared <- op_subset(x, , , 1:2)
    op_dot_product_attention(x, shared, shared^2, bias, seen, is_causal = TRUE)
  }
  reference <- function(x) {
    by_index(dim(x), function(b, step, head, k) {
      shared <- x[b, , (head + 1) %/% 2, ]
      logits <- shared %*% x[b, step, head, ] / sqrt(2) + bias[step, ]
      sum(softmax(ifelse(seen[step, ] & 1:3 <= step, logits, -Inf)) * shared[, k]^2)
    })
  }
  x <- spread(-1, 1, c(2, 3, 4, 2))
  expect_op(attend, reference, x, "attention")
  capped <- op_dot_product_attention(x, x, x, scale = 50, attn_logits_soft_cap = 1e-6)
  expect_each_close(capped[, 1, , ], apply(x, c(1, 3, 4), mean))
  expect_refusal(op_dot_product_attention(x, x[, , 1:3, ], x), "multiple of those of `key`")
})

test_that("cross-entropies follow their formulas", {
  target <- c(0.1, 0, 0.6, 0.3)
  entropy <- \(x) by_line(x, \(v) -sum(target * log(softmax(v))))
  like <- \(values, x) op_broadcast_to(values, op_shape(x))
  expect_ops(x = x, list(
    binary = list(
      \(x) op_binary_crossentropy(like(0.3, x), (x + 1) / 2),
      \(x) -0.3 * log((x + 1) / 2) - 0.7 * log((1 - x) / 2)
    ),
    `binary logits` = list(
      \(x) op_binary_crossentropy(like(1, x), x, TRUE), \(x) -plogis(x, log.p = TRUE)
    ),
    logits = list(\(x) op_categorical_crossentropy(like(target, x), x, TRUE), entropy),
    unnormalised = list(\(x) op_categorical_crossentropy(like(target, x), exp(x)), entropy),
    `another axis` = list(
      \(x) op_sparse_categorical_crossentropy(like(1, op_subset(x, , 1)), op_softmax(x), axis = 2),
      \(x) apply(by_line(x, softmax), c(1, 3), \(p) -log(p[2] / sum(p)))
    )
  ))
  expect_each_close(op_psnr(x, x + 0.1, 2), 10 * log10(4 / 0.01))
  expect_refusal(op_binary_crossentropy(1:2, cbind(1:2)), "must have one shape")
  expect_refusal(op_sparse_categorical_crossentropy(1:2, diag(2)), "They count from 0")
})

test_that("a confident mistake keeps its loss after a softmax or a sigmoid", {
  data <- rbind(c(1, 60, 0), c(2, 0, 60))
  sparse <- \(x) op_sparse_categorical_crossentropy(x[, 1:1], op_softmax(x[, 2:3]))[, newaxis]
  expect_each_close(in_layer(sparse, data), cbind(c(60, NaN)))
  binary <- \(x) op_binary_crossentropy(0 * x[, 2:3], op_sigmoid(x[, 2:3]))
  expect_each_close(in_layer(binary, data), rbind(c(60, log(2)), c(log(2), 60)))
})
