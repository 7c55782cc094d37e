three_gpus <- "1024:75,2048:80,3072:86"

test_that("CUDA_VISIBLE_DEVICES gives what the driver would, even when set after listing", {
  local_gpus(three_gpus, CUDA_VISIBLE_DEVICES = NA)
  gibibytes <- list(
    "2,0" = c(1, 3), "-1" = numeric(), "0,2,-1,1" = c(3, 1), "0,0" = numeric(), "1" = 2,
    "GPU-a0,GPU-a25e1f00" = c(1, 3)
  )
  seen <- in_session(
    {
      sizes <- function() names_of(list_physical_devices("GPU"), "memory_total") / 2^30
      unset <- sizes()
      set <- lapply(values, function(value) {
        Sys.setenv(CUDA_VISIBLE_DEVICES = value)
        sizes()
      })
      train_tiny(device = "GPU:0")
      list(unset = unset, set = set, used = gpu_status()[1, c("index", "memory_used")])
    },
    values = c("", names(gibibytes))
  )
  expect_identical(seen$unset, c(3, 2, 1))
  expect_identical(seen$set, c(list(numeric()), unname(gibibytes)))
  expect_true(seen$used$index == 0 && seen$used$memory_used > 0)
})

test_that("a change that comes too late gets a warning with the remedy", {
  local_gpus(three_gpus, CUDA_VISIBLE_DEVICES = "0,1")
  seen <- in_session({
    train_tiny(device = "GPU:0")
    Sys.setenv(CUDA_VISIBLE_DEVICES = "2")
    list(problem_of(train_tiny(device = "GPU:0")), length(list_physical_devices("GPU")))
  })
  expect_match(seen[[1]], "has no effect.*set_visible_devices\\(\\)")
  expect_identical(seen[[2]], 2L)
})

test_that("forks can use the GPU after listing, setting and diagnosis", {
  local_gpus(three_gpus)
  devices <- in_session({
    capture.output(list_physical_devices(), gpu_status(), gpu_sitrep(), get_memory_info("GPU"))
    set_visible_devices(c("GPU:1", "GPU:2"))
    set_memory_limit(list_visible_devices("GPU"), "256MB")
    set_memory_growth("GPU:1", FALSE)
    memory_plan(tiny_model())
    require_gpu("GPU:1")
    parallel::mclapply(1:2, function(i) device_of(train_tiny()), mc.cores = 2)
  })
  expect_identical(devices, list("GPU:1", "GPU:1"))
})

test_that("after the parent has used the GPU, a fork is told the remedy or takes the CPU", {
  local_gpus()
  seen <- in_session({
    set_memory_growth("GPU", FALSE)
    model <- train_tiny(device = "GPU")
    child <- parallel::mccollect(parallel::mcparallel(list(
      named = problem_of(train_tiny(device = "GPU")), required = problem_of(require_gpu()),
      auto = with_messages(device_of(train_large())), cleared = clear_session()
    )))[[1]]
    c(child, parent = device_of(train_tiny(model, device = "GPU")))
  })
  for (text in c(seen$named, seen$required, seen$auto$said)) {
    expect_match(text, "forked after.*makeCluster")
  }
  expect_identical(c(seen$auto$value, seen$parent), c("CPU:0", "GPU:0"))
})
