data <- family_data()[c("number", "a", "b", "group", "kind", "time", "event")]
data$patient_id <- seq_len(nrow(data))
network <- small_fit(number ~ . - kind - time - event, data)

test_that("print() has the error of the fit, of a linear model and of the base rate", {
  errors <- summary(network)$errors
  expect_identical(errors$model, c("minnow", "linear model", "base rate"))
  expect_equal(errors$rmse[1], sqrt(mean(residuals(network)^2)))
  others <- rev(tapply(data$number, network$folds, mean))[network$folds]
  expect_equal(errors$mae[3], mean(abs(data$number - others)))
  expect_lt(errors$rmse[2], 0.9 * errors$rmse[3])
  text <- capture.output(print(network))
  expect_match(text[1], "`number` (gaussian), from 120 rows and 3 columns", fixed = TRUE)
  expect_match(text[2], "`patient_id` (identifier)", fixed = TRUE)
  expect_match(text, paste("^base rate +", format(errors$rmse[3], digits = 4)), all = FALSE)
  expect_output(print(summary(network)), "Settings.*linear.*Columns.*category")

  classes <- linear_fit(kind ~ a, data)
  expect_equal(glance(classes)$accuracy, mean(predict(classes, type = "class") == data$kind))
  expect_equal(glance(classes)$log_loss, -mean(log(fitted(classes)[cbind(1:120, data$kind)])))
  expect_output(print(summary(classes)), "linear model.*base rate.*Coefficients")
})

test_that("tidy(), glance() and augment() give data frames", {
  members <- tidy(network)
  expect_equal(sum(members$weight), 1)
  expect_identical(members$error[members$name == "linear"], glance(network)$linear_rmse)
  expect_identical(nrow(glance(network)), 1L)
  linear <- linear_fit(number ~ a, data)
  expect_identical(with(tidy(linear), setNames(estimate, term)), coef(linear))
  expect_error(coef(network), "Only a linear model")

  new <- augment(network, tibble::as_tibble(data[1:3, ]), interval = "pred")
  expect_s3_class(new, "tbl_df")
  expect_named(new, c(names(data), ".pred", ".pred_lower", ".pred_upper", ".resid"))
  expect_equal(new$.resid, data$number[1:3] - predict(network, data[1:3, ]))
  expect_named(augment(linear, data["a"]), c("a", ".pred"))
  expect_error(augment(linear, data.frame(a = 1, number = "5")), "`number` must be numbers")
  expect_equal(augment(linear)$.resid, residuals(linear))
  classes <- linear_fit(kind ~ a, data)
  expect_identical(augment(classes)$kind, data$kind)
  expect_identical(augment(classes, data)$.pred_class, predict(classes, data, "class"))
  expect_identical(augment(classes, data)$.pred_b, predict(classes, data)[, "b"])
})

test_that("augment() warns of an earlier interval or residual beside a new prediction", {
  linear <- linear_fit(number ~ a, data)
  earlier <- augment(network, data, interval = "prediction")
  expect_warning(augment(linear, earlier), "but not `.pred_lower`, `.pred_upper`")
  expect_warning(augment(linear, earlier[c("a", ".pred", ".resid")]), "but not `.resid`")
  expect_identical(
    expect_silent(augment(linear, earlier, interval = "prediction")),
    augment(linear, data, interval = "prediction")
  )
  expect_silent(augment(linear, cbind(data, .pred_network = earlier$.pred)))
})

test_that("update() changes the formula or an argument", {
  fit <- minnow(number ~ ., data[1:4], hidden = integer(), folds = 2, verbose = 0)
  expect_named(coef(update(fit, log(.) ~ . - group)), c("(Intercept)", "a", "b"))
  expect_identical(nobs(update(fit, data = data[1:50, 1:4])), 50L)
  expect_null(update(fit, folds = NULL, evaluate = FALSE)$folds)
  expect_error(update(fit, data), "must be a formula")
  expect_identical(updated_formula(quote(y ~ .), ~ . - id), call("~", quote(y), quote((.) - id)))

  inlined <- do.call(minnow, list(number ~ a, data, hidden = integer(), verbose = 0))
  expect_error(update(inlined, folds = 3), "does not keep its `data`")
  expect_equal(coef(update(inlined, data = data)), coef(inlined))
})

test_that("importance is the rise in the error, and dependence the mean prediction", {
  withr::local_seed(1)
  fit <- linear_fit(number ~ a + log(b) + group + offset(time), data)
  importance <- feature_importance(fit, data, repeats = 40)
  expect_identical(importance$variable[1], "a")
  expect_setequal(importance$variable, c("a", "b", "group"))
  # Least squares leaves residuals that are uncorrelated with each term.
  squared <- mean((data$number - predict(fit, data))^2)
  rise <- sqrt(squared + 2 * coef(fit)[["a"]]^2 * var(data$a)) - sqrt(squared)
  expect_equal(importance$importance[1], rise, tolerance = 0.06)

  curves <- partial_dependence(fit, data, c("a", "group"), points = 5)
  expect_identical(curves$label[6:8], c("p", "q", "r"))
  expect_equal(diff(curves$prediction[1:5]) / diff(curves$value[1:5]), rep(coef(fit)[["a"]], 4))
  expect_equal(curves$prediction[7], mean(predict(fit, transform(data, group = "q"))))
  weighted <- partial_dependence(fit, data, "group", weights = event)
  as_p <- transform(data[data$event == 1, ], group = "p")
  expect_equal(weighted$prediction[1], mean(predict(fit, as_p)))

  expect_error(feature_importance(fit, data, "time"), "not a predictor")
  expect_error(feature_importance(fit, data[-1]), "number")
  expect_error(partial_dependence(fit), "no copy")
  plain <- minnow(as.matrix(data[2:3]), data$kind, hidden = integer(), folds = 2, verbose = 0)
  expect_error(feature_importance(plain, data), "`y` is needed")
  expect_equal(
    withr::with_seed(1, feature_importance(plain, data, y = as.character(data$kind))),
    withr::with_seed(1, feature_importance(linear_fit(kind ~ a + b, data), data))
  )
  fewer <- linear_fit(kind ~ a, data[data$kind != "a", ])
  expect_warning(
    with_new <- withr::with_seed(1, feature_importance(fewer, data)), "training lacked: \"a\""
  )
  expect_equal(with_new, withr::with_seed(1, feature_importance(fewer, data[data$kind != "a", ])))
  shares <- partial_dependence(plain, data, "a", points = 3)
  expect_equal(c(rowsum(shares$prediction, shares$value)), rep(1, 3))
})

test_that("plots draw, and leave the device's settings as they were", {
  withr::local_pdf(NULL)
  grDevices::dev.control("enable")
  kept <- c("mfrow", "mar", "cex", "mgp")
  before <- par(kept)
  data$day <- as.Date("2020-01-01") + data$time
  classes <- linear_fit(kind ~ a + group + day, data)
  cox <- linear_fit(survival::Surv(time, event) ~ a, data)
  things <- list(
    network, classes, cox, feature_importance(cox, data), partial_dependence(classes, data)
  )
  for (thing in things) {
    expect_identical(expect_invisible(plot(thing)), thing)
    expect_gt(length(grDevices::recordPlot()[[1]]), 8)
    expect_identical(par(kept), before)
  }
})

test_that("a column from scale() or tapply() has a curve, as a plain one does", {
  curve_for <- function(wt) {
    cars <- mtcars["mpg"]
    cars$wt <- wt
    partial_dependence(minnow(mpg ~ wt, cars, hidden = integer(), folds = 2), cars)
  }
  plain <- c(scale(mtcars$wt))
  for (wt in list(scale(mtcars$wt), array(plain))) expect_equal(curve_for(wt), curve_for(plain))
})

test_that("scoring matches columns as predict() does, and notices rows in another order", {
  x <- mtcars[c("wt", "hp")]
  y <- stats::setNames(mtcars$mpg, rownames(mtcars))
  fit <- minnow(unname(as.matrix(x)), y, hidden = integer(), folds = 2)
  reversed <- stats::setNames(x, c("V1", "V2"))[2:1]
  expect_close(expect_silent(residual_table(fit, reversed, y))$predicted, predict(fit, x))
  expect_warning(residual_table(fit, x[32:1, ], y), "same row names in another order")
  expect_warning(feature_importance(fit, x[32:1, ], y = y), "same row names in another order")
})
