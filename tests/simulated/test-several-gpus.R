test_that("models and searches spread over several GPUs, with the results of one", {
  local_gpus("4096:86,4096:86,4096:86")
  seen <- in_session({
    halve <- callback_learning_rate_scheduler(function(epoch, rate) rate / 2)
    train <- function(device) {
      models <- replicate(6, tiny_model())
      fit_many(
        models, features, targets,
        batch_size = 7:12, epochs = 3, callbacks = rep(list(list(), list(halve), list()), 2),
        device = device
      )
      list(weights = lapply(models, get_weights), devices = vapply(models, device_of, ""))
    }
    search <- function(device) {
      set.seed(1)
      cross_validate(tiny_model, features, targets, 4, keep = "models", device = device)
    }
    folds <- search(list_visible_devices("GPU"))
    set_visible_devices(c("GPU:0", "GPU:2"))
    list(
      one = train("GPU:0"), two = train(c("GPU:2", "cuda:0", "GPU:2")),
      losses = list(folds$loss, search("GPU:0")$loss), folds = vapply(folds$models, device_of, ""),
      problems = vapply(
        list(c("GPU:0", "CPU"), c("GPU:0", "GPU:1"), c("GPU:0", "GPU:3")),
        function(device) problem_of(train(device)), ""
      ),
      held = nrow(memory_allocations("GPU:0")) + nrow(memory_allocations("GPU:2"))
    )
  })
  expect_identical(seen$two$weights, seen$one$weights)
  expect_identical(seen$two$devices, rep(c("GPU:2", "GPU:0"), 3))
  expect_length(seen$losses[[1]], 4)
  expect_identical(seen$losses[[1]], seen$losses[[2]])
  expect_setequal(seen$folds, c("GPU:0", "GPU:1", "GPU:2"))
  Map(expect_match, seen$problems, c("must all be GPUs", "GPU:1 is hidden", "There is no GPU:3"))
  expect_identical(seen$held, 0L)
})
