test_that("the networks have timm's numbers of weights", {
  learned <- function(...) sum(lengths(application_resnet(..., weights = NULL)$trainable_weights))
  expect_equal(learned(18), 11689512)
  expect_equal(learned(50, include_top = FALSE), 23508032)
  expect_input_error(application_resnet(34), "18 or 50")
  expect_input_error(application_resnet(input_shape = c(8, 8, 1)), "and 3")
  expect_input_error(application_resnet(classes = 2), "`classes`.*include_top = FALSE")
})

test_that("PyTorch's tensors are fetched from HF_ENDPOINT, checked, and put in our order", {
  set.seed(1)
  wanted <- application_resnet(include_top = FALSE, weights = NULL, pooling = "max")
  entries <- weight_entries(environment(wanted))
  parts <- c(
    kernel = "weight", gamma = "weight", beta = "bias", moving_mean = "running_mean",
    moving_variance = "running_var"
  )
  tensors <- Map(function(entry, values) {
    if (entry$name == "kernel") values <- aperm(values, c(2, 1, 3, 4))
    shape <- if (entry$name == "kernel") entry$shape[c(4, 3, 1, 2)] else entry$shape
    list(shape = shape, values = writeBin(c(values), raw(), size = 4))
  }, entries, get_weights(wanted))
  names(tensors) <- vapply(
    entries, \(entry) paste0(chartr("_", ".", entry$layer$name), ".", parts[[entry$name]]), ""
  )
  bytes <- write_safetensors(list(description = list(), tensors = tensors), NULL)
  bytes[grepRaw("minnow", bytes)] <- charToRaw("M")
  folder <- withr::local_tempdir()
  revision <- "491b427b45c94c7fb0e78b5474cc919aff584bbf"
  path <- file.path(folder, "timm/resnet18.a1_in1k/resolve", revision, "model.safetensors")
  dir.create(dirname(path), recursive = TRUE)
  writeBin(bytes, path)

  withr::local_envvar(HF_ENDPOINT = paste0(local_server(folder), "/"))
  fetch <- function(...) suppressMessages(application_resnet(...))
  expect_file_error(fetch(), "right hash")
  local_binding("resnet_hashes", c(`18` = cli::hash_file_sha256(path)))
  expect_same_weights(fetch(include_top = FALSE), wanted)
  expect_file_error(fetch(weights = path), "fc.weight")
})
