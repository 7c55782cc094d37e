# By the Dvoretzky-Kiefer-Wolfowitz bound, right draws fail this once in a million seeds.
expect_drawn_from <- function(draws, distribution, ...) {
  places <- stats::quantile(draws, 1:49 / 50, type = 1, names = FALSE)
  gap <- max(abs(stats::ecdf(draws)(places) - distribution(places, ...)))
  testthat::expect_lt(gap, sqrt(log(2e6) / (2 * length(draws))))
}
n <- 20000

test_that("draws follow their distributions", {
  set.seed(1)
  expect_drawn_from(random_uniform(n, -1, 3), punif, -1, 3)
  expect_drawn_from(random_normal(n, 1, 2), pnorm, 1, 2)
  truncated <- random_truncated_normal(n, 1, 2)
  expect_drawn_from(truncated, \(q) (pnorm(q, 1, 2) - pnorm(-2)) / (1 - 2 * pnorm(-2)))
  expect_true(all(abs(truncated - 1) <= 4))
  integers <- random_integer(n, -2, 3)
  expect_identical(sort(unique(c(integers))), -2:2)
  expect_drawn_from(integers, \(q) (q + 3) / 5)
  for (alpha in c(0.1, 1, 7, 1e5)) expect_drawn_from(random_gamma(n, alpha), pgamma, alpha)
  expect_drawn_from(random_beta(n, 0.5, 3), pbeta, 0.5, 3)
  expect_false(anyNA(random_beta(100, 1e-3, 1e-3)))
  for (size in c(1, 8, 1000)) expect_drawn_from(random_binomial(n, size, 0.3), pbinom, size, 0.3)
  expect_close(random_binomial(4, c(0, 9, 9, 0), c(0.5, 0, 1, 1)), c(0, 0, 9, 0))
})

test_that("the ends of the uniform range give finite normal numbers", {
  expect_true(all(is.finite(tensor_op(normal_of(as_traced(c(0, 1 - 2^-24)))))))
})

test_that("classes count from 0 and follow each row's logits", {
  p <- rbind(c(0.2, 0, 0.8), c(0.5, 0.4, 0.1))
  classes <- random_categorical(log(p) + 1e3, n, seed = 1)
  for (i in 1:2) expect_drawn_from(classes[i, ], \(q) cumsum(p[i, ])[q + 1])
  expect_false(any(classes[1, ] == 1))
  expect_input_error(random_categorical(1:3, 1), "`logits` must have a row")
})

test_that("dropout scales what it keeps, and a shuffle moves whole slices", {
  expect_drawn_from(random_dropout(rep(3, n), 0.25, seed = 1), \(q) ifelse(q < 4, 0.25, 1))
  rows <- random_dropout(matrix(1, 50, 3), 0.5, noise_shape = c(NA, 1), seed = 1)
  expect_setequal(rowSums(rows), c(0, 6))
  x <- matrix(1:60, 3)
  shuffled <- random_shuffle(x, axis = 2, seed = 1)
  expect_false(identical(shuffled, x))
  expect_identical(shuffled[, order(shuffled[1, ])], x)
})

test_that("seeds repeat draws, and a generator moves on", {
  expect_identical(random_gamma(3, 2, seed = 1), random_gamma(3, 2, seed = 1))
  expect_false(identical(random_normal(3, seed = 1), random_normal(3, seed = 2)))
  twice <- function(seed) list(random_normal(3, seed = seed), random_normal(3, seed = seed))
  drawn <- twice(random_seed_generator(1))
  expect_false(identical(drawn[[1]], drawn[[2]]))
  expect_identical(twice(random_seed_generator(1)), drawn)
  unseeded <- withr::with_seed(1, twice(NULL))
  expect_false(identical(unseeded[[1]], unseeded[[2]]))
  expect_identical(withr::with_seed(1, twice(NULL)), unseeded)
})

test_that("a layer draws for each row, with parameters and gradients from its input", {
  set.seed(1)
  x <- matrix(2, n / 2, 2)
  drawn <- function(f, ...) in_layer(\(x) f(op_shape(x), x, ...), x, batch_size = 3000)
  expect_drawn_from(drawn(random_normal), pnorm, 2)
  expect_drawn_from(drawn(random_gamma), pgamma, 2)
  expect_drawn_from(drawn(random_binomial, 0.4), pbinom, 2, 0.4)
  # The mean of the logarithm is digamma(alpha).
  slopes <- slopes_of(\(x) log(random_gamma(op_shape(x), x)), x, batch_size = n)
  expect_equal(mean(slopes), trigamma(2), tolerance = 0.02)
})

test_that("impossible parameters are refused by name", {
  expect_input_error(random_gamma(2, c(1, 0)), "`alpha` must be positive")
  expect_input_error(random_beta(2, 1, NaN), "`beta` must be positive")
  expect_input_error(random_binomial(2, 1.5, 0.5), "`counts` must be whole")
  expect_input_error(random_binomial(2, 1, 2), "`probabilities` must be between")
  expect_input_error(random_integer(2, 3, 3), "`maxval` must be above")
  expect_input_error(random_integer(2, 0, 2^30), "`maxval` must be a whole number")
  expect_input_error(random_dropout(1:3, 1), "`rate` must be")
  expect_input_error(random_uniform(2, dtype = "int32"), "`dtype` must be")
  expect_input_error(random_normal(2, seed = "a"), "`seed` must be")
  expect_error(random_normal(1, mean = 1:3), class = "minnow_input_error")
})
