set.seed(1)

trained_on <- function(x) {
  model <- keras_model_sequential() |> layer_flatten() |> layer_dense(1) |> compile("sgd", "mse")
  fit(model, x, seq_len(nrow(x)))
  model
}

dummies <- function(colour) stats::model.matrix(~ colour - 1)

test_that("a dummy of another level is pointed out on every call, and the remedy works", {
  model <- trained_on(dummies(c("blue", "green", "red")))
  other <- dummies(c("blue", "pink", "red"))
  for (given in list(other, other, as.data.frame(other))) {
    expect_warning(predict(model, given), "no column `colourgreen`, so `colourpink`")
    expect_silent(predict(model, unname(as.matrix(given))))
  }
  expect_warning(predict(model, other[1, ]), "colourpink")
  expect_input_error(predict(model, dummies(c("blue", "red"))), "lacks .*`colourgreen`")
  expect_silent(predict(model, as.data.frame(unname(other))))
  more <- dummies(c("blue", "green", "pink", "red"))
  expect_warning(predict(model, more), "`colourpink`, which looks like a level")
  expect_silent(predict(model, more[-3, ]))
  expect_warning(predict(trained_on(cbind(V1 = 1, V2 = 2)), cbind(V1 = 1, V3 = 2)), "`V2`")
})

test_that("dummies are matched to the levels of a factor", {
  frame <- data.frame(colour = factor(c("red", "blue"), c("red", "blue")))
  model <- trained_on(frame)
  expect_identical(predict(model, dummies(c("red", "blue"))), predict(model, frame))
  model <- trained_on(dummies(c("red", "blue")))
  for (i in 1:2) expect_identical(predict(model, frame), predict(model, dummies(c("red", "blue"))))
})

test_that("names that are repeated or blank can't hide a change", {
  x <- cbind(a = 1:2, b = 3:4)
  for (twice in list(cbind(a = 9, x), cbind(a = 9, as.data.frame(x)))) {
    expect_input_error(predict(trained_on(x), twice), "two columns named `a`")
  }
  model <- load_model(save_model(trained_on(cbind(1, x))))
  expect_silent(predict(model, cbind(1, x)))
  expect_warning(predict(model, cbind(1, x[, 2:1])), "`b` in another place")
})

test_that("the features of sequences are matched by name", {
  x <- array(1:12 / 12, c(2, 3, 2), list(NULL, NULL, c("a", "b")))
  model <- trained_on(x)
  expect_identical(predict(model, x[, , 2:1]), predict(model, x))
  padded <- pad_sequences(list(cbind(a = 1, b = 2), cbind(b = 4, a = 3)))
  expect_identical(padded[2, , ], c(a = 3L, b = 4L))
})

test_that("training on other names replaces those of a matrix", {
  model <- trained_on(cbind(a = 1:2, b = 3:4))
  x <- cbind(c = 1:2, d = 3:4)
  expect_warning(fit(model, x, 1:2), "no column `a`")
  expect_identical(predict(model, x[, 2:1]), predict(model, x))
})

test_that("an NA level takes NA in any form", {
  g <- addNA(factor(c("a", NA)))
  model <- trained_on(data.frame(g))
  wanted <- predict(model, data.frame(g = g[2]))
  for (missing in list(NA, NA_character_, factor(NA))) {
    for (i in 1:2) expect_identical(predict(model, data.frame(g = missing)), wanted)
  }
})
