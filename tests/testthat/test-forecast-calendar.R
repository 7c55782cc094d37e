test_that("days and weeks keep their seasons across a change of the clocks", {
  start <- as.POSIXct("2024-01-01", "Europe/London")
  period <- function(by) usual_period(calendar_of(seq(start, by = by, length.out = 140)))
  expect_identical(c(period("day"), period("week"), period("hour")), c(7, 52, 24))
})

test_that("codes of years and weeks are pointed out, even with a week 0", {
  weeks <- unique(as.integer(format(as.Date("2021-01-01") + 0:729, "%Y%W")))
  expect_warning(review_period_codes(weeks, "week"), "looks like years")
})
