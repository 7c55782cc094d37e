set.seed(1)

# Each pixel holds its own row and column, so a result shows where it was taken from.
grid <- array(c(row(diag(9)), col(diag(9))) - 1, c(1, 9, 9, 2))

test_that("a shear slides rows or columns in proportion, either way", {
  y <- layer_random_shear(grid[rep(1, 20), , , ], x_factor = c(0.25, 0.25))
  expect_close(y[1, , , 1], grid[1, , , 1])
  expect_close(abs(y[, 3, 5, 2] - 4), rep(0.5, 20))
  expect_setequal(sign(y[, 3, 5, 2] - 4), c(-1, 1))
})

test_that("sampling fills what is beyond the edge as the engine's sampler does", {
  x <- noise(1, 4, 4, 2)
  for (mode in c("constant", "nearest", "reflect", "wrap")) {
    config <- list(interpolation = "bilinear", fill_mode = mode, fill_value = 2)
    shifted <- function(x) {
      rows <- 0 * x[, , , 1:1] + positions_along(x, 2)
      sample_images(x, rows - 2.4, positions_along(x, 3), config)
    }
    expect_close(
      layer_lambda(x, shifted), layer_random_translation(x, c(0.6, 0.6), 0, mode, fill_value = 2)
    )
  }
})

test_that("a perspective keeps lines straight, and an elastic distortion is smooth", {
  y <- layer_random_perspective(grid, c(1, 1), 0.4)[1, , , ]
  expect_gt(max(abs(y - grid[1, , , ])[1:6, 1:6, ]), 0.05)
  line <- t(vapply(1:5, function(i) y[i + 1, 7 - i, ], numeric(2)))
  expect_close(abs(cor(line)[1, 2]), 1)
  expect_close(layer_random_perspective(grid, c(1, 1), 0), grid)
  field <- array(row(diag(40)), c(1, 40, 40, 1))
  moves <- (layer_random_elastic_transform(field, c(1, 1), c(1, 1)) - field)[1, 8:33, , 1]
  expect_gt(sd(moves), 0.5)
  expect_gt(cor(c(moves[, -1]), c(moves[, -40])), 0.8)
})

test_that("erasing fills one box of the share that is asked for", {
  y <- layer_random_erasing(array(0, c(5, 8, 8, 2)), c(1, 1), c(0.25, 0.25), c(1, 3))
  expect_close(apply(y, c(1, 4), sum), rep(c(16, 48), each = 5))
  expect_setequal(rowSums(y[1, , , 1]), c(0, 4))
  expect_input_error(layer_random_gaussian_blur(kernel_size = 2), "must be odd")
})
