set.seed(1)

stored_fit <- function(...) load_model(save_model(minnow(..., hidden = integer(), folds = 2)))

stays <- data.frame(start = as.POSIXct("2020-01-01", "UTC") + 4e4 * 1:40, days = 1 + 1:40 / 10)
stays$end <- stays$start + 86400 * stays$days
stays$span <- stays$end - stays$start

test_that("a span of time keeps its unit, whatever the other rows are", {
  new <- data.frame(start = stays$start[1:2], days = c(3, 0.5))
  new$end <- new$start + 86400 * new$days
  new$span <- new$end - new$start
  for (formula in c(
    days ~ as.numeric(end - start), days ~ as.numeric(difftime(end, start) / 7),
    days ~ as.numeric(span), days ~ as.numeric(span - span / 2)
  )) {
    expect_close(predict(stored_fit(formula, stays), new), new$days)
  }
  as_offset <- stored_fit(days ~ start + offset(as.numeric(end - start) - 1), stays)
  expect_close(predict(as_offset, new), new$days)
  as_response <- stored_fit(as.numeric(end - start) ~ days, stays)
  expect_close(residual_table(as_response, new)$observed, new$days)
})

test_that("a column within a term is read as the type that it had in training", {
  grades <- c("low", "mid", "high")
  data <- data.frame(
    age = 1:30, grade = ordered(rep(grades, 10), grades), dose = as.character(c(5, 10, 20)),
    day = as.Date("2020-01-01") + 1:30, moment = .POSIXct(1e4 * 1:30, "Asia/Tokyo"), y = sin(1:30)
  )
  other_forms <- list(
    transform(data, age = as.character(age), grade = as.character(grade), day = format(day)),
    transform(data, age = factor(age), grade = ordered(grade, sort(grades)), dose = factor(dose)),
    transform(data, day = as.POSIXct(format(day), "Asia/Tokyo"), moment = format(moment)),
    transform(data, moment = .POSIXct(moment, "UTC"))
  )
  scores <- c(1, 5, 7)
  for (formula in c(
    y ~ I(age > 18), y ~ I(grade >= "mid"), y ~ I(scores[grade]), y ~ as.numeric(dose),
    y ~ as.numeric(day), y ~ weekdays(moment), as.numeric(grade) ~ age
  )) {
    fit <- stored_fit(formula, data)
    for (new in other_forms) expect_equal(residual_table(fit, new), residual_table(fit, data))
  }
  fit <- stored_fit(y ~ I(age > 18), data)
  expect_input_error(predict(fit, data.frame(age = "old")), "`age` had numbers in training")
})

test_that("so is a logical column, and a new level keeps its text and its place in the order", {
  grades <- c("low", "mid", "high")
  data <- data.frame(grade = ordered(rep(grades, 10), grades), flag = c(TRUE, FALSE))
  data$y <- 10 * (data$grade == "high") + data$flag
  fit <- stored_fit(y ~ I(grade >= "high") + as.numeric(flag), data)
  new <- data.frame(grade = ordered(c("none", "top"), c("none", grades, "top")))
  new$flag <- factor(c(TRUE, FALSE))
  expect_close(expect_silent(predict(fit, new)), c(1, 10))
  expect_warning(predict(fit, transform(new, grade = "none")), "counts as its highest")
})

test_that("an offset that depends on the other rows is pointed out", {
  expect_warning(
    minnow(carb ~ wt + offset(log(hp / mean(hp))), mtcars, "poisson", hidden = integer()),
    "depends on the other rows"
  )
})

test_that("so is a response, even as a matrix of one column", {
  fit <- stored_fit(I(scale(mpg)) ~ wt, mtcars)
  expect_warning(residual_table(fit, mtcars[1:5, ]), "depends on the other rows")
})

test_that("a term keeps a level of NA, the names of a matrix's columns, and leading zeros", {
  data <- data.frame(group = addNA(factor(rep(c("a", "b", NA), 10))), side = gl(2, 1, 30))
  data$y <- c(1, 2, 10)[data$group] * as.numeric(data$side)
  data$sizes <- cbind(small = sin(1:30), large = 100 + 1:30)
  data$zip <- c("01234", "12345")
  expect_close(predict(stored_fit(y ~ interaction(group, side), data), data), data$y)
  new <- data
  new$sizes <- data$sizes[, 2:1]
  new$zip <- as.integer(data$zip)
  fit <- stored_fit(y ~ scale(sizes), data)
  expect_identical(predict(fit, new), predict(fit, data))
  expect_warning(predict(stored_fit(y ~ substr(zip, 1, 1), data), new), "leading zeros")
})

test_that("a round number is one level, whether it comes as an integer or as a double", {
  limits <- list(c(25000L, 100000L, 120000000L), c(25000, 1e5, 1.2e8))
  for (order in list(1:2, 2:1)) {
    data <- data.frame(limit = rep(limits[[order[1]]], 10), y = c(1, 2, 9))
    new <- data.frame(limit = limits[[order[2]]])
    expect_close(predict(stored_fit(y ~ factor(limit), data), new), c(1, 2, 9))
    data$limit <- factor(data$limit)
    new$limit <- factor(new$limit)
    expect_close(predict(stored_fit(y ~ limit, data), new), c(1, 2, 9))
    expect_close(predict(stored_fit(y ~ c(1, 2, 9)[limit], data), new), c(1, 2, 9))
  }
})

test_that("text that a reader took for logical gets a warning", {
  for (as_column in list(identity, factor)) {
    data <- data.frame(sex = as_column(rep(c("F", "M"), 10)), y = c(10, 0))
    fit <- stored_fit(y ~ I(sex == "F"), data)
    expect_warning(predict(fit, read.csv(text = "sex\nF")), "is logical")
    expect_close(predict(fit, read.csv(text = "sex\nF", colClasses = "character")), 10)
  }
})

test_that("a term that pools rare levels is noticed wherever their rows are", {
  lump <- function(x) ifelse(x %in% utils::head(names(sort(-table(x))), 2), x, "other")
  data <- data.frame(group = replace(rep(c("a", "b"), 50), 2:3, c("c", "d")), y = sin(1:100))
  expect_warning(minnow(y ~ lump(group), data, hidden = integer()), "depends on the other rows")
  data$group[2] <- NA
  expect_no_warning(minnow(y ~ ifelse(group == "a", 1, 0), data, hidden = integer()))
})

test_that("a code is spelled as in training, whether it comes as a double or an integer", {
  for (stores in list(100000 + 0:1, 100000:100001)) {
    data <- data.frame(store = stores, shift = rep(c("am", "pm"), each = 10), y = c(0, 9))
    fit <- minnow(y ~ interaction(store, shift), data, hidden = integer())
    for (store in list(1e5, 100000L)) expect_close(predict(fit, data.frame(store, shift = "am")), 0)
  }
})

test_that("a term that loses new values, or fills them from other rows, gets a warning", {
  data <- data.frame(age = 21:60, day = format(as.Date("2020-01-01") + 1:40, "%d/%m/%Y"), y = 1:40)
  bands <- linear_fit(y ~ cut(age, c(20, 40, 60)), data)
  expect_warning(predict(bands, data.frame(age = c(30, 85))), "turns 1 known value into NA")
  expect_silent(predict(bands, data.frame(age = c(30, NA))))
  dates <- linear_fit(y ~ as.Date(day, "%d/%m/%Y"), data)
  expect_warning(predict(dates, data.frame(day = "2020-01-05")), "into NA")
  expect_equal(expect_silent(predict(dates, data.frame(day = "05/01/2020"))), 4)
  filled <- linear_fit(y ~ ifelse(is.na(age), median(age, na.rm = TRUE), age), data)
  expect_warning(predict(filled, data.frame(age = c(NA, 30))), "depends on the other rows")
  # Here training had such values too, so the model knows what they mean.
  expect_silent(predict(linear_fit(y ~ cut(age, c(20, 40, 50)), data), data.frame(age = 85)))
})

test_that("a term whose class has its own is.na() can be predicted", {
  expect_warning(fit <- linear_fit(mpg ~ survival::ridge(wt, hp, theta = 1), mtcars), "penalty")
  expect_equal(predict(fit, mtcars), unname(fitted(lm(mpg ~ wt + hp, mtcars))))
})
