test_that("every usual spelling names the same device", {
  spellings <- list(
    "GPU:0" = c("GPU:0", "/gpu:0", "/device:GPU:0", "/physical_device:GPU:0", " gpu0"),
    "GPU:1" = c("cuda:1", "/job:localhost/replica:0/task:0/device:GPU:1"),
    "GPU" = c("gpu", "CUDA"), "CPU:0" = c("cpu", "/CPU:0"), "GPU-8932f937" = "gpu-8932F937"
  )
  for (key in names(spellings)) {
    for (spelling in spellings[[key]]) expect_identical(device_key(spelling, "device"), key)
  }
  for (bad in list("tpu:0", "GPU:", "GPU:-1", 0, NA_character_, c("CPU", "CPU"))) {
    expect_input_error(use_device(bad), "`device` must be a device")
  }
})

test_that("the CPU is listed, and stays visible", {
  local_settings()
  cpu <- list_physical_devices("cpu")
  expect_identical(as.data.frame(cpu)[1:2], data.frame(name = "CPU:0", type = "CPU"))
  expect_gt(cpu[[1]]$memory_total, 2^27)
  expect_output(print(cpu), "CPU:0 +Processor")
  set_visible_devices(list())
  expect_identical(get_visible_devices(), cpu)
  expect_length(list_visible_devices("GPU"), 0)
  expect_output(print(list_visible_devices("GPU")), "No devices")
  expect_input_error(list_physical_devices("TPU"), "`type` must be")
  expect_input_error(set_visible_devices(cpu, "GPU"), "CPU:0 is not a GPU")
  expect_device_error(use_device("CPU:1"), "There is no CPU:1")
})
