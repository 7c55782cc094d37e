test_that("a data frame gives the files and each kind of target", {
  folder <- local_folder(each = 2)
  frame <- data.frame(
    filename = dir(folder, recursive = TRUE)[4:1], class = c("b", "b", "a", "c"),
    size = c(10, 9, 9, 2)
  )
  frame$tags <- list("u", c("v", "u"), "v", character())
  flow <- function(..., data = frame) {
    utils::capture.output(
      images <- flow_images_from_dataframe(data, folder, target_size = 3:4, shuffle = FALSE, ...)
    )
    images
  }
  y <- function(...) generator_next(flow(...))[[2]]
  expect_equal(generator_next(flow(class_mode = NULL))[, 1, 1, 1], 4:1)
  expect_equal(y(), diag(3)[c(2, 2, 1, 3), ])
  expect_equal(y(class_mode = "binary", classes = c("c", "b")), c(1, 1, 0))
  expect_equal(y(y_col = "size", class_mode = "sparse"), c(2, 1, 1, 0))
  expect_equal(y(y_col = "size", class_mode = "raw"), frame$size)
  expect_equal(y(y_col = c("size", "size"), class_mode = "multi_output"), rep(list(frame$size), 2))
  expect_equal(y(y_col = "tags"), cbind(u = c(1, 1, 0, 0), v = c(0, 1, 1, 0)))
  expect_equal(y(class_mode = "input")[, 1, 1, 1], 4:1)
  splitting <- image_data_generator(validation_split = 0.25)
  expect_identical(flow(generator = splitting, subset = "validation")$filenames, frame$filename[1])
  expect_equal(flow(data = frame[c(1, 1, 2), ], drop_duplicates = TRUE)$n, 2)
  model <- image_classifier(3, "categorical_crossentropy")
  fit(model, flow())
  expect_identical(colnames(predict(model, flow())), c("a", "b", "c"))

  expect_input_error(flow(y_col = "label"), "not a column")
  frame$filename[2] <- "lost.png"
  expect_warning(expect_equal(flow()$n, 3), "1 row without a file")
  expect_file_error(flow(x_col = "class"), "None of the files")
})

test_that("columns find their outputs, and sorted rows are noticed, on either thread", {
  folder <- local_folder(each = 2)
  frame <- data.frame(filename = dir(folder, recursive = TRUE), a = 1, b = 3)
  frame$class <- dirname(frame$filename)
  flow <- function(...) {
    utils::capture.output(images <- flow_images_from_dataframe(frame, folder, ...))
    images
  }
  input <- keras_input(c(4, 4, 3))
  zero <- function(name) {
    layer_dense(layer_flatten(input), 1, kernel_initializer = "zeros", name = name)
  }
  model <- compile(keras_model(input, list(zero("b"), zero("a"))), "sgd", "mae")
  for (change in list(NULL, identity)) {
    generator <- image_data_generator(preprocessing_function = change, validation_split = 0.25)
    images <- function(...) flow(generator = generator, target_size = c(4, 4), ...)
    losses <- evaluate(model, images(y_col = c("a", "b"), class_mode = "multi_output"))
    expect_equal(c(losses$a_loss, losses$b_loss), c(1, 3))
    sides <- lapply(c("training", "validation"), \(use) images(class_mode = "binary", subset = use))
    expect_warning(
      fit(image_classifier(), sides[[1]], validation_data = sides[[2]]), 'one side only: "dog"'
    )
  }
  expect_input_error(flow(y_col = NULL, class_mode = "raw"), "names no column")
})
