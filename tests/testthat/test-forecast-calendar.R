test_that("days and weeks keep their seasons across a change of the clocks", {
  start <- as.POSIXct("2024-01-01", "Europe/London")
  period <- function(by) usual_period(calendar_of(seq(start, by = by, length.out = 140)))
  expect_identical(c(period("day"), period("week"), period("hour")), c(7, 52, 24))
})
