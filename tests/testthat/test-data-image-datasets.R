test_that("a folder trains a model, which keeps its classes", {
  folder <- local_folder()
  expect_output(
    images <- image_dataset_from_directory(folder, image_size = c(6, 8), batch_size = 4),
    "Found 10 images in 2 classes: \"cat\", \"dog\"."
  )
  expect_output(print(images), "\"cat\" (5), \"dog\" (5)", fixed = TRUE)
  expect_length(images, 3)
  losses <- c("binary_crossentropy", "sparse_categorical_crossentropy", "categorical_crossentropy")
  for (loss in losses) {
    model <- image_classifier(if (loss == losses[1]) 1 else 2, loss)
    history <- fit(model, images, epochs = 4, validation_data = images)
    expect_equal(history$metrics$val_accuracy[4], 1)
    expect_identical(
      predict(load_model(save_model(model)), images, type = "class"),
      gl(2, 5, labels = c("cat", "dog"))
    )
  }
})

test_that("files train exactly as their pixels do", {
  images <- small_images(local_folder())
  x <- aperm(simplify2array(lapply(images$file_paths, pixels_of)), c(4, 1:3))
  models <- replicate(2, image_classifier())
  fit(models[[1]], images, epochs = 2, class_weight = list(dog = 3))
  fit(models[[2]], x, images$labels, epochs = 2, batch_size = 4, class_weight = list(`1` = 3))
  expect_same_weights(models[[1]], models[[2]])
})

test_that("later data is matched by class, and validation data needs the same classes", {
  model <- image_classifier()
  images <- small_images(local_folder())
  only_dogs <- small_images(dirname(dirname(images$file_paths[1])), class_names = "dog")
  others <- small_images(local_folder(c("cat", "fox")))
  expect_input_error(
    fit(model, images, validation_data = others), "has the classes \"cat\", \"fox\""
  )
  expect_input_error(fit(model, images, validation_data = only_dogs), "but the model's are")
  fit(model, images, epochs = 4)
  expect_message(
    expect_equal(evaluate(model, only_dogs)$accuracy, 1), "matched to the model's by name"
  )
  expect_input_error(evaluate(model, others), "\"fox\"")
})

test_that("a split is the same for one seed, and its subsets do not overlap", {
  folder <- local_folder()
  both <- small_images(folder, validation_split = 0.3, subset = "both", seed = 4)
  held <- small_images(folder, validation_split = 0.3, subset = "validation", seed = 4)
  expect_identical(both[[2]]$file_paths, held$file_paths)
  expect_identical(sort(c(both[[1]]$file_paths, held$file_paths)), small_images(folder)$file_paths)
  expect_identical(held$class_names[held$labels + 1], basename(dirname(held$file_paths)))
  expect_identical(held$n, 3L)
  expect_input_error(small_images(folder, validation_split = 0.3, subset = "training"), "overlap")
  expect_input_error(small_images(folder, validation_split = 0.3), "or neither")
  expect_input_error(small_images(folder, validation_split = 0.01, subset = "both"), "empty")
})

test_that("given labels can be text, class numbers or values", {
  paths <- small_images(local_folder())$file_paths
  from_files <- function(...) {
    image_dataset_from_files(paths, ..., image_size = c(6, 8), shuffle = FALSE, verbose = FALSE)
  }
  expect_identical(from_files(rep(c("b", "a"), 5))$labels, rep(1:0, 5))
  expect_equal(generator_next(from_files(rep(0:1, 5), "categorical"))[[2]], diag(2)[rep(1:2, 5), ])
  means <- compile(channel_means(), loss = "mae")
  expect_equal(evaluate(means, from_files(predict(means, from_files()) + 2))$loss, 2)
  expect_input_error(from_files(1:3), "each of the 10 images")
  expect_input_error(fit(image_classifier(), from_files()), "has no labels")
  expect_input_error(fit(image_classifier(), from_files(1:10)), "x\\$labels")
})

test_that("what does not suit a data set is refused by name", {
  images <- small_images(local_folder())
  expect_input_error(fit(image_classifier(), images, batch_size = 2), "`batch_size`")
  expect_input_error(fit(image_classifier(), images, validation_split = 0.2), "`validation_split`")
  expect_input_error(fit(image_classifier(), images, workers = -1), "`workers`")
  expect_input_error(
    predict(layer_flatten(keras_model_sequential(c(6, 8, 1))), images), "color_mode"
  )
  expect_input_error(small_images(local_folder(letters[1:3]), label_mode = "binary"), "two classes")
})

test_that("a class on one side only gets a warning", {
  sets <- small_images(local_folder(), validation_split = 0.2, subset = "both", shuffle = FALSE)
  expect_warning(
    fit(image_classifier(), sets[[1]], validation_data = sets[[2]]), "one side only: \"cat\""
  )
  expect_input_error(
    fit(image_classifier(), small_images(local_folder("cat"))), "only the one class"
  )
  expect_input_error(fit_many(list(image_classifier()), sets[[1]]), "in memory")
})
