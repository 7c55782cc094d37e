set.seed(1)

test_that("labels are mixed in the shares that their images are", {
  images <- array(1:6, c(6, 8, 8, 1))
  for (layer in list(layer_mix_up(alpha = 2), layer_cut_mix(factor = c(1, 1)))) {
    mixed <- layer(list(images = images, labels = diag(6)))
    expect_close(mixed$labels %*% 1:6, apply(mixed$images, 1, mean))
    expect_close(rowSums(mixed$labels), rep(1, 6))
    expect_true(any(diag(mixed$labels) < 0.9))
  }
  expect_input_error(layer_mix_up(list(images = images, labels = cbind(1:6))), "one-hot")
})

test_that("combined changes differ between images, stay in range, and rest outside training", {
  x <- array(rep(runif(27, 50, 200), each = 12), c(12, 3, 3, 3))
  layers <- list(layer_rand_augment(num_ops = 1), layer_aug_mix(num_chains = 2, chain_depth = 1))
  for (layer in layers) {
    y <- layer(x)
    expect_gt(nrow(unique(matrix(y, 12))), 6)
    expect_true(all(y >= 0 & y <= 255))
    expect_close(layer(x, training = FALSE), x)
  }
})
