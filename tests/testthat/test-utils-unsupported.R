test_that("a function that is lacking fails by name, before it reads its arguments", {
  for (name in names(unsupported_remedies)) {
    lacking <- getExportedValue("minnow", name)
    error <- expect_error(lacking(stop("read")), class = "minnow_input_error")
    expect_match(conditionMessage(error), sprintf("minnow has no `%s()`", name), fixed = TRUE)
  }
  expect_output(print(layer_hashing), "layer_string_lookup")
})

test_that("each remedy is its own, and names only functions that work", {
  advice <- vapply(names(unsupported_remedies), \(name) unsupported_advice(name)[2], "")
  expect_no_match(advice, "Did you mean|leads to them all")
  named <- unlist(regmatches(advice, gregexpr("(?<=`)\\w+(?=\\()", advice, perl = TRUE)))
  expect_identical(setdiff(named, c(supported_exports(""), ls(baseenv()), "fft")), character())
})

test_that("what is lacking is no layer of Keras's files", {
  expect_false("Hashing" %in% keras_layers()$class)
})
