read_as <- function(training, new) {
  column_parts(learn_column(training, "when"), new)[c("value", "day.at")]
}

test_that("an instant is read alike in any spelling, and in a session with another zone", {
  withr::local_timezone("America/New_York")
  column <- learn_column(as.POSIXct("2021-06-10 06:00") + 3600 * 0:3, "when")
  withr::local_timezone("UTC")
  instant <- as.POSIXct("2021-06-10 10:00", "UTC")
  spellings <- list(
    instant, "2021-06-10T10:00:00Z", "2021-06-10 12:00+02:00", "2021-06-10 05:00:00 -0500",
    "2021-06-10 11:00:00+01", "2021-06-10 06:00"
  )
  for (new in spellings) {
    parts <- column_parts(column, new)
    expect_identical(c(parts$value, parts$day.at), c(as.double(instant), 0.25))
  }
  for (new in c("2021-06-10 06:00 PM", "05-03-2021")) {
    expect_input_error(column_parts(column, new), "had dates in training")
  }
})

test_that("after text without a zone, a time is read by its own clock", {
  text <- sprintf("2021-06-10 0%d:00:00", 6:9)
  new <- as.POSIXct(text[1], "America/New_York")
  expect_identical(read_as(text, new), read_as(text, text[1]))
  expect_identical(read_as(paste(text, "-0400"), new)$value, as.double(new))
})

test_that("a curve over text that holds numbers runs over those numbers", {
  data <- transform(mtcars, hp = as.character(hp))
  grid_of <- function(data) {
    partial_dependence(minnow(mpg ~ hp, data, hidden = integer()), data, "hp")$value
  }
  expect_equal(grid_of(data), grid_of(mtcars))
})

test_that("where training had no zone, text with an offset is read by its own clock", {
  days <- as.Date("2024-01-01") + 0:9
  expect_identical(read_as(days, "2024-03-08T20:00-05:00"), read_as(days, as.Date("2024-03-08")))
  hours <- sprintf("2024-01-01 %02d:00", 0:9)
  expect_identical(read_as(hours, "2024-01-20T06:00+09:00"), read_as(hours, "2024-01-20 06:00"))
})

test_that("a duration is the same in the classes of base R, lubridate and hms", {
  withr::local_timezone("UTC")
  skip_if_not_installed("hms")
  skip_if_not_installed("lubridate")
  makers <- list(
    function(minutes) as.difftime(minutes, units = "mins"), lubridate::dminutes,
    function(minutes) lubridate::seconds_to_period(60 * minutes),
    function(minutes) hms::hms(minutes = minutes)
  )
  for (trained in makers) {
    data <- data.frame(wait = trained(1:10 / 2), y = 5 * 1:10)
    for (formula in list(y ~ wait, y ~ as.numeric(wait))) {
      fit <- linear_fit(formula, data)
      for (given in makers) expect_equal(predict(fit, data.frame(wait = given(2))), 20)
    }
  }
})
