set.seed(1)

test_that("to_categorical() encodes numbers from 0, and every level of a factor", {
  expect_identical(to_categorical(c(0, 2)), diag(3)[c(1, 3), ])
  expect_identical(to_categorical(matrix(1:0), 3), diag(3)[2:1, ])
  expect_identical(to_categorical(factor("a", c("a", "b"))), matrix(c(1, 0), 1))
  expect_identical(to_categorical(matrix(c(0, 1, 1, 0), 2))[, , 2], matrix(c(0, 1, 1, 0), 2))
  expect_input_error(to_categorical(1:3, 3), "subtract 1")
  expect_input_error(to_categorical(c(0, NA)), "NA in row 2")
  expect_input_error(to_categorical("a"), "class numbers or a factor")
})

test_that("array_reshape() is row-major", {
  expect_identical(array_reshape(1:6, c(2, -1)), matrix(1:6, 2, byrow = TRUE))
  x <- array(1:24, c(2, 3, 4))
  expect_identical(array_reshape(x, c(2, 12))[2, ], c(t(x[2, , ])))
  expect_identical(array_reshape(array_reshape(x, 24), dim(x)), x)
  expect_identical(array_reshape(x, c(4, 6), order = "F"), matrix(1:24, 4))
  expect_input_error(array_reshape(x, c(5, -1)), "can't hold the 24 elements")
})

test_that("an axis that is unchanged keeps its names", {
  x <- as.matrix(mtcars[1:4, 1:3])
  for (order in c("C", "F")) expect_identical(array_reshape(x, c(4, 1, 3), order)[, 1, ], x)
  expect_identical(dimnames(array_reshape(x, c(2, 2, 3))), list(NULL, NULL, colnames(x)))
  expect_null(dimnames(array_reshape(x, c(3, 4))))
  expect_identical(rownames(to_categorical(factor(c(p = "a", q = "b")))), c("p", "q"))
})

test_that("levels that count from 1 are not read later as class numbers from 0", {
  grades <- rep(1:3, 2)
  x <- diag(3)[grades, ]
  model <- keras_model_sequential(3) |>
    layer_dense(3, "softmax") |>
    compile(optimizer_sgd(0), "categorical_crossentropy", metrics = "accuracy")
  set_weights(model, list(diag(3), array(0, 3)))
  fit(model, x, to_categorical(factor(grades)), epochs = 1)
  expect_identical(evaluate(model, x[grades < 3, ], factor(grades[grades < 3]))$accuracy, 1)
  expect_null(colnames(to_categorical(factor(0:2))))
})
