test_that("clutter is ignored, and content or name makes an image", {
  folder <- local_folder(each = 1)
  for (path in c(
    ".ipynb_checkpoints/a.png", "__MACOSX/cat/a.png", "cat/._01.png", "cat/Thumbs.db",
    "cat/.hidden/a.png", "loose.png", "cat/deep/no extension", "cat/a.PNG"
  )) {
    write_png(matrix(0), file.path(folder, path))
  }
  for (path in c("dog/notes.txt", "dog/.DS_Store", "dog/torn.jpg")) {
    writeLines("a", file.path(folder, path))
  }
  if (.Platform$OS.type == "unix") file.symlink(folder, file.path(folder, "dog", "loop"))
  expect_warning(images <- small_flow(folder), "1 image outside the classes.*loose.png")
  expect_no_warning(small_flow(folder, classes = c("cat", "dog")))
  expect_identical(images$class_names, c("cat", "dog"))
  expect_identical(
    images$filenames,
    c("cat/01.png", "cat/a.PNG", "cat/deep/no extension", "dog/02.png", "dog/torn.jpg")
  )
  expect_identical(images$labels, c(0L, 0L, 0L, 1L, 1L))
  expect_identical(basename(check_images(folder)$path), "torn.jpg")
})

test_that("classes sort by their bytes, and paths hold any script in any locale", {
  classes <- c("Zebra", "a b", "\u00e9lan", "\u732b")
  folder <- local_folder(classes, each = 1)
  for (locale in c("C", "C.UTF-8")) {
    withr::with_locale(c(LC_CTYPE = locale), {
      images <- small_images(folder)
      expect_identical(images$class_names, classes)
      expect_true(all(file.exists(images$file_paths)))
      expect_equal(predict(channel_means(), images)[, 1], 1:4)
      expect_equal(pixels_of(paste0(folder, "/\u732b/04.png"))[1], 4)
      expect_identical(small_images(folder, class_names = classes[4:3])$labels, 0:1)
    })
  }
})

test_that("a folder without images is an error that says what is wanted", {
  folder <- local_folder()
  expect_file_error(small_images(file.path(folder, "bird")), "There is no folder")
  expect_file_error(small_images(file.path(folder, "cat")), "labels = NULL")
  expect_input_error(small_images(folder, class_names = c("cat", "cow")), "\"cow\"")
  expect_null(small_images(file.path(folder, "cat"), labels = NULL)$labels)
})

test_that("check_images() lists each broken file with its reason", {
  skip_if_not_installed("magick")
  found <- check_images(image_fixture())
  expect_identical(basename(found$path), dir(image_fixture("broken"))[c(1, 2, 3, 4)])
  expect_match(found$reason[3], "empty")
  expect_identical(check_images(image_fixture("broken")), found)
  expect_identical(nrow(check_images(image_fixture("odd"))), 0L)
})

test_that("images in a format that can't be read are told of, by their name or their content", {
  folder <- local_folder(each = 1)
  heic <- c(as.raw(c(0, 0, 0, 24)), charToRaw("ftypheic"), raw(50))
  for (name in c("cat/a.HEIC", "cat/no extension")) writeBin(heic, file.path(folder, name))
  for (name in c("dog/b.pgm", "dog/labels.xml")) writeLines("P2", file.path(folder, name))
  expect_warning(images <- small_images(folder), "Left out 3 images in a format.*cat/a.HEIC")
  expect_identical(images$n, 2L)
  expect_warning(small_images(folder, labels = NULL), "Left out 3 images")
  writeBin(heic, file.path(folder, "dog", "renamed.jpg"))
  found <- check_images(folder)
  expect_setequal(basename(found$path), c("a.HEIC", "no extension", "b.pgm", "renamed.jpg"))
  expect_match(found$reason[basename(found$path) != "b.pgm"], "HEIC.*convert it")
  unlink(found$path)
  expect_no_warning(small_images(folder))
})

test_that("a link that is not followed is told of", {
  skip_on_os("windows")
  folder <- local_folder(each = 1)
  file.symlink(local_folder("more", each = 2), file.path(folder, "cat", "shared"))
  expect_warning(small_images(folder), "1 link to a folder.*follow_links = TRUE")
  expect_identical(expect_no_warning(small_images(folder, follow_links = TRUE))$n, 4L)
})

test_that("a scan of a folder can be interrupted", {
  skip_on_os("windows")
  folder <- local_folder(each = 1)
  # Links to links make many paths of few files.
  for (level in 1:12) {
    dir.create(file.path(folder, level))
    target <- file.path(folder, if (level == 1) "cat" else level - 1)
    file.symlink(target, file.path(folder, level, 1:9))
  }
  expect_error(
    {
      setTimeLimit(elapsed = 0.1, transient = TRUE)
      check_images(folder)
    },
    "time limit"
  )
  setTimeLimit()
})
