# tools/keras/check_layers.R records these: Keras's own description of a model with each layer, and
# the outputs that it gave.
recorded <- readRDS(test_path("fixtures", "keras-layer-models.rds"))

for (name in names(recorded)) {
  test_that(paste(name, "is built from Keras's description, and gives its outputs"), {
    case <- recorded[[name]]
    x <- one_or_all(case$x)
    model <- handle_of(model_from_keras(from_json(case$config)))
    set_weights(model, case$weights)
    got <- as_tensor_list(predict(model, x))
    if (case$training) got <- c(got, as_tensor_list(model(x, training = TRUE)))
    expect_equal(unname(got), case$results, tolerance = 1e-4, ignore_attr = "dimnames")
  })
}
