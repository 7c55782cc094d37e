x <- spread(-1, 1, c(3, 4, 2))

test_that("a known condition runs one branch", {
  expect_identical(op_cond(FALSE, \() stop("not this"), \() "no"), "no")
  branches <- list(\(a, b) a + b, \(a, b) a - b)
  expect_identical(vapply(0:3, op_switch, 0, branches, 5, 2), c(7, 7, 3, 3))
})

test_that("a symbolic condition keeps one branch's results", {
  branch <- function(x) {
    parts <- op_cond(x[1, 1] > 0, \() list(a = x, b = 1), \() list(b = 2, a = -x))
    parts$a * parts$b
  }
  expect_equal(in_layer(branch, rbind(c(1, 2))), rbind(c(1, 2)))
  expect_equal(in_layer(branch, rbind(c(-1, 2))), rbind(c(2, -4)))
  chosen <- \(x) op_switch(x[1, 1], list(\(x) x, \(x) 10 * x, \(x) 100 * x), x)
  expect_equal(in_layer(chosen, cbind(0:4), batch_size = 1), cbind(c(0, 1, 20, 300, 400)))
})

test_that("loops are written out", {
  steps <- \(x) op_swapaxes(x, 1, 2)
  decayed <- \(v) Reduce(\(state, value) state / 2 + value, v, accumulate = TRUE)
  down <- \(f) \(x) aperm(apply(x, c(1, 3), f), c(2, 1, 3))
  turn <- \(state, value) rep(list(state / 2 + value), 2)
  expect_ops(x = x, list(
    fori = list(\(x) op_fori_loop(1, 4, \(i, y) y * x + i, x), \(x) ((x * x + 1) * x + 2) * x + 3),
    map = list(\(x) steps(op_map(list(a = steps(x), b = 1:4), \(s) s$a * s$b)), down(\(v) v * 1:4)),
    scan = list(\(x) steps(op_scan(turn, 0, steps(x))[[2]]), down(decayed)),
    back = list(
      \(x) steps(op_scan(turn, 0, steps(x), reverse = TRUE)[[2]]), down(\(v) rev(decayed(rev(v))))
    ),
    # Composing affine maps is associative, but does not commute.
    associative = list(
      \(x) {
        compose <- \(f, g) list(f[[1]] * g[[1]], f[[2]] * g[[1]] + g[[2]])
        op_associative_scan(compose, list(0 * x + 0.5, x), axis = 2)[[2]]
      },
      down(decayed)
    )
  ))
  expect_equal(c(op_associative_scan(`+`, 1:5, reverse = TRUE)), c(15, 14, 12, 9, 5))
  expect_identical(op_scan(\(n, x) list(n * 2, NULL), 1, length = 3), list(8, NULL))
  expect_equal(op_vectorized_map(rbind(1:2, 3:4), \(row) list(sum(row))), list(array(c(3, 7))))
  expect_identical(op_fori_loop(2, 2, stop, "untouched"), "untouched")
})

test_that("a while loop stops when its condition fails", {
  expect_identical(op_while_loop(\(i, y) i < 3, \(i, y) list(i + 1, 2 * y), list(0, 1)), list(3, 8))
  doubled <- \(x) op_while_loop(\(x) max(x) < 10, \(x) 2 * x, x, maximum_iterations = 3)
  expect_equal(in_layer(doubled, cbind(c(1, 3, 20)), batch_size = 1), cbind(c(8, 12, 20)))
})

test_that("what can't be written out is refused", {
  refused <- function(f, message) expect_refusal(in_layer(f, x), message)
  refused(\(x) op_vectorized_map(x, identity), "can't run along the batch")
  refused(\(x) op_cond(x > 0, \() x, \() x), "`pred` must be a scalar")
  refused(\(x) op_cond(sum(x) > 0, \() x, \() x[, 1]), "must have one shape")
  refused(\(x) op_cond(sum(x) > 0, \() x, \() list(x, x)), "as many tensors")
  refused(\(x) op_fori_loop(0, sum(x), identity, x), "`upper` must be known")
  refused(\(x) op_while_loop(\(x) sum(x) > 0, identity, x), "needs `maximum_iterations`")
  expect_refusal(op_scan(\(state, x) state, 0, 1:2), "a list of two")
  expect_refusal(op_map(list(1:2, 1:3), identity), "of one length")
})
