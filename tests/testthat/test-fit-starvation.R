slowly <- function(value, seconds) {
  Sys.sleep(seconds)
  value
}

test_that("waiting for a generator counts as data, and is reported once", {
  generator <- function() slowly(list(matrix(1), 1), 0.1)
  said <- capture_messages(
    history <- fit(scalar_model(), generator, epochs = 2, steps_per_epoch = 4)
  )
  expect_length(grep("waited for data [0-9]+% of the time. An R generator", said), 1)
  expect_named(history$timing, c("data", "compute", "callbacks"))
  expect_gte(history$timing$data, 0.7)
})

test_that("time in callbacks is not blamed on the data", {
  pause <- callback_lambda(on_epoch_end = function(epoch, logs) slowly(NULL, 0.3))
  expect_silent(
    history <- fit(scalar_model(), \() list(matrix(1), 1), steps_per_epoch = 1, callbacks = pause)
  )
  expect_gte(history$timing$callbacks, 0.3)
})

test_that("the remedy for images names a cache that is too small", {
  source <- c(image_source(small_images(local_folder()), list(), 0), rereads = TRUE)
  expect_match(starvation_remedy(list(source)), "minnow.image_cache = \"2MB\"", fixed = TRUE)
  expect_false(grepl("image_cache", starvation_remedy(list(with_image_cache(source)))))
})
