test_that("labels that are named by file are matched by name", {
  folder <- withr::local_tempdir()
  for (i in 1:11) write_png(matrix(0), file.path(folder, "a", paste0(i, ".png")))
  sorted <- c(1, 10, 11, 2:9)
  labels_for <- function(labels) expect_silent(small_images(folder, labels = labels))$labels
  files <- paste0(1:11, ".png")
  for (names in list(files, paste0("a/", files), file.path(folder, "a", files))) {
    expect_equal(unname(labels_for(setNames(1:11, names))), sorted)
  }
  expect_equal(unname(labels_for(setNames(12:1, 12:1))), sorted)
  expect_equal(labels_for(data.frame(y = 1:11, row.names = files)), sorted)
  expect_equal(labels_for(data.frame(y = 1:11)), 1:11)
  expect_equal(unname(labels_for(setNames(1:11, letters[1:11]))), 1:11)
  for (names in list(1:11, replace(files, 11, "typo.png"))) {
    expect_warning(small_images(folder, labels = setNames(1:11, names)), "'10.png' gets the label")
  }
  paths <- c(file.path(folder, "a", "1.png"), write_png(matrix(0), file.path(folder, "b", "1.png")))
  expect_equal(file_images(paths, c(`b/1.png` = "dog", `a/1.png` = "cat"))$labels, 0:1)
  expect_equal(expect_silent(file_images(paths, c(`1.png` = "dog", `1.png` = "cat")))$labels, 1:0)
})

test_that("row names that are the files' numbers are matched, unless R could have made them", {
  folder <- withr::local_tempdir()
  ids <- c(3L, 8L, 15L, 21L, 102L)
  for (id in ids) write_png(matrix(0), file.path(folder, paste0(id, ".png")))
  labels <- data.frame(y = ids, row.names = ids)
  expect_equal(expect_silent(small_images(folder, labels = labels))$labels, c(102, 15, 21, 3, 8))
  paths <- vapply(file.path(folder, paste0(1:3, ".png")), write_png, "", values = matrix(0))
  moved <- data.frame(y = 1:3)[3:1, , drop = FALSE]
  expect_warning(images <- file_images(unname(paths), moved), "taken by position")
  expect_equal(images$labels, 3:1)
})

test_that("names match whatever their extension, letter case and leading zeros", {
  folder <- withr::local_tempdir()
  for (id in c("003", "008", "015")) write_png(matrix(0), file.path(folder, paste0(id, ".png")))
  labels_for <- function(names) small_images(folder, labels = setNames(c(15, 3, 8), names))$labels
  for (form in c("%03d.heic", "%03d.PNG", "%d", "%d.jpeg")) {
    expect_equal(unname(expect_silent(labels_for(sprintf(form, c(15, 3, 8))))), c(3, 8, 15))
  }
  expect_warning(labels_for(paste0("id_", c(15, 3, 8))), "'003.png' gets the label")
  expect_silent(labels_for(paste0("id_", c(3, 8, 15))))
})

test_that("labels without names are pointed out where list.files() has another order", {
  folder <- withr::local_tempdir()
  files <- c("a/1.png", "b.png", "c/2.png")
  for (file in files) write_png(matrix(0), file.path(folder, file))
  expect_warning(small_images(folder, labels = 1:3), "where `list.files()` has", fixed = TRUE)
  expect_silent(small_images(folder, labels = c(1, 1, 2)))
  named <- expect_silent(small_images(folder, labels = setNames(1:3, files)))
  expect_equal(unname(named$labels), c(2, 1, 3))
})
