pickle <- function(...) {
  parts <- lapply(list(...), \(part) if (is.character(part)) charToRaw(part) else as.raw(part))
  read_pickle(c(as.raw(c(0x80, 2)), unlist(parts)))
}

test_that("integers of every width and sign are read, alone or in a run", {
  numbers <- list("K", 101, "M", 1, 1, "J", 254, 255, 255, 255)
  for (more in list(list(), list(0x8a, 2, 0, 255))) {
    found <- do.call(pickle, c("](", numbers, more, "e."))
    expect_equal(unlist(pickled_items(found)), c(101, 257, -2, if (length(more) > 0) -256))
  }
})

test_that("a call in a pickle is only recorded, and a damaged one is an error", {
  found <- pickle("cbase\nstop\nU", 2, "no", 0x85, "R.")
  expect_identical(list(found$class, found$arguments), list("base.stop", list("no")))
  expect_error(pickle("](K", 1), "cut short")
  expect_error(pickle("X", 255, 255, 255, 255, "."), "cut short")
  expect_error(pickle("e."), "damaged")
  expect_error(pickle("K", 1, "K", 1, "a."), "damaged")
  expect_error(pickle(255, "."), "unknown pickle code")
})
