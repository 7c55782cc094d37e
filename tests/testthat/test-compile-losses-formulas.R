cases <- recorded_cases("losses", loss_makers)

for (case in cases) {
  test_that(paste(case$class, "has Keras's values, on arrays and in a model"), {
    loss <- case$made
    y <- case$arrays[[1]]
    predicted <- case$arrays[[2]]
    each <- loss_values(fields_in(loss), y, predicted)
    expect_identical(dim(each), dim(case$each))
    expect_close(c(each), case$each)
    expect_close(loss(y, predicted), case$plain)
    expect_close(loss(y, predicted, case$weights), case$weighted)
    model <- passing_model(loss)
    expect_close(evaluate(model, predicted, y)$loss, case$plain)
    expect_warning(
      weighted <- evaluate(model, predicted, y, sample_weight = case$weights),
      if (length(each) == 1) "one number for a batch" else NA
    )
    expect_close(weighted$loss, case$weighted)
  })
}

test_that("every loss has a recorded case, and is found by its name", {
  former <- c(
    cosine_proximity = "cosine_similarity", kullback_leibler_divergence = "kl_divergence",
    logcosh = "log_cosh"
  )
  for (name in names(former)) expect_identical(get(paste0("loss_", name))()$kind, former[[name]])
  kinds <- setdiff(sub("loss_", "", supported_exports("^loss_")), names(former))
  expect_setequal(c(vapply(cases, \(case) case$made$kind, ""), "quantile"), kinds)
  for (kind in kinds) expect_identical(resolve(kind, "minnow_loss", loss_makers, "loss")$kind, kind)
})

test_that("a step of training follows each loss's slope", {
  set.seed(1)
  for (case in Filter(\(case) !is.null(formula_of(fields_in(case$made))), cases)) {
    y <- case$arrays[[1]]
    predicted <- case$arrays[[2]]
    shape <- dim(predicted)[-1]
    units <- shape[length(shape)]
    model <- keras_model_sequential(shape) |>
      layer_dense(units, use_bias = FALSE) |>
      layer_lambda(identity) |>
      compile(optimizer_sgd(1), case$made)
    # Away from the corners that whole numbers lie on.
    start <- diag(units) * 0.9 + stats::runif(units^2, 0, 0.02)
    set_weights(model, list(start))
    fit(model, predicted, y, epochs = 1)
    direction <- matrix(stats::runif(units^2), units)
    at <- function(step) {
      kernel <- start + step * direction
      case$made(y, array(matrix(predicted, ncol = units) %*% kernel, dim(predicted)))
    }
    slope <- sum((start - get_weights(model)[[1]]) * direction)
    expect_equal(slope, (at(5e-4) - at(-5e-4)) / 1e-3, tolerance = 0.02, label = case$class)
  }
})

test_that("saturated and empty predictions leave the gradients finite", {
  for (loss in c(
    loss_binary_focal_crossentropy(gamma = 0.5), loss_categorical_focal_crossentropy(gamma = 0.5),
    loss_categorical_generalized_cross_entropy(), loss_kl_divergence(), loss_dice()
  )) {
    model <- keras_model_sequential(1) |> layer_dense(2, "softmax") |> compile("sgd", loss)
    set_weights(model, list(cbind(500, -500), c(0, 0)))
    fit(model, c(1, 1), factor(1:2), epochs = 1)
    expect_true(all(is.finite(unlist(get_weights(model)))), label = loss$name)
  }
  model <- compile(scalar_model(), "sgd", "cosine_similarity")
  fit(model, 1, 1, epochs = 1)
  expect_gt(weight_value(model), 0)
})

test_that("a loss function computes when it is given values", {
  y <- c(1, 3, 2)
  p <- c(2, 1, 2)
  expect_close(loss_mean_squared_error(y, p), 5 / 3)
  expect_close(c(loss_mean_squared_error(y, cbind(p))), c(1, 4, 0))
  expect_close(c(loss_huber(cbind(y), p, delta = 1.5)), c(0.5, 1.875, 0))
  expect_close(loss_quantile(0.9)(y, p), (0.1 + 1.8) / 3)
  shares <- rbind(c(0.2, 0.8), c(0.6, 0.4), c(0.5, 0.5))
  wanted <- -log(c(0.8, 0.6, 0.5))
  expect_close(c(loss_sparse_categorical_crossentropy(factor(c("b", "a", "b")), shares)), wanted)
  expect_close(c(loss_sparse_categorical_crossentropy(c(1, 0, 1), t(shares), axis = 1)), wanted)
  expect_close(c(loss_sparse_categorical_crossentropy(1, shares[1, , drop = FALSE])), wanted[1])
  ignoring <- loss_sparse_categorical_crossentropy(c(1, -1, 1), shares, ignore_class = -1)
  expect_close(c(ignoring), wanted * c(1, 0, 1))
  pairs <- loss_circle(0, cbind(1, 0), 0:1, rbind(c(0.6, 0.8), c(0.8, 0.6)), FALSE, gamma = 1)
  expect_close(c(pairs), log1p(exp(1.2 * 0.4)))
  directions <- rbind(c(1, 0), c(0.6, 0.8), c(0, 1))
  by_factor <- evaluate(passing_model("circle"), directions, factor(c(1, 1, 2)))
  expect_close(by_factor$loss, loss_circle()(c(5, 5, 9), directions))
})

test_that("cross-entropy on tensors sees through the activation", {
  model <- keras_model_sequential(2) |>
    layer_lambda(\(x) loss_sparse_categorical_crossentropy(x[, 2], op_softmax(x)))
  expect_close(c(predict(model, rbind(c(101, 1), c(0, 0)))), c(100, log(2)))
  expect_true(is.nan(predict(model, rbind(c(0, 2)))))
})

test_that("targets of the wrong form are refused, not broadcast", {
  shares <- rbind(c(0.2, 0.8), c(0.6, 0.4))
  expect_input_error(loss_categorical_crossentropy(0:1, shares), "`to_categorical")
  expect_input_error(loss_sparse_categorical_crossentropy(diag(2), shares), "one class number")
  expect_input_error(loss_sparse_categorical_crossentropy(1:2, shares), "label 2.*from 0 to 1")
  expect_input_error(loss_ctc(0:1, shares), "matrix of labels")
})

test_that("the losses for classes read a model's output as the cross-entropies do", {
  set.seed(1)
  x <- scale(iris[1:4])
  for (loss in c(
    loss_categorical_focal_crossentropy(from_logits = TRUE), loss_categorical_hinge(),
    loss_categorical_generalized_cross_entropy(from_logits = TRUE)
  )) {
    model <- keras_model_sequential(4) |> layer_dense(3) |> compile(optimizer_adam(0.1), loss)
    fit(model, x, iris$Species, epochs = 30)
    expect_gt(mean(predict(model, x, type = "class") == iris$Species), 0.9)
  }
  model <- keras_model_sequential(1) |> layer_activation("sigmoid")
  twice <- loss_binary_focal_crossentropy(from_logits = TRUE)
  expect_warning(compile(model, "sgd", twice), "read as probabilities")
  expect_close(evaluate(model, 1, 1)$loss, -plogis(-1)^2 * log(plogis(1)))
  expect_input_error(evaluate(compile(model, "sgd", "dice"), 1, 255), "from 0 to 1")
  expect_input_error(evaluate(compile(model, "sgd", "msle"), 1, -2), "0 or more")
})
