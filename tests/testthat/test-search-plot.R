# A search's result with these means, best first, and no training.
search_of <- function(loss, settings, std_error = loss / 10, ...) {
  summary <- data.frame(candidate = rev(seq_along(loss)), settings, loss, std_error, folds = 3, ...)
  importance <- data.frame(setting = names(settings), share = 0.9^seq_along(settings), best = "")
  structure(class = "minnow_search", list(
    results = data.frame(fold = 3, error = NA), summary = summary, importance = importance,
    metric = "loss", direction = "minimize", device = "CPU:0"
  ))
}

all_panels <- c("ranking", "halving", "settings")

test_that("the plot marks the winner, and has error bars and each setting's share", {
  search <- small_search()
  summary <- search$summary
  figure <- search_figure(search, all_panels)
  expect_identical(vapply(figure$panels, `[[`, "", "name"), c("rank", "rate", "units"))
  expect_identical(names(figure$colours)[1], paste("winner: candidate", summary$candidate[1]))
  rate <- figure$panels[[2]]
  expect_identical(rate$title, "80% of the ranking")
  expect_identical(rate$labels[round(rate$points$x)], as.character(summary$rate))
  expect_equal(rate$points$fate, c(1, 2, 2, 2))
  expect_equal(rate$points$upper, summary$loss + summary$std_error)
  expect_equal(figure$band, summary$loss[1] + c(-1, 1) * summary$std_error[1])
  expect_equal(rate$medians$y, as.vector(tapply(summary$loss, summary$rate, median)))
  expect_error(plot(search, type = "halving"), "did no halving")
  expect_error(plot(search, type = "other"), "`type`")
})

test_that("a wild loss goes to the edge, and drawn numbers keep their own places", {
  rates <- 10^seq(-4, -1, length.out = 20)
  figure <- search_figure(search_of(c(1:18 / 10 + 1, 1e30, NaN), list(rate = rates)), "settings")
  panel <- figure$panels[[1]]
  expect_equal(figure$range, c(1.1 * 0.9, 2.8 * 1.1))
  expect_equal(panel$points$y[18:19], c(2.8, 2.8 * 1.1))
  expect_equal(panel$points$symbol[17:19], c(16, 16, 17))
  expect_equal(panel$points$x, log10(rates[1:19]))
  expect_identical(panel$labels, c("0.0001", "0.001", "0.01"))
})

test_that("any search can be drawn, on a small device too, which is left as it was", {
  many <- stats::setNames(rep(list(1:3), 13), letters[1:13])
  lone <- search_of(1, list(a = 1), std_error = NA)
  lone$importance <- lone$importance[0, ]
  searches <- list(
    lone, search_of(c(0, 0, 0), many[1]), search_of(-3:-1, many, 1), search_of(10^(1:3), many[1:5])
  )
  withr::local_pdf(NULL, width = 4, height = 3)
  before <- graphics::par("mfrow", "mar", "oma", "cex", "fig", "new")
  seed <- .Random.seed
  for (search in searches) {
    expect_silent(plot(search))
    expect_identical(graphics::par("mfrow", "mar", "oma", "cex", "fig", "new"), before)
  }
  expect_identical(.Random.seed, seed)
  skip_if_not_installed("ggplot2")
  for (search in searches[1:2]) expect_silent(print(ggplot2::autoplot(search, type = all_panels)))
})

test_that("print() says that the winner's metric is optimistic, and who is within its error", {
  expect_output(
    print(search_of(c(1, 1.05, 1.09, 1.2), list(a = 1:4))),
    "Candidate 4 has loss 1 \\(standard error 0.1\\). Within that error of it: 2 others.*optimistic"
  )
  alone <- capture.output(print(search_of(2, list(a = 1), std_error = NA)))
  expect_match(alone, "^Candidate 1 has loss 2.$", all = FALSE)
  expect_no_match(alone, "optimistic")
})

test_that("the plot and print() show where halving dropped each candidate", {
  set.seed(1)
  space <- list(units = range_integer(1, 9), rate = range_real(0.001, 0.1, log = TRUE))
  search <- random_search(
    build_regressor, space, many_x, many_y, 27, 2, epochs = 9, halving = halving(min_epochs = 1)
  )
  expect_output(print(search), "Halving trained 27, 9, 3 of them to 1, 3, 9 epochs")
  figure <- search_figure(search, all_panels)
  expect_named(
    figure$colours[-1], c("trained to the end", "dropped at epoch 3", "dropped at epoch 1")
  )
  rungs <- figure$panels[[2]]
  expect_equal(rungs$points$fate, rep(1:4, c(1, 2, 6, 18)))
  expect_equal(exp(rungs$points$x), search$summary$epochs_run)
  own <- search$rungs[search$rungs$candidate == search$summary$candidate[1], ]
  expect_equal(rungs$paths$y[rungs$paths$fate == 1], own$loss)
  # Each width has only three candidates, so they are taken in quarters.
  units <- Find(function(panel) panel$name == "units", figure$panels)
  expect_equal(units$points$x, search$summary$units)
  expect_identical(nrow(units$medians), 4L)
  expect_match(search$importance$best, ",")
  withr::local_pdf(NULL)
  expect_silent(plot(search))
})

test_that("print() does not count what a time limit left untried as failures", {
  search <- search_of(c(1, NA, NA), list(a = 1:3))
  search$results <- data.frame(fold = 1, error = c(NA, "Diverged.", out_of_time_message))
  search[c("out_of_time", "untried")] <- list(TRUE, data.frame(candidate = 1))
  expect_output(print(search), "1 trial gave no result.*time limit.*1 candidate untried")
})

test_that("a candidate that did not finish the first rung is not said to be dropped", {
  fates <- candidate_fates(data.frame(candidate = 1:3), c(NA, 3, 0))
  expect_named(fates$colours[-1], c("dropped at epoch 3", "unfinished"))
})
