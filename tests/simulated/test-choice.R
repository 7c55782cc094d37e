test_that("three sessions that start together on three GPUs take one each", {
  local_gpus("4096:86,4096:86,4096:86")
  folders <- c(withr::local_tempdir(), withr::local_tempdir())
  sessions <- lapply(1:3, function(i) {
    in_session(
      {
        list_physical_devices()
        meet(folders[1], 3)
        device <- device_of(train_large())
        meet(folders[2], 3)
        device
      },
      folders = folders, background = TRUE
    )
  })
  expect_setequal(vapply(sessions, result_of, ""), paste0("GPU:", 0:2))
})

test_that("the freest GPU is taken, though CUDA and nvidia-smi number them differently", {
  local_gpus("4096:75,4096:86")
  local_neighbour(train_tiny(device = "GPU:0"))
  seen <- in_session(list(
    status = gpu_status(), table = capture.output(list_physical_devices()),
    device = device_of(train_tiny(device = "GPU"))
  ))
  expect_identical(seen$status$description, paste("Simulated GPU", c("8.6", "7.5")))
  expect_identical(seen$status$index, 1:0)
  expect_identical(seen$status$temperature, c(41, 40))
  expect_identical(as.double(seen$status$memory_used), c(context_bytes, 0))
  expect_match(seen$table, "GPU:0 +Simulated GPU 8.6 +4 GiB +8.6 +1", all = FALSE)
  expect_identical(seen$device, "GPU:1")
})

test_that("a busy exclusive GPU is passed over, and is an error when asked for by name", {
  local_gpus("8192:86:exclusive,1024:86")
  neighbour <- local_neighbour(train_tiny(device = "GPU:0"))
  local_neighbour(train_tiny(device = "GPU:1"))
  seen <- in_session(list(
    named = problem_of(train_tiny(device = "GPU:0")), auto = device_of(train_large()),
    required = require_gpu() && get_session()$device == "GPU:1", preferred = prefer_gpu("GPU:0")
  ))
  expect_match(seen$named, "The GPU is busy")
  expect_identical(seen[-1], list(auto = "GPU:1", required = TRUE, preferred = FALSE))
})

test_that("require_gpu() waits for memory to come free", {
  local_gpus()
  neighbour <- local_neighbour({
    set_memory_growth("GPU", FALSE)
    train_tiny(device = "GPU")
  })
  folder <- withr::local_tempdir()
  waiting <- in_session(
    {
      refusal <- problem_of(require_gpu(memory = "2GB", wait = 0.1))
      meet(folder, 2)
      list(refusal, require_gpu(memory = "2GB", wait = 100))
    },
    folder = folder, background = TRUE
  )
  meet(folder, 2)
  neighbour$kill()
  seen <- result_of(waiting)
  expect_match(seen[[1]], "GPU:0 has 512 MiB free, and 2 GiB are needed")
  expect_true(seen[[2]])
})

test_that("'auto' keeps small work on the CPU, and says why once", {
  local_gpus()
  seen <- in_session(with_messages(c(
    device_of(train_tiny()), device_of(train_tiny()), held = own_bytes(), device_of(train_large())
  )))
  expect_identical(unname(seen$value), c("CPU:0", "CPU:0", "0", "GPU:0"))
  expect_length(seen$said, 1)
  expect_match(seen$said, "too small to gain from a GPU")
})

test_that("require_gpu() does not wait for more memory than any GPU has", {
  local_gpus("1024:86,2048:75")
  seen <- in_session(list(
    problem_of(require_gpu(memory = "3GB", wait = Inf)),
    require_gpu(memory = "1.5GB") && get_session()$device == "GPU:1"
  ))
  expect_match(seen[[1]], "GPU:1 has only 2 GiB in all, and 3 GiB are needed.*less `memory`")
  expect_true(seen[[2]])
})

test_that("'auto' says why it can't use a GPU, and goes on without it", {
  local_gpus(CUDA_SIM_FAIL = "223:cuModuleLoadData")
  seen <- in_session(with_messages(replicate(2, device_of(train_large()))))
  expect_identical(seen$value, c("CPU:0", "CPU:0"))
  expect_length(seen$said, 1)
  expect_match(seen$said, "Running on the CPU.*CUDA_DISABLE_PTX_JIT")
})

test_that("visible devices change after training has begun, and keep their numbers", {
  local_gpus("4096:86,4096:86,4096:86")
  seen <- in_session(lapply(c(3, 1, 2, 3), function(place) {
    gpus <- list_physical_devices("GPU")
    set_visible_devices(if (place == 2) gpus[[2]]$uuid else gpus[place], "GPU")
    c(
      names_of(list_visible_devices()), device_of(train_large()),
      problem_of(train_tiny(device = gpus[[place %% 3 + 1]]))
    )
  }))
  for (i in 1:4) {
    gpu <- paste0("GPU:", c(2, 0, 1, 2)[i])
    expect_identical(seen[[i]][1:3], c("CPU:0", gpu, gpu))
    expect_match(seen[[i]][4], "is hidden from minnow")
  }
})

test_that("without NVML, GPUs work and their readings are NA", {
  local_gpus("4096:86,4096:86")
  local_missing("libnvidia-ml.so.1")
  seen <- in_session(list(
    device_of(train_large()), gpu_status()$load, get_memory_info("GPU:0")$context
  ))
  expect_identical(seen[[1]], "GPU:0")
  expect_true(all(is.na(unlist(seen[-1]))))
})

test_that("an NVML that lacks a function costs only that reading", {
  local_gpus()
  path <- paste(file.path(simulator_folder(), "old"), Sys.getenv("R_LD_LIBRARY_PATH"), sep = ":")
  withr::local_envvar(R_LD_LIBRARY_PATH = path)
  status <- in_session(gpu_status())
  expect_identical(c(status$power, status$temperature), c(NA, 40))
})
