set.seed(1)

x <- spread(-1, 1, c(3, 3, 4))
w <- spread(-2, 1, c(4, 2))

# Applies `f` to the matrix of each sample.
by_sample <- function(f) {
  function(x) {
    results <- lapply(seq_len(nrow(x)), \(i) as.array(f(x[i, , ])))
    rank <- length(dim(results[[1]]))
    aperm(array(unlist(results), c(dim(results[[1]]), nrow(x))), c(rank + 1, seq_len(rank)))
  }
}

test_that("products agree with R's", {
  expect_ops(x = x, list(
    matmul = list(\(x) op_matmul(x, op_swapaxes(x, 2, 3)), by_sample(tcrossprod)),
    column = list(\(x) op_matmul(x, w[, 1]), by_sample(\(m) c(m %*% w[, 1]))),
    row = list(\(x) op_matmul(1:3, x), by_sample(\(m) c(1:3 %*% m))),
    dot = list(\(x) op_dot(x, w), by_sample(\(m) m %*% w)),
    inner = list(\(x) op_inner(x, t(w)), by_sample(\(m) m %*% w)),
    tensordot = list(\(x) op_tensordot(x, w, 2), by_sample(\(m) m %*% w)),
    paired = list(\(x) op_tensordot(x, w[-1, ], list(2, 1)), by_sample(\(m) t(m) %*% w[-1, ])),
    kron = list(\(x) op_kron(x, w), by_sample(\(m) kronecker(m, w))),
    cross = list(
      \(x) op_cross(x, c(1, 2), axisa = 2, axisc = 2),
      by_sample(\(m) rbind(-2 * m[3, ], m[3, ], 2 * m[1, ] - m[2, ]))
    )
  ))
  expect_each_close(c(op_vdot(w, w), op_tensordot(w, w)), rep(sum(w^2), 2))
  expect_identical(op_matmul(1:2, 3:4), 11L)
  expect_identical(op_dot(2L, 1:2), array(c(2L, 4L)))
  expect_equal(op_outer(1:2, 3:5), outer(1:2, 3:5))
  expect_equal(op_cross(1:2, 3:4), -2)
  expect_identical(dim(op_dot(x, array(w, c(5, 4, 2)))), c(3L, 3L, 5L, 2L))
})

test_that("norms agree with R's", {
  vectors <- function(ord, f) list(\(x) op_norm(x, ord, -1), \(x) by_line(abs(x), f))
  matrices <- function(ord, f) {
    list(\(x) op_norm(x, ord, 2:3, TRUE), by_sample(\(m) matrix(f(m))))
  }
  # Evenly spread numbers have sums that tie, where a norm has no slope.
  expect_ops(x = x + x^2 / 5, list(
    two = vectors(NULL, \(v) sqrt(sum(v^2))), one = vectors(1, sum), largest = vectors(Inf, max),
    smallest = vectors(-Inf, min), three = vectors(3, \(v) sum(v^3)^(1 / 3)),
    frobenius = matrices("fro", \(m) norm(m, "F")), columns = matrices(1, \(m) norm(m, "O")),
    rows = matrices(-Inf, \(m) min(rowSums(abs(m)))),
    normalize = list(op_normalize, \(x) by_line(x, \(v) v / sqrt(sum(v^2)))),
    shares = list(\(x) op_normalize(x, order = 1), \(x) by_line(x, \(v) v / sum(abs(v))))
  ))
  expect_each_close(op_norm(x), sqrt(sum(x^2)))
  expect_equal(op_norm(c(0, 2, 3), 0), 2)
  expect_true(all(is.finite(slopes_of(op_normalize, matrix(0, 2, 3)))))
})

test_that("diagonals and triangles agree with R's", {
  expect_ops(x = x, list(
    above = list(\(x) op_diagonal(x, 2, 2, 3), by_sample(\(m) m[col(m) - row(m) == 2])),
    swapped = list(\(x) op_diagonal(x, 1, 3, 2), by_sample(\(m) m[row(m) - col(m) == 1])),
    lower = list(\(x) op_tril(x, -1), by_sample(\(m) m * lower.tri(m))),
    upper = list(op_triu, by_sample(\(m) m * upper.tri(m, TRUE)))
  ))
  expect_each_close(op_trace(w, -1), w[2, 1] + w[3, 2])
  expect_identical(op_diag(1:2, -1), rbind(0L, c(1L, 0L, 0L), c(0L, 2L, 0L)))
  expect_identical(op_diag(op_diagflat(rbind(1:2, 3:4), 1), 1), array(1:4))
  expect_equal(op_tril(matrix(Inf, 2, 2)), rbind(c(Inf, 0), Inf))
  expect_open_axis(\(x) op_diagonal(op_triu(op_matmul(x, op_swapaxes(x, 2, 3)), -1), -1, 2, 3))
})

test_that("shapes and norms that don't suit are refused", {
  expect_refusal(op_matmul(w, w), "don't suit a matmul")
  expect_refusal(op_inner(w, t(w)), "differ on the axes to sum over")
  expect_refusal(op_vdot(1, 1:2), "differ on the axes to sum over")
  expect_refusal(op_cross(w, w, axis = 1), "length 2 or 3")
  expect_refusal(op_norm(w, 2), "`ord`")
  expect_refusal(op_diag(w, 2), "has no diagonal 2")
  expect_refusal(op_tril(1:3), "2 or more axes")
})
