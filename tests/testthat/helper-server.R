# Serves the files of `folder` on the loopback interface, and gives the address.
local_server <- function(folder, frame = parent.frame()) {
  port <- httpuv::randomPort(host = "127.0.0.1")
  server <- httpuv::startServer("127.0.0.1", port, list(staticPaths = list(`/` = folder)))
  withr::defer(server$stop(), frame)
  withr::local_envvar(
    R_USER_CACHE_DIR = withr::local_tempdir(.local_envir = frame), no_proxy = "127.0.0.1",
    .local_envir = frame
  )
  paste0("http://127.0.0.1:", port)
}

# Puts another value in the namespace until the test ends.
local_binding <- function(name, value, frame = parent.frame()) {
  former <- get(name, asNamespace("minnow"))
  utils::assignInNamespace(name, value, "minnow")
  withr::defer(utils::assignInNamespace(name, former, "minnow"), frame)
}
