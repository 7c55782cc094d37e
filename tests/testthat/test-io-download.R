test_that("a file is fetched once, and again if it has been damaged", {
  folder <- withr::local_tempdir()
  writeLines("fish", file.path(folder, "a.txt"))
  url <- paste0(local_server(folder), "/a.txt")
  hash <- cli::hash_file_sha256(file.path(folder, "a.txt"))
  expect_message(path <- get_file(origin = url, file_hash = hash), "Downloading")
  expect_identical(path, file.path(tools::R_user_dir("minnow", "cache"), "datasets", "a.txt"))
  expect_silent(get_file(origin = url, file_hash = unname(tools::md5sum(path))))
  writeLines("chips", path)
  expect_message(get_file(origin = url, file_hash = hash))
  expect_identical(readLines(path), "fish")

  fetch <- function(...) suppressMessages(get_file(...))
  expect_file_error(fetch("a.txt", url, file_hash = strrep("0", 64)), "right hash")
  expect_file_error(fetch("a.txt", paste0(url, ".gone"), force_download = TRUE), "404")
  expect_identical(dir(dirname(path), all.files = TRUE, no.. = TRUE), "a.txt")
  expect_identical(readLines(path), "fish")
})

test_that("an archive is unpacked, unless it reaches outside its folder", {
  folder <- withr::local_tempdir()
  write_zip(list(`in/a.txt` = charToRaw("fish\n")), file.path(folder, "good.zip"))
  write_zip(list(`../a.txt` = charToRaw("fish\n")), file.path(folder, "bad.zip"))
  server <- local_server(folder)
  unpack <- function(name) {
    suppressMessages(get_file(origin = file.path(server, name), extract = TRUE))
  }
  expect_identical(readLines(file.path(unpack("good.zip"), "in", "a.txt")), "fish")
  expect_file_error(unpack("bad.zip"), "outside its folder")
})

test_that("only a folder that was unpacked from that very archive is reused or removed", {
  served <- withr::local_tempdir()
  cache <- withr::local_tempdir()
  for (name in c("a.zip", "a")) write_zip(list(name = charToRaw(name)), file.path(served, name))
  server <- local_server(served)
  fetch <- function(name, ...) {
    suppressMessages(get_file(file.path(cache, name), file.path(server, name), ...))
  }
  own <- file.path(cache, "a_extracted")
  dir.create(own)
  fetch("a")
  expect_true(dir.exists(own))
  expect_file_error(fetch("a", extract = TRUE), "out of the way")
  expect_identical(readChar(file.path(fetch("a.zip", extract = TRUE), "name"), 9), "a.zip")
  write_zip(list(new = raw(1)), file.path(served, "a.zip"))
  expect_identical(dir(fetch("a.zip", extract = TRUE, force_download = TRUE)), "new")
})

test_that("a download can be interrupted while its data flows, and leaves nothing", {
  skip_without_sigint()
  cache <- withr::local_tempdir()
  for (port in 21000:21100) {
    server <- tryCatch(serverSocket(port), error = function(error) NULL)
    if (!is.null(server)) break
  }
  withr::defer(close(server))
  withr::local_envvar(no_proxy = "127.0.0.1")
  child <- in_new_process(background = TRUE, port = port, cache = cache, function(port, cache) {
    fetch <- function() get_file("a", paste0("http://127.0.0.1:", port), cache_dir = cache)
    tryCatch(fetch(), interrupt = function(condition) "stopped")
  })
  withr::defer(child$kill())
  client <- withr::local_connection(socketAccept(server, blocking = TRUE, open = "r+b"))
  writeLines(c("HTTP/1.1 200 OK", "Content-Length: 99999999", ""), client, "\r\n")
  for (piece in 1:2000) {
    if (piece == 10) child$interrupt()
    # Writing fails once the other side has hung up.
    tryCatch(writeBin(raw(2^14), client), condition = function(condition) child$wait())
    if (!child$wait(5)$is_alive()) break
  }
  expect_identical(child$get_result(), "stopped")
  expect_length(dir(cache, all.files = TRUE, recursive = TRUE), 0)
})

test_that("a local file is copied as it is", {
  path <- file.path(withr::local_tempdir(), "a b.gz")
  saveRDS(1, path)
  origin <- paste0("file://", utils::URLencode(path))
  copy <- suppressMessages(get_file("a", origin, cache_dir = dirname(path)))
  expect_identical(read_bytes(copy), read_bytes(path))
})

test_that("keras 2's arguments work, and its scripts find the contents beside the archive", {
  served <- withr::local_tempdir()
  withr::with_dir(served, {
    dir.create("fish")
    writeLines("carp", "fish/a.txt")
    utils::tar("v1.tgz", "fish", "gzip")
  })
  origin <- file.path(local_server(served), "v1.tgz")
  hash <- unname(tools::md5sum(file.path(served, "v1.tgz")))
  fetch <- function(...) suppressMessages(get_file(...))
  expect_identical(readLines(file.path(fetch("fish", origin, untar = TRUE), "a.txt")), "carp")
  path <- fetch("v1.tgz", origin, hash, "other", extract = TRUE)
  expect_identical(basename(dirname(path)), "other")
  expect_identical(readLines(file.path(dirname(path), "fish", "a.txt")), "carp")
  expect_file_error(fetch("b", origin, md5_hash = strrep("0", 32)), "right hash")
  expect_input_error(fetch("b", origin, hash, unzip = TRUE), "unzip")
  clear_downloads()
  expect_identical(dir(dirname(path)), character())
})

test_that("a file of an archive does not stand in for a download of the same name", {
  served <- withr::local_tempdir()
  withr::with_dir(served, {
    writeLines("packed", "a.csv")
    utils::tar("all.tgz", "a.csv", "gzip")
    writeLines("loose", "a.csv")
  })
  cache <- withr::local_tempdir()
  fetch <- function(name, ...) {
    suppressMessages(get_file(name, paste0("file://", served, "/", name), cache_dir = cache, ...))
  }
  folder <- fetch("all.tgz", extract = TRUE)
  expect_identical(readLines(fetch("a.csv")), "loose")
  expect_identical(readLines(file.path(folder, "a.csv")), "packed")
})
