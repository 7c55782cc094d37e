drawn <- function(space, n = 60) {
  set.seed(1)
  minnow:::draw_candidates(minnow:::check_space(space, n, function(...) NULL))
}

test_that("a dials parameter is the range or the choices that it describes", {
  expect_equal(
    drawn(list(
      a = dials::learn_rate(c(-4, -1)), b = dials::hidden_units(c(2L, 9L)), c = dials::dropout(),
      d = dials::activation(c("relu", "tanh")), e = dials::batch_size(c(3, 7))
    )),
    drawn(list(
      a = range_real(1e-4, 0.1, log = TRUE), b = range_integer(2, 9), c = range_real(0, 1),
      d = c("relu", "tanh"), e = range_integer(8, 128, log = TRUE)
    ))
  )
})

test_that("a set of parameters, a scale of its own and an open end are followed", {
  grid <- drawn(dials::parameters(list(
    a = dials::penalty(c(0, 3), scales::sqrt_trans()),
    b = dials::new_quant_param("integer", c(0L, 4L), c(FALSE, TRUE), label = c(b = "b"))
  )))
  expect_setequal(floor(sqrt(grid$a) * 20), 0:59)
  expect_identical(sort(grid$b), rep(1:4, each = 15))
  expect_error(drawn(list(a = dials::mtry())), "has an end that is not known")
})
