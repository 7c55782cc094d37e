set.seed(1)

exact_fit <- function(...) minnow(..., hidden = integer(), folds = 2)

test_that("the formula's terms mean what they do in lm(), also on new rows", {
  degree <- 2
  per_ton <- local({
    pounds <- 2.2
    function(x) x / pounds
  })
  formula <- log(mpg) ~ poly(hp, degree) + per_ton(wt) * factor(am) + offset(qsec / 50)
  fit <- unserialize(serialize(exact_fit(formula, mtcars[1:24, ]), NULL))
  wanted <- predict(lm(formula, mtcars[1:24, ]), mtcars[25:32, ])
  expect_close(predict(fit, mtcars[25:32, c("qsec", "am", "wt", "hp")]), wanted)
  expect_identical(tabular_observed(fit, mtcars), log(mtcars$mpg))
  expect_input_error(predict(fit, mtcars["hp"]), "lacks 3 columns: `wt`, `am`, `qsec`")
})

test_that("every way to give a table gives one model", {
  data <- stats::setNames(mtcars[c("mpg", "hp", "wt")], c("mpg", "horse power", "wt"))
  wanted <- predict(lm(mpg ~ ., data))
  matrix <- unname(as.matrix(data[-1]))
  expect_close(predict(data |> exact_fit(mpg ~ .), data), wanted)
  expect_close(predict(exact_fit(mpg ~ . - extra, cbind(data, extra = 1:32)), data), wanted)
  expect_close(predict(exact_fit(mpg ~ ., tibble::as_tibble(data)), as.matrix(data)), wanted)
  expect_close(predict(exact_fit(data.table::as.data.table(data[-1]), data$mpg), data), wanted)
  expect_close(predict(exact_fit(y = data$mpg, matrix), matrix), wanted)
  expect_close(predict(with(mtcars, exact_fit(mpg ~ hp + wt)), mtcars), wanted)
  expect_named(minnow(cars, dist ~ ., hidden = integer())$call, c("", "data", "formula", "hidden"))
})

test_that("weights are found among the columns", {
  fit <- minnow(mpg ~ wt, mtcars, weights = carb - 1, hidden = integer())
  expect_close(predict(fit, mtcars), predict(lm(mpg ~ wt, mtcars, weights = carb - 1), mtcars))
})

test_that("a dot over many columns has the terms that it has over few", {
  columns <- c("y", paste0("x", 1:210))
  labels <- function(parts) {
    sort(vapply(parts$products, function(i) toString(sort(names(parts$calls)[i])), ""))
  }
  template <- list2DF(stats::setNames(rep(list(1), 211), columns))
  for (formula in c(y ~ . - x3 + x1:x2, y ~ x5 + log(x6), y ~ x1 * .)) {
    wanted <- labels(parts_of_terms(terms(formula, data = template)))
    expect_identical(labels(formula_parts(formula, columns)), wanted)
  }
})

test_that("a table that can't be used is refused by its cause", {
  expect_input_error(minnow(mtcars), "a formula and `data`, or else `x` and `y`")
  expect_input_error(minnow(~wt, mtcars), "no response")
  expect_input_error(minnow(mpg ~ weight_kg, mtcars), "`weight_kg`")
  expect_input_error(minnow(mpg ~ time, mtcars), "no column `time`")
  expect_input_error(minnow(mpg ~ s(wt), mtcars), "the term `s\\(wt\\)`")
  expect_input_error(minnow(mtcars[-1], 1:5), "`cyl` has 32 rows, where 5")
  expect_input_error(minnow(mpg ~ wt, mtcars[1:3, ]), "only 3 rows")
  expect_input_error(minnow(mpg ~ vs, mtcars[mtcars$vs == 1, ]), "no predictor")
  expect_input_error(minnow(mpg ~ wt, mtcars, folds = 1:3), "`folds`")
})

test_that("a term that depends on other rows is named, unless it can be stored", {
  expect_warning(exact_fit(mpg ~ I(wt - mean(wt)), mtcars), "depends on the other rows")
  fit <- expect_silent(exact_fit(scale(mpg) ~ scale(wt) + factor(cyl), mtcars))
  expect_close(tabular_observed(fit, mtcars[1:2, ]), scale(mtcars$mpg)[1:2])
  expect_close(predict(fit, c(wt = 2.62, cyl = 6)), predict(fit, mtcars[1, ]))
  expect_input_error(predict(fit, cbind(mtcars, wt = 1)), "more than one column `wt`")
  expect_input_error(predict(exact_fit(mtcars$mpg ~ mtcars$wt), mtcars), "`mtcars`")
})

test_that("logicals, text and a near alias give the model of glm()", {
  cars <- transform(mtcars, manual = am == 1, gear = factor(gear), year = 1989:2020)
  formulas <- c(
    mpg ~ manual / wt, mpg ~ wt:manual, mpg ~ as.character(cyl), mpg ~ year + I(year^2) + I(year^3)
  )
  for (formula in formulas) {
    fit <- exact_fit(formula, cars)
    wanted <- glm(formula, data = cars)
    expect_equal(unname(coef(fit)), unname(coef(wanted)), tolerance = 1e-4)
    expect_close(predict(fit, cars), fitted(wanted))
  }
  fit <- exact_fit(mpg ~ manual, cars)
  expect_identical(predict(fit, transform(cars, manual = am)), predict(fit, cars))
})

test_that("what new rows could not have their own of is refused", {
  centred <- function(x) x - mean(mtcars$wt)
  expect_input_error(exact_fit(mpg ~ centred(wt), mtcars), "reads `mtcars`")
  expect_input_error(exact_fit(mpg ~ wt, mtcars[1:20, ], offset = mtcars$am[1:20]), "no column")
  expect_length(exact_fit(mtcars$mpg[1:20] ~ wt, mtcars[1:20, ])$terms$definitions, 0)
  fit <- exact_fit(mpg ~ wt + offset(am), mtcars)
  expect_input_error(predict(fit, transform(mtcars, am = factor(am))), "`am` must be a number")
})

test_that("new columns are found by name wherever they have the fit's names", {
  x <- unname(as.matrix(mtcars[c("wt", "hp")]))
  fit <- exact_fit(x, mtcars$mpg)
  expect_identical(predict(fit, as.data.frame(x)[2:1]), predict(fit, x))
  wt <- function(x) x^2
  fit <- exact_fit(mpg ~ wt + wt(hp), mtcars)
  expect_close(predict(fit, mtcars), fitted(lm(mpg ~ wt + I(hp^2), mtcars)))
})

test_that("update() changes only what it is asked to", {
  make <- function(k) minnow(mpg ~ I(wt^k), mtcars, hidden = integer())
  fit <- make(2)
  k <- 3
  expect_close(coef(update(fit, . ~ . + hp)), coef(lm(mpg ~ I(wt^2) + hp, mtcars)))
  expect_identical(updated_formula(y ~ . - z, z ~ .), quote(z ~ (. - z - y)))
  expect_input_error(update(exact_fit(mpg ~ wt, mtcars), penalty = 1), "does not keep")
})

test_that("a linear Cox model has survfit()'s curves", {
  formula <- survival::Surv(futime, fustat) ~ age + rx
  data <- survival::ovarian
  wanted <- summary(survival::survfit(survival::coxph(formula, data), data), times = 500)$surv
  expect_close(predict(exact_fit(formula, data), data, "survival", times = 500), wanted)
})

test_that("a factor's codes in a term are those of training", {
  grades <- c("low", "mid", "high")
  data <- data.frame(grade = factor(rep(grades, 10), grades), y = rep(c(2, 4, 6), 10))
  data$y <- data$y + rep(c(-0.1, 0.1), each = 15)
  for (formula in c(y ~ as.numeric(grade), y ~ I(as.integer(grade) - 1))) {
    fit <- minnow(formula, data, hidden = integer())
    for (grade in list(c("high", "low"), factor(c("high", "low")))) {
      expect_equal(predict(fit, data.frame(grade)), c(6, 2), tolerance = 1e-6)
    }
  }
})

test_that("terms that use other rows only at a column's ends or gaps are pointed out too", {
  pooled <- function(...) expect_warning(exact_fit(...), "depends on the other rows")
  pooled(mpg ~ cut(wt, quantile(wt), include.lowest = TRUE, labels = FALSE), mtcars)
  pooled(mpg ~ pmin(hp, quantile(hp, 0.9)), mtcars)
  pooled(Temp ~ ifelse(is.na(Solar.R), mean(Solar.R, na.rm = TRUE), Solar.R), airquality)
  expect_silent(exact_fit(mpg ~ cut(wt, c(0, 3, 6)) + pmin(hp, 200) + poly(qsec, 2), mtcars))
})

test_that("the columns within a matrix are matched by name", {
  data <- data.frame(mpg = mtcars$mpg, sizes = I(as.matrix(mtcars[c("wt", "hp")])))
  fit <- load_model(save_model(exact_fit(mpg ~ sizes, data)))
  given <- function(sizes) predict(fit, data.frame(sizes = I(sizes)))
  wanted <- unname(fitted(lm(mpg ~ wt + hp, mtcars)))
  expect_close(given(data$sizes[, 2:1]), wanted)
  expect_close(given(unname(data$sizes)), wanted)
  expect_input_error(given(as.matrix(mtcars[c("hp", "qsec")])), "had the columns `wt`")
})

test_that("so are the counts of successes and failures", {
  counts <- cbind(dead = mtcars$carb, alive = 8 - mtcars$carb)
  x <- mtcars["wt"]
  fit <- exact_fit(x = x, y = counts, family = "binomial")
  expect_identical(confusion_matrix(fit, x, counts[, 2:1]), confusion_matrix(fit, x, counts))
})

test_that("a response or weights with the rows' names in another order are pointed out", {
  sorted <- function(x) stats::setNames(x, rownames(mtcars))[sort(rownames(mtcars))]
  expect_warning(exact_fit(x = mtcars["wt"], y = sorted(mtcars$mpg)), "`x` and `y` have the same")
  expect_warning(
    minnow(mpg ~ wt, mtcars, weights = sorted(hp), hidden = integer()), "`data` and `weights` have"
  )
  expect_silent(exact_fit(x = mtcars["wt"], y = sorted(mtcars$mpg)[rownames(mtcars)]))
})

test_that("text that a term makes is categories, even if it looks like numbers", {
  days <- data.frame(day = as.Date("2020-01-01") + 0:27, k = 1:4, y = sin(1:28))
  for (formula in c(y ~ format(day, "%u"), y ~ paste(k), y ~ substr(100 * k, 1, 2))) {
    fit <- minnow(formula, days, hidden = integer())
    expect_equal(coef(fit), coef(lm(formula, days)))
  }
  expect_identical(learn_column(paste(days$day, "10:00"), "paste(day, hour)")$kind, "time")
})

test_that("a random effect is refused, and a logical or can be written as the message says", {
  for (formula in c(mpg ~ (wt | cyl), mpg ~ (1 + wt || cyl), mpg ~ wt + (1 | cyl))) {
    expect_input_error(minnow(formula, mtcars), "For a random effect")
  }
  cars <- transform(mtcars, mpg = mpg + sin(1:32))
  for (formula in c(mpg ~ I(am | vs), mpg ~ (hp > 200 | cyl == 4))) {
    expect_equal(coef(minnow(formula, cars, hidden = integer())), coef(lm(formula, cars)))
  }
})

test_that("columns without names follow the formula, with a warning", {
  fit <- minnow(mpg ~ log(wt) + drat, mtcars, hidden = integer())
  expect_warning(unnamed <- predict(fit, cbind(2.62, 3.9)), "order is `wt`, `drat`")
  expect_identical(unnamed, predict(fit, cbind(drat = 3.9, wt = 2.62)))
})
