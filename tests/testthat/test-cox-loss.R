# The loss is the one that the example ships, so that what users copy is what is tested.
example_cox_loss <- function() {
  script <- parse(system.file("examples", "cox-loss.R", package = "minnow"))
  eval(Find(function(line) identical(line[[2]], quote(cox_loss)), script)[[3]])
}

test_that("a linear model with Cox's loss has coxph()'s coefficients and likelihood", {
  skip_if_not_installed("survival")
  veteran <- survival::veteran[seq(1, 137, by = 3), ]
  x <- scale(veteran[c("trt", "karno", "age")])
  # By the month, most deaths are tied with others, and some with a censoring.
  for (time in list(rank(veteran$time, ties.method = "first"), ceiling(veteran$time / 30))) {
    y <- cbind(time, veteran$status)
    set.seed(1)
    model <- keras_model_sequential(3) |>
      layer_dense(1, use_bias = FALSE) |>
      compile(optimizer_sgd(1), example_cox_loss())
    fit(model, x, y, batch_size = nrow(x), epochs = 40, verbose = 0)

    reference <- survival::coxph(survival::Surv(time, veteran$status) ~ x)
    expect_equal(c(get_weights(model)[[1]]), unname(stats::coef(reference)), tolerance = 1e-5)
    loss <- evaluate(model, x, y, batch_size = nrow(x), verbose = 0)$loss
    expect_equal(-nrow(x) * loss, reference$loglik[2], tolerance = 1e-5)
  }
})
