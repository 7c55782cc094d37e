test_that("each family's slopes are those of its error, and its base rate is their root", {
  data <- family_data(40)
  responses <- family_responses(data)
  responses$tied <- new_response(survival::Surv(data$time, data$event), weights = data$w)
  withr::local_seed(1)
  for (name in names(responses)) {
    response <- responses[[name]]
    draw <- function() matrix(rnorm(40 * response_width(response), sd = 0.5), 40)
    eta <- draw()
    step <- draw() * if (name == "custom") 1e-2 else 1e-6
    change <- (response_error(response, eta + step) - response_error(response, eta - step)) / 2
    slopes <- response_slopes(response, eta)
    if (!is.null(attr(slopes, "error"))) {
      expect_equal(attr(slopes, "error"), response_error(response, eta))
    }
    ratio <- sum(slopes * step) / change
    expect_equal(ratio, 1, tolerance = if (name == "custom") 1e-2 else 1e-5, label = name)

    base <- matrix(response_base(response), 40, ncol(eta), byrow = TRUE)
    for (shift in c(-0.02, 0.02)) {
      moved <- base + shift * (col(base) == 1)
      expect_gte(response_error(response, moved), response_error(response, base) - 1e-12)
    }
    none <- family_mean(response$family, eta[0, , drop = FALSE])
    expect_identical(dim(none), c(0L, ncol(family_mean(response$family, eta))))
  }
})

test_that("the loss that trains a network has the gradient of the family's error", {
  data <- family_data(40)
  withr::local_seed(1)
  responses <- c(family_responses(data), family_responses(data, NULL, NULL)[c(1:3, 8, 13)])
  for (i in seq_along(responses)) {
    response <- responses[[i]]
    model <- keras_model_sequential(40) |>
      layer_dense(response_width(response), use_bias = FALSE) |>
      compile(optimizer_sgd(1), response_loss(response))
    eta <- get_weights(model)[[1]]
    expect_no_warning(fit(
      model, diag(40), response_targets(response),
      sample_weight = response_weights(response), batch_size = 40, epochs = 1, verbose = 0
    ))
    unit <- function(x) c(x) / sqrt(sum(x^2))
    expect_equal(
      unit(eta - get_weights(model)[[1]]), unit(response_slopes(response, eta)),
      tolerance = 1e-4, label = names(responses)[i]
    )
  }
})

test_that("errors are the usual ones", {
  data <- family_data()
  x <- cbind(data$a)
  error_of <- function(response) response_error(response, cbind(1, x) %*% fit_linear(response, x))
  for (case in list(list(data$count, poisson()), list(data$amount, Gamma("log")))) {
    reference <- glm(case[[1]] ~ x, case[[2]], weights = data$w)
    response <- new_response(case[[1]], case[[2]], data$w)
    expect_equal(error_of(response), deviance(reference) / sum(data$w), tolerance = 1e-7)
  }
  times <- survival::Surv(data$time, data$event)
  reference <- survival::coxph(times ~ x)
  expect_equal(error_of(new_response(times)), -reference$loglik[2] / sum(data$event))
  reference <- MASS::polr(grade ~ a, data)
  expect_equal(error_of(new_response(data$grade)), deviance(reference) / 240, tolerance = 1e-7)
})

test_that("a family is a name, a family from stats or follows the response", {
  data <- family_data(40)
  name_of <- function(...) new_response(...)$family$name
  expect_identical(name_of(data$count), "gaussian")
  expect_identical(name_of(iris$Species[1:100]), "binomial")
  expect_identical(name_of(iris$Species, weights = rep(1:0, c(100, 50))), "binomial")
  expect_identical(name_of(as.character(data$grade)), "multinomial")
  expect_identical(name_of(data["grade"]), "ordinal")
  expect_identical(name_of(data$count, quasipoisson), "poisson")
  expect_identical(name_of(data$amount, "Gamma"), "gamma")
  expect_identical(family_quantile(c(0.9, 0.2))$probs, c(0.2, 0.5, 0.9))
  tweedie <- poisson()
  tweedie[c("family", "link", "variance")] <- list("Tweedie", "mu^0", function(mu) mu^1.25)
  expect_equal(new_response(data$claim, tweedie)$family$power, 1.25)

  refused <- function(call, text) expect_error(call, text, class = "minnow_input_error")
  refused(name_of(data$amount, Gamma), "log link here, not \"inverse\"")
  refused(name_of(data$flag, binomial("probit")), "logit link")
  refused(name_of(data$amount, inverse.gaussian()), "no family")
  class(tweedie) <- c("extended.family", "family")
  refused(name_of(data$claim, tweedie), "no family")
  refused(name_of(data$amount, "normal"), "must be one of")
  refused(family_tweedie(3), "at most 2")
  refused(family_quantile(c(10, 90)), "below 1")
})

test_that("a response that does not suit its family is refused, with its row", {
  refused <- function(text, ...) {
    error <- tryCatch(suppressWarnings(new_response(...)), minnow_input_error = identity)
    expect_match(error$message, text)
  }
  refused("0 or more .* -1 in row 3", c(NA, 1, -1), "poisson")
  refused("above 0 .* row 2", c(1, 0, 2), "gamma")
  refused("finite, but is -Inf in row 1", log(0:3))
  refused("offset must be finite", 1:4, "poisson", offset = log(0:3))
  refused("from 0 to 1 .* row 2", c(1, 2, 1), "binomial")
  refused("counts of 0 or more, but is -1 in row 2", cbind(1:2, c(0, -1)), "binomial")
  refused("needs 2", iris$Species, "binomial")
  refused("has classes", iris$Species, "gaussian")
  refused("2 columns", cbind(1:3, 3:1))
  refused("no order", c("low", "mid", "high"), "ordinal")
  refused("30 classes in 30 rows", as.character(1:30 / 7))
  refused("1 class", c("a", "a", NA))
  refused("same in every row", c(2, 2, 2))
  refused("No row", c(NA, NA))
  refused("numbers, classes or survival times", as.Date("2020-01-01") + 1:3)
  refused("negative weight in row 2", 1:3, weights = c(1, -1, NA))
  refused("each of the 3 rows", 1:3, weights = 1:2)
  refused("can't take an offset", iris$Species, offset = 1:150)
  refused("\"counting\"", survival::Surv(1:3, 2:4, c(1, 0, 1)))
  refused("no events", survival::Surv(1:3, c(0, 0, 0)))
  refused("has survival times", survival::Surv(1:3, c(1, 0, 1)), "gaussian")
  refused("survival times for Cox", 1:3, "cox")
})

test_that("rows without a response, a weight or an offset are left out", {
  expect_warning(
    response <- new_response(c(1, NA, 3:6), "auto", c(1, 1, 0, NA, 2, 2), c(0, 0, 0, 0, 0, 1)),
    "2 rows where `y` or the weight is missing"
  )
  expect_identical(response$rows, c(1L, 5L, 6L))
  expect_identical(c(response$y, response$weights, response$offset), c(1, 5, 6, 1, 2, 2, 0, 0, 1))
  expect_warning(response <- new_response(addNA(c("a", NA, "b"))), "1 row")
  expect_identical(response$family$all_levels, c("a", "b"))
})

test_that("the centre and scale of a user's loss are found from the loss", {
  withr::local_seed(1)
  y <- rnorm(200, 1e6, 1e4)
  settled <- function(loss) new_response(y, loss)$family
  near <- function(found, wanted) expect_true(all(found > wanted / 3 & found < wanted * 3))
  squared <- settled(function(y_true, y_pred) mean((y_true - y_pred)^2))
  expect_equal(squared$centre, mean(y), tolerance = 1e-4)
  near(squared$scale, 1e4)
  logged <- settled(function(y_true, y_pred) (log(y_true) - y_pred)^2)
  expect_equal(logged$centre, mean(log(y)), tolerance = 1e-4)
  near(logged$scale, 0.01)
  expect_equal(settled(loss_mean_absolute_error())$centre, median(y), tolerance = 1e-3)
  normal <- settled(family_custom(outputs = 2, function(y_true, y_pred) {
    y_pred[, 2] + ((y_true[, 1] - y_pred[, 1]) / exp(y_pred[, 2]))^2 / 2
  }))
  expect_equal(normal$centre / c(mean(y), log(sd(y))), c(1, 1), tolerance = 1e-3)
  near(normal$scale, c(1e4, 0.5))
  expect_error(
    new_response(y, function(y_true, y_pred) mean((y_true - y_pred)^2), weights = 1:200),
    "one value for a whole batch"
  )
  expect_error(settled(function(y_true, y_pred) log(-y_true) * y_pred), "not finite")
  expect_warning(new_response(0:3, loss_poisson()), "use `exp\\(y_pred\\)`")
})

test_that("ordered classes that are numbers sorted as text are pointed out", {
  grades <- factor(as.character(rep(c(1, 2, 10), 4)))
  expect_warning(new_response(grades, "ordinal"), "order \"1\", \"10\", \"2\"")
  expect_no_warning(new_response(ordered(as.numeric(as.character(grades)))))
})

test_that("the quantiles of a very skewed response get a warning, whose remedy works", {
  withr::local_seed(1)
  data <- data.frame(x = rnorm(1000))
  data$y <- exp(2.5 * data$x + rnorm(1000))
  quantiles <- function(formula) small_fit(formula, data, family_quantile(), device = "CPU")
  expect_warning(quantiles(y ~ x), "`y` is so skewed")
  expect_no_warning(fit <- quantiles(log(y) ~ x))
  found <- predict(fit, data.frame(x = -1), type = "quantile", device = "CPU")
  expect_lt(max(abs(found - (-2.5 + qnorm(c(0.1, 0.5, 0.9))))), 0.5)
})
