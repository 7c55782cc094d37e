data <- family_data()
refused <- function(call, text) expect_error(call, text, class = "minnow_input_error")

test_that("networks of every family beat the base rate, and every type has a result for each row", {
  data <- family_data(300)
  numbers <- c("response", "link", "quantile")
  classes <- c("response", "link", "prob", "class", "set")
  cases <- list(
    list(grade ~ a + b + offset(exposure / 9), "auto", classes),
    list(cbind(wins, 6 - wins) ~ a + b, "binomial", classes),
    list(claim ~ a + b + offset(log(exposure)), "tweedie", numbers),
    list(number ~ a + b, "quantile", numbers),
    list(number ~ a + b, loss_huber(delta = 300), numbers),
    list(survival::Surv(time / exp(a), event) ~ a + b, "auto", c("response", "link", "survival"))
  )
  for (case in cases) {
    fit <- small_fit(case[[1]], data, case[[2]], weights = w)
    base <- response_error(fit$response, base_oof(fit))
    expect_lt(max(fit$members$error), 0.98 * base)
    for (type in case[[3]]) {
      all <- predict(fit, data[1:3, ], type)
      expect_equal(predict(fit, data[2, ], type), take_rows(all, 2), tolerance = 1e-5)
      expect_identical(predict(fit, data[0, ], type), take_rows(all, 0))
      expect_identical(NROW(predict(fit, type = type)), 300L)
    }
    expect_identical(NROW(residuals(fit)), 300L)
  }
})

test_that("a network can read just one of the numbers or flags", {
  inputs <- list(numbers = cbind(data$a, data$exposure), flags = cbind(data$event, 1L))
  task <- new_tabular_task(inputs, numeric(), new_response(data$number), rep(1:2, 60))
  read <- list(numbers = 2L, flags = 1L)
  model <- tabular_network(task, tabular_portfolio(task, "quick", 4, NULL)[[1]], 10, read)
  expect_identical(dim(network_eta(model_state(model), inputs, NULL)), c(120L, 1L))
})

test_that("classes keep their levels, their order and those that training lacked", {
  fit <- linear_fit(grade ~ a, data[data$grade != "c", ])
  probabilities <- predict(fit, data)
  expect_identical(colnames(probabilities), levels(data$grade))
  expect_equal(rowSums(probabilities), rep(1, 120))
  expect_true(all(probabilities[, "c"] == 0))
  expect_identical(
    predict(fit, data, "class"), ordered(levels(data$grade)[max.col(probabilities)], letters[4:1])
  )
  expect_identical(levels(predict(linear_fit(flag ~ a, data), data, "class")), c("FALSE", "TRUE"))
  words <- linear_fit(ifelse(flag, "no", "Yes") ~ a, data)
  expect_equal(predict(words, data)[, "no"], predict(linear_fit(flag ~ a, data), data)[, "TRUE"])
})

test_that("fitted values and residuals are out of fold, and line up with the data", {
  data$number[c(2, 7)] <- NA
  expect_warning(
    fit <- minnow(log(number) ~ a, data, hidden = integer(), folds = data$group, verbose = 0),
    "2 rows"
  )
  is_p <- data$group == "p" & !is.na(data$number)
  others <- lm(log(number) ~ a, data[data$group != "p", ])
  expect_equal(fitted(fit)[is_p], unname(predict(others, data[is_p, ])), tolerance = 1e-7)
  expect_identical(which(is.na(fitted(fit))), c(2L, 7L))
  expect_equal(residuals(fit), log(data$number) - fitted(fit))
  expect_identical(nobs(fit), 118L)

  classes <- linear_fit(kind ~ a, data)
  expect_equal(
    residuals(classes) + fitted(classes), model.matrix(~ kind - 1, data), ignore_attr = TRUE
  )
})

test_that("a missing offset gives NA, and nothing else does", {
  new <- data.frame(a = c(NA, 1, 1), exposure = c(1, NA, 2))
  counts <- linear_fit(count ~ a + offset(log(exposure)), data, "poisson")
  expect_warning(bounds <- predict(counts, new_data = new, interval = "prediction"), "too narrow")
  expect_identical(unname(is.na(bounds)), matrix(c(FALSE, TRUE, FALSE), 3, 3))
  grades <- linear_fit(grade ~ a + offset(exposure), data)
  for (type in c("prob", "class", "set")) {
    expect_warning(predicted <- predict(grades, new, type), if (type == "set") "too narrow" else NA)
    expect_identical(complete.cases(predicted), c(TRUE, FALSE, TRUE))
  }
})

test_that("what a family can't give is refused", {
  fit <- linear_fit(number ~ a, data)
  refused(predict(fit, data, "class"), "for the gaussian family")
  refused(predict(fit, data, interval = "confidence"), "must be one of")
  refused(predict(fit, data, "link", interval = "prediction"), "needs `type")
  refused(predict(fit, data, level = 0.5), "`level`")
  refused(predict(fit, data, interval = "prediction", level = 90), "below 1")
  refused(predict(fit, data, se.fit = TRUE), "se.fit")
  refused(predict(fit, data = data), "`data`")
  refused(predict(fit, NULL), "not NULL")
  refused(residuals(fit, "deviance"), "must be one of")
  refused(predict(linear_fit(flag ~ a, data), data, interval = "prediction"), "\"set\"")
  quantiles <- linear_fit(number ~ a, data, "quantile")
  refused(predict(quantiles, data, "quantile", probs = 0.3), "only the quantiles 10%, 50%, 90%")
  expect_identical(predict(quantiles, data, "quantile")[, "50%"], predict(quantiles, data))
  cox <- linear_fit(survival::Surv(time, event) ~ a, data)
  expect_warning(predict(cox, data, "survival", times = 1e4), "followed beyond")
})

test_that("a column that is spelled otherwise, and a response that is pooled, are pointed out", {
  fit <- minnow(I(Sepal.Length / max(Sepal.Length)) ~ ., iris, hidden = integer(), verbose = 0)
  expect_warning(predict(fit, transform(iris, Species = toupper(Species))), "No value of `Species`")
  expect_silent(predict(fit, transform(iris, Species = replace(format(Species[1]), 2:150, "new"))))
  expect_warning(feature_importance(fit, iris[1:50, ]), "depends on the other rows")
})

test_that("a column that has left its training range gets a warning, whose remedy works", {
  data <- data.frame(year = rep(1980:2019, 2))
  data$day <- as.Date(paste0(data$year, "-01-01"))
  data$y <- 2 * (data$year - 1980)
  later <- data.frame(year = 2030, day = as.Date("2030-01-01"))
  for (formula in list(y ~ year, y ~ day)) {
    fit <- small_fit(formula, data)
    expect_warning(predict(fit, later), "beyond the training range")
    expect_no_warning(predict(fit, rbind(later, data[1:2, 1:2])))
    expect_equal(expect_silent(predict(linear_fit(formula, data), later)), 100, tolerance = 1e-3)
  }
})

test_that("a column of two values or of a matrix can leave its range too, or be all missing", {
  data <- data.frame(dose = c(10, 20), x = 1:40, y = c(10, 20) + 1:40)
  fit <- small_fit(y ~ dose + poly(x, 2), data)
  expect_silent(predict(fit, data))
  expect_warning(predict(fit, data.frame(dose = 80, x = 20)), "`dose` are beyond")
  expect_warning(predict(fit, data.frame(dose = 10, x = 200)), "`poly\\(x, 2\\)` are beyond")
  expect_warning(predict(fit, transform(data, dose = NA)), "Every value of `dose` is missing")
})

test_that("intervals, quantiles and sets warn of a kind of value that training lacked", {
  data <- data.frame(x = 1:60, gappy = c(NA, 1, 3, 2), group = c("a", "b", "c"), y = sin(1:60))
  fit <- small_fit(y ~ ., data)
  expect_silent(predict(fit, data, interval = "prediction"))
  for (change in list(list(x = NA), list(group = NA), list(group = "d"))) {
    new <- data[1:3, ]
    new[1, names(change)] <- change
    narrow <- sprintf("too narrow in the rows where `%s`", names(change))
    expect_silent(predict(fit, new))
    expect_warning(predict(fit, new, interval = "prediction"), narrow)
    expect_warning(predict(fit, new, "quantile"), narrow)
    expect_warning(predict(linear_fit(I(y > 0) ~ ., data), new, "set"), narrow)
    without <- linear_fit(y ~ ., data[names(data) != names(change)])
    expect_silent(predict(without, new, interval = "prediction"))
  }
  data$group <- rep(letters[1:20], 3)
  new <- transform(data[1:3, ], group = c("a", "b", "z"))
  expect_warning(predict(small_fit(y ~ group, data), new, "quantile"), "too narrow")
  data$group[58:60] <- c("u", "v", "w")
  expect_silent(predict(small_fit(y ~ group, data), new, "quantile"))
})
