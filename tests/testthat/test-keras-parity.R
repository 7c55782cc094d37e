keras <- new.env()
for (kind in c("", "image-", "sequence-", "maths-", "layer-")) {
  sys.source(test_path("fixtures", sprintf("keras-%scases.R", kind)), keras)
}
recorded <- readRDS(test_path("fixtures", "keras-results.rds"))

expect_near <- function(got, want, tolerance, label) {
  testthat::expect_length(got, length(want))
  error <- sqrt(sum((c(got) - c(want))^2)) / (sqrt(sum(want^2)) + 1e-2)
  testthat::expect_lte(error, tolerance, label = label)
}

test_that("every case has a recorded result", {
  expect_setequal(names(keras$cases), names(recorded))
})

for (name in names(recorded)) {
  test_that(paste(name, "gives keras3's predictions, metrics and updates"), {
    want <- recorded[[name]]
    given <- want$given
    keras$case_seed <- given$seed
    model <- keras$cases[[name]]()$model
    set_weights(model, given$weights)

    prediction <- predict(model, given$x)
    expect_identical(dim(prediction), dim(want$prediction))
    expect_near(prediction, want$prediction, 1e-4, "prediction")
    expect_warning(
      results <- evaluate(model, given$x, given$y),
      if (name == "layers/loss-kl") "needs targets of 0 or 1" else NA
    )
    for (key in names(want$scores)) expect_near(results[[key]], want$scores[[key]], 1e-4, key)

    arguments <- list(model, given$x, given$y, batch_size = 4, epochs = 2, shuffle = FALSE)
    history <- do.call(fit, c(arguments, given$fit_arguments))$metrics
    for (key in names(want$history)) expect_near(history[[key]], want$history[[key]], 5e-4, key)
    weights <- get_weights(model)
    for (i in seq_along(want$change)) {
      expect_near(
        c(weights[[i]]) - c(given$weights[[i]]), want$change[[i]], 2e-3, paste("change", i)
      )
    }
  })
}

layers <- jsonlite::read_json(test_path("fixtures", "keras-layers.json"), simplifyVector = FALSE)

for (case in layers) {
  test_that(paste(case$layer, jsonlite::toJSON(case$arguments), "gives Keras's output"), {
    arrays <- lapply(c(case[c("x", "y")], case$weights), as_array)
    model <- keras_model_sequential(dim(arrays$x)[-1])
    do.call(case$layer, c(model, case$arguments))
    set_weights(model, unname(arrays[-(1:2)]))
    got <- model(arrays$x)
    expect_identical(dim(got), dim(arrays$y))
    expect_lt(max(abs(got - arrays$y)), 1e-4)
  })
}
