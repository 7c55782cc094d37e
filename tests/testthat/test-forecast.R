# The simulator would take long over these, so one test alone runs on the current device.
quick_forecaster <- function(...) {
  withr::with_seed(1, forecaster(..., folds = 2, device = "CPU"))
}

weekly_visits <- function(days = 120) {
  date <- as.Date("2023-01-02") + seq_len(days) - 1
  noise <- withr::with_seed(2, stats::rnorm(days))
  data.frame(date, visits = 50 + c(5, 3, 0, 2, 8, -20, -25)[(seq_len(days) - 1) %% 7 + 1] + noise)
}

test_that("forecasts beat the seasonal naive one on years that were held out", {
  for (series in list(AirPassengers, co2, nottem)) {
    last <- stats::end(series)[1]
    up_to <- function(year) stats::window(series, end = c(year, 12))
    model <- quick_forecaster(up_to(last - 3))
    ahead <- do.call(rbind, lapply(last - 3:1, \(year) predict(model, up_to(year), device = "CPU")))
    actual <- c(utils::tail(series, 36))
    expect_equal(ahead$time, seq(as.Date(paste0(last - 2, "-01-01")), by = "month", length = 36))
    expect_equal(ahead$naive, c(series)[length(series) - 47:12])
    expect_lt(mean(abs(ahead$fit - actual)), 0.9 * mean(abs(ahead$naive - actual)))
    expect_lt(model$accuracy$ratio, 0.9)
  }
})

test_that("a forecaster trains and predicts on the current device", {
  model <- withr::with_seed(1, forecaster(ts(1:30 + 0), horizon = 2, lags = 2, folds = 1))
  expect_equal(predict(model)$fit, c(31, 32), tolerance = 0.01)
  expect_equal(predict(model)$time, c(31, 32))
})

test_that("the backtest knows nothing of what follows an origin", {
  changed <- replace(AirPassengers, 126:144, -500)
  before <- function(series) {
    backtest <- quick_forecaster(series)$backtest
    backtest$fit[backtest$origin <= as.Date("1959-05-01") & backtest$step == 1]
  }
  expect_length(before(AirPassengers), 30)
  expect_identical(before(changed), before(AirPassengers))
})

test_that("the backtest lines its values up with their origins and steps", {
  model <- quick_forecaster(c(nottem), horizon = 15, period = 12)
  backtest <- model$backtest
  expect_equal(backtest$actual, nottem[backtest$origin + backtest$step])
  back <- ifelse(backtest$step > 12, 24, 12)
  expect_equal(backtest$naive, nottem[backtest$origin + backtest$step - back])
  expect_equal(model$accuracy$mae, mean(abs(backtest$fit - backtest$actual)))
})

test_that("intervals hold their share of later values, and widen as errors do", {
  walk <- withr::with_seed(3, cumsum(stats::rnorm(1500)))
  model <- quick_forecaster(walk[1:900], horizon = 4)
  held <- vapply(seq(900, 1496, by = 8), function(origin) {
    ahead <- predict(model, walk[1:origin], level = 0.8, device = "CPU")
    mean(walk[origin + 1:4] >= ahead$lwr & walk[origin + 1:4] <= ahead$upr)
  }, 0)
  expect_lt(abs(mean(held) - 0.8), 0.08)
  ahead <- predict(model, device = "CPU")
  expect_equal(ahead$upr - ahead$fit, stats::qnorm(0.95) * sqrt(1:4), tolerance = 0.2)
})

test_that("a data frame may be unordered, have gaps, and hold its dates as text", {
  visits <- weekly_visits()
  visits$visits[c(30, 119)] <- NA
  clean <- predict(quick_forecaster(visits), device = "CPU")
  expect_equal(clean$time, as.Date("2023-05-02") + 0:6)
  expect_equal(clean$fit, 50 + c(3, 0, 2, 8, -20, -25, 5), tolerance = 0.03)
  expect_equal(clean$naive[6], visits$visits[112])
  untidy <- transform(stats::na.omit(visits)[118:1, ], date = format(date))
  expect_identical(predict(quick_forecaster(untidy), device = "CPU"), clean)
})

test_that("times go on as their calendar does", {
  following <- function(times, count = 2) {
    series <- minnow:::read_series(data.frame(times, y = 1), "y", "times", "data")
    minnow:::calendar_times(series$calendar, nrow(series$values) + seq_len(count))
  }
  expect_following <- function(times) {
    expect_equal(following(utils::head(times, -2)), utils::tail(times, 2))
  }
  months <- seq(as.Date("2023-08-01"), by = "month", length.out = 9)
  expect_following(months)
  expect_following(months - 1)
  expect_following(months[-4] + 14)
  expect_following(seq(as.Date("2020-01-01"), by = "quarter", length.out = 8))
  expect_following(as.Date("2024-01-03") + 7 * 0:6)
  expect_following(as.Date("2024-01-01") + c(0:4, 7, 9:11, 14:15))
  expect_following(c(1990:1995, 1997:2000))
  expect_equal(following(round(2000 + 0:23 / 12, 3)), 2002 + 0:1 / 12, tolerance = 1e-6)
  # The clocks go forward on 31 March.
  start <- as.POSIXct("2024-03-26 09:00", "Europe/Paris")
  expect_following(seq(start, by = "DSTday", length.out = 7))
  expect_following(seq(start, by = "hour", length.out = 115))
})

test_that("several series share a forecaster, each on its own scale", {
  model <- quick_forecaster(cbind(small = nottem / 100, large = 100 * nottem), horizon = 3)
  ahead <- predict(model, device = "CPU")
  expect_equal(ahead$series, rep(c("small", "large"), each = 3))
  expect_equal(ahead$fit[4:6], 1e4 * ahead$fit[1:3], tolerance = 1e-4)
  withr::local_pdf(NULL)
  expect_identical(with_device("CPU", plot(model)), model)
})

test_that("constant and intermittent series get finite forecasts that are not negative", {
  expect_equal(predict(quick_forecaster(rep(7, 40), 2), device = "CPU")$fit, c(7, 7))
  counts <- withr::with_seed(1, stats::rpois(80, 0.3))
  ahead <- predict(quick_forecaster(counts, 3), device = "CPU")
  expect_equal(ahead$lwr, c(0, 0, 0))
  expect_true(all(is.finite(ahead$upr) & ahead$upr > 0.5))
})

test_that("later data keeps its place in the season", {
  visits <- weekly_visits(140)
  model <- quick_forecaster(visits[1:100, ])
  forecast <- function(...) predict(..., device = "CPU")
  expect_identical(forecast(model, visits[111:140, ]), forecast(model, visits))
  expect_equal(forecast(model, visits, horizon = 2)$time, visits$date[140] + 1:2)
  expect_error(forecast(model, visits[1:5, ]), "reads 14 steps, but `newdata` has 5")
  expect_error(forecast(model, visits$visits), "no column `date`")
  expect_error(forecast(model, horizon = 8), "`horizon` must be a number that is at most 7")
  plain <- quick_forecaster(visits$visits[1:100], period = 7)
  expect_error(forecast(plain, visits$visits[111:140]), "its season is unknown")
  expect_equal(forecast(plain, ts(visits$visits[111:140], 111))$fit, forecast(model, visits)$fit)
})

test_that("it says so when the naive forecast did better", {
  model <- quick_forecaster(USAccDeaths)
  expect_gt(model$accuracy$ratio, 1)
  expect_output(print(model), "seasonal naive forecast did better for `value`")
})

test_that("a stored forecaster gives the forecasts that it gave", {
  stored <- readRDS(test_path("fixtures", "format-1-forecaster.rds"))
  expect_equal(predict(stored$forecaster), stored$forecasts, tolerance = 1e-5)
})

test_that("data that is no regular series is refused with its cause", {
  visits <- weekly_visits()
  refused <- function(data, message, ...) {
    expect_error(quick_forecaster(data, ...), message, class = "minnow_input_error")
  }
  refused(visits[c(1:120, 7), ], "several rows for 2023-01-08")
  refused(cbind(visits, price = 1), "2 columns of numbers")
  refused(visits["visits"], "0 columns of dates")
  refused(visits, "no column `sales`", value = "sales")
  refused(transform(visits, date = format(date, "%d/%m/%Y")), "Row 1 of `date`", time = "date")
  refused(transform(visits, visits = 1 / (visits > 30)), "has Inf")
  refused(data.frame(at = c(1:50, 51.5), y = 1), "not regular", time = "at")
  refused(data.frame(at = c(1:50, 1e9), y = 1), "do not keep to steps of 1", time = "at")
  refused(visits[1:15, ], "has 15 steps, but a `horizon` of 7 with a `period` of 7 needs 21")
  refused(c(rep(NA, 70), 1:30), "Too many values are missing")
  refused(letters, "must be a time series")
})

test_that("dates and months are read as people write them", {
  read <- function(times) minnow:::read_series(data.frame(times, y = 1), "y", "times", "data")
  days <- as.Date("2024-01-20") + 0:60
  expect_identical(read(as.integer(format(days, "%Y%m%d"))), read(days))
  months <- seq(as.Date("2021-02-01"), by = "month", length.out = 30)
  workday <- function(dates, shifts) dates + shifts[as.POSIXlt(dates)$wday + 1]
  for (times in list(
    format(months, "%Y-%m"), as.double(format(months, "%Y%m")),
    structure(2021 + 1:30 / 12, class = "yearmon"), workday(months, c(1, 0, 0, 0, 0, 0, 2))
  )) {
    expect_equal(read(list2DF(list(times = times))), read(months))
  }
  ends <- read(workday(months - 1, c(-2, 0, 0, 0, 0, 0, -1)))$calendar
  expect_equal(minnow:::calendar_times(ends, 1:30), months - 1)
  expect_identical(read(months[1] + 9 + 30 * 0:5)$calendar$unit, "day")
  expect_identical(read(202401:202460)$calendar$unit, "number")
  expect_input_error(read(I(as.list(days))), "dates, times or numbers")
})

test_that("forecasts start after the last value, and a series that ends earlier gets a warning", {
  visits <- weekly_visits(60)
  blank <- transform(visits, visits = replace(visits, 51:60, NA))
  expect_identical(quick_forecaster(blank)$backtest, quick_forecaster(visits[1:50, ])$backtest)
  expect_equal(predict(quick_forecaster(blank), device = "CPU")$time, visits$date[51:57])
  model <- quick_forecaster(cbind(a = visits$visits, a = blank$visits), 2)
  expect_output(print(model), "10 missing values")
  expect_warning(predict(model, device = "CPU"), "latest values of `a_1` are missing")
})

test_that("new data that would give misleading forecasts gets a warning", {
  forecast <- function(...) predict(..., device = "CPU")
  model <- quick_forecaster(ts(c(AirPassengers), frequency = 12))
  latest <- utils::tail(c(AirPassengers), 30)
  expect_warning(forecast(model, ts(latest, frequency = 12)), "other values")
  expect_warning(forecast(model, ts(AirPassengers[1:132], frequency = 12)), "too good")
  expect_warning(forecast(model, ts(-latest, 13, frequency = 12)), "log scale")
  expect_silent(forecast(model, ts(AirPassengers + 0.1, frequency = 12)))
  falling <- quick_forecaster(40:0, 2)
  expect_equal(forecast(falling, 40:-20)$fit, c(-21, -22), tolerance = 0.01)
})

test_that("an hourly season keeps to the clock when that changes, unless it fits better without", {
  time <- as.POSIXct("2024-03-20", "Europe/Berlin") + 3600 * 0:479
  by_hour <- function(zone) 10 + 20 * (as.POSIXlt(time, zone)$hour == 8)
  noise <- withr::with_seed(2, stats::rnorm(480, sd = 0.1))
  # The clocks go forward at row 267.
  check <- function(zone, last) {
    data <- data.frame(time, y = by_hour(zone) + noise)
    model <- quick_forecaster(data[1:last, ], lags = 4)
    ahead <- predict(model, device = "CPU")
    expect_lt(max(abs(cbind(ahead$fit, ahead$naive) - by_hour(zone)[last + 1:24])), 1)
    model
  }
  check("Europe/Berlin", 450)
  check("UTC", 450)
  model <- check("Europe/Berlin", 260)
  # As one that was stored without a zone.
  model$scalings[[1]]$zone <- NULL
  ahead <- predict(model, device = "CPU")
  peaks <- ahead$time[c(which.max(ahead$fit), which.max(ahead$naive))]
  expect_equal(format(peaks, "%H"), c("09", "09"))
})

test_that("codes of a year and a period within it get a warning", {
  codes <- function(base, count) c(outer(seq_len(count), base * 2021:2023, `+`))
  for (times in list(codes(10, 4), codes(10, 4) / 10, codes(100, 52), codes(1000, 365))) {
    expect_warning(as_series_times(times, "when"), "each new year makes a gap")
  }
  sound <- list(codes(100, 12), 1901:2024, c(time(UKgas)), 19001:19999, 2001:2024 + 0.1)
  for (times in sound) expect_silent(as_series_times(times, "when"))
})

test_that("a forecast for a time that never has a value gets a warning", {
  open <- weekly_visits(68)
  open <- open[format(open$date, "%u") != "7", ]
  model <- quick_forecaster(open, horizon = 2)
  expect_warning(predict(model, device = "CPU"), "at times like 2023-03-12")
  expect_silent(predict(model, horizon = 1, device = "CPU"))
  skipping <- quick_forecaster(open$visits, horizon = 2, period = 6)
  ahead <- expect_silent(predict(skipping, device = "CPU"))
  expect_lt(max(abs(ahead$fit - c(30, 55))), 3)
})

test_that("times as text are on the same clock as local times, whichever was trained on", {
  local <- data.frame(time = as.POSIXct("2024-01-01", "America/New_York") + 3600 * 0:199)
  local$load <- 10 * (format(local$time, "%H") == "12") + sin(1:200)
  as_text <- transform(local, time = format(time, "%F %T"))
  for (training in list(local, as_text)) {
    model <- quick_forecaster(training[1:150, ], 3, lags = 24)
    expect_identical(predict(model, local, device = "CPU"), predict(model, as_text, device = "CPU"))
  }
})

test_that("the same times mean the same when written in another zone, or with an offset", {
  visits <- transform(weekly_visits(), date = as.POSIXct(format(date), "Europe/Berlin"))
  model <- quick_forecaster(visits[1:100, ], 3)
  ahead <- function(times) predict(model, transform(visits, date = times), device = "CPU")
  expect_identical(ahead(.POSIXct(visits$date, "UTC")), ahead(visits$date))
  expect_identical(ahead(as.POSIXct(format(visits$date), "Asia/Tokyo")), ahead(visits$date))

  visits$date <- format(.POSIXct(3600 * 1:120, "UTC"), "%F %T")
  model <- quick_forecaster(visits[1:100, ], 3)
  expect_identical(ahead(paste0(visits$date, "-0500")), ahead(visits$date))
})

test_that("one outlier does not become a season", {
  level <- withr::with_seed(1, ts(rnorm(96, 100, 2), frequency = 12, start = 2015))
  for (outliers in list(c(`15` = 400), c(`75` = 400), c(`40` = 10, `41` = 30))) {
    series <- replace(level, as.integer(names(outliers)), outliers)
    expect_lt(max(abs(predict(quick_forecaster(series), device = "CPU")$fit - 100)), 6)
  }
  # A peak that comes every year stays, however high.
  peaks <- level + 300 * (cycle(level) == 3)
  expect_equal(predict(quick_forecaster(peaks), device = "CPU")$fit[3], 400, tolerance = 0.02)
})

test_that("a business that is closed for much of the year gets the warning too", {
  month <- seq(as.Date("2016-01-01"), by = "month", length = 60)
  open <- data.frame(month, sales = 100 + sin(1:60))[as.POSIXlt(month)$mon %in% 3:9, ]
  expect_warning(predict(quick_forecaster(open), device = "CPU"), "never had a value")
})

test_that("a few values without a logarithm leave a growing series on the log scale", {
  y <- round(exp(seq(2, 7, length.out = 144) + withr::with_seed(1, stats::rnorm(144, 0, 0.15))))
  width <- function(first) {
    ahead <- predict(quick_forecaster(replace(y, seq_along(first), first), 4), device = "CPU")
    mean(ahead$upr - ahead$lwr)
  }
  usual <- width(y[1])
  for (first in list(numeric(3), -2, 1e-30)) expect_equal(width(first), usual, tolerance = 0.2)
  scaling <- learn_scaling(c(0, y), 1:145, 1)
  expect_equal(from_scale(scaling, to_scale(scaling, c(0, y), 1:145), 1:145), c(0, y))
  expect_identical(from_steady(scaling, -10), 0)
  expect_false(learn_scaling(rep(c(0, 0, 0, 1, 0, 900), 20), 1:120, 1)$is_log)
  expect_false(learn_scaling(withr::with_seed(1, stats::rpois(120, 1.5)), 1:120, 1)$is_log)
})

test_that("a recent outlier gets a warning whose remedy works, as do the first negative values", {
  y <- 100 * exp(1:124 / 40 + withr::with_seed(1, stats::rnorm(124, 0, 0.1)))
  ahead <- function(at, value) {
    predict(quick_forecaster(replace(y[1:120], at, value), 4), device = "CPU")
  }
  expect_warning(ahead(119, 0), "jumps far more than usual at 119")
  expect_equal(expect_silent(ahead(119, NA))$fit, y[121:124], tolerance = 0.2)
  jump <- function(y, lags) {
    series <- read_series(y, NULL, NULL, "data")
    warn_of_recent_jump(series, colnames(series$values), learn_scaling(y, seq_along(y), 1), lags)
  }
  expect_warning(jump(replace(y, 100, 1e6), 25), "at 100")
  expect_silent(jump(replace(y, 100, 1e6), 24))
  expect_warning(jump(replace(y[1:30], 28, 1e6), 8), "at 28")
  model <- quick_forecaster(c(0, y), 4)
  expect_silent(predict(model, device = "CPU"))
  warnings <- capture_warnings(predict(model, c(0, y, 100:-20), device = "CPU"))
  expect_match(warnings, "values below 0 are read as that", all = FALSE)
})
