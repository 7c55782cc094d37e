set.seed(1)

test_that("a function's mark changes with whatever it reads, and with nothing else", {
  with_dots <- function(...) function() sum(...)
  makers <- list(
    variable = function(k) function() k,
    reassigned = function(k) function() k <- 2 * k,
    sometimes_assigned = function(k) function(b) c(if (b) k <- 1, k),
    default = function(k) function(rate = k) rate,
    formula = function(k) function(x) stats::model.matrix(~ I(a * k), x),
    alias = function(k) (function(f) function() f())(list(optimizer_sgd, optimizer_adam)[[k]]),
    dots = function(k) with_dots(1, k),
    environment = function(k) (function(e) function() e$rate)(list2env(list(rate = k))),
    counted = function(k) {
      tally <- list(rate = k, n = stats::runif(1))
      function() tally$n <<- tally$n + tally$rate
    },
    helpers = function(k) (function(all) function() all$first())(list(first = function() k)),
    model = function(k) (function(m) function() m)(layer_dense(keras_model_sequential(), k))
  )
  for (make in makers) {
    expect_identical(fingerprint(make(1)), fingerprint(make(1)))
    expect_false(fingerprint(make(1)) == fingerprint(make(2)))
  }
  unread <- list(
    local = function(k) function() c(k <- 1, k),
    field = function(k) function(x) x$k,
    loop = function(k) function(x) for (k in 1:2) x[k, ],
    count = function(k) function() k <<- k + 1,
    called = function(c) function() c(1)
  )
  for (make in unread) expect_identical(fingerprint(make(1)), fingerprint(make(2)))
})

test_that("workers are sent the global variables alone, from functions anywhere", {
  list2env(list(minnow_rate = 0.5, minnow_helper = function() minnow_rate), globalenv())
  withr::defer(rm("minnow_rate", "minnow_helper", envir = globalenv()))
  eval(quote(environment(minnow_helper) <- globalenv()), globalenv())
  build <- local(envir = new.env(parent = globalenv()), {
    minnow_rate <- 0.001
    function() minnow_rate + minnow_helper() + median(1)
  })
  traced <- trace_value(list(list(architecture = build)))
  expect_identical(traced$globals, mget(c("minnow_helper", "minnow_rate"), globalenv()))
  expect_identical(traced$packages, "stats")
})

test_that("functions in assignments to parts and in R6 classes count, beside the former mark", {
  makers <- list(
    field = function(helper) function(o) o$k <- helper(),
    nested = function(inner) (function(helper) function(o) o[1] <- helper())(\(o) o$k <- inner()),
    class = function(helper) {
      parent <- R6::R6Class("Parent", list(call = function() helper()))
      child <- R6::R6Class("Child", inherit = parent)
      function() child$new()
    }
  )
  for (make in makers) {
    traces <- lapply(list(make(\() 1), make(\() 1), make(\() 2)), trace_value)
    expect_identical(traces[[1]], traces[[2]])
    expect_false(identical(traces[[1]]$copied, traces[[3]]$copied))
    expect_identical(traces[[1]]$canonical, traces[[3]]$canonical)
  }
})
