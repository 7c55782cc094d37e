# Runs minnow and each peer in turn, BENCH_ROUNDS times over, and prints the best run of each.
source("tools/benchmarks/workloads.R")

chosen <- commandArgs(trailingOnly = TRUE)
# These two have no peer, and many.R runs them.
known <- c(names(workloads), "search", "scale")
if (length(chosen) == 0) chosen <- known
if (!all(chosen %in% known)) stop("The workloads are ", toString(known), ".")

rounds <- as.integer(Sys.getenv("BENCH_ROUNDS", "3"))
all_peers <- "jax-scan torch keras-jax keras-tensorflow"
peer_names <- strsplit(Sys.getenv("BENCH_PEERS", all_peers), " ")[[1]]

export_for_peers <- function(workload) {
  folder <- tempfile()
  dir.create(folder)
  data <- workload$data()
  if (is.null(data$folder)) {
    writeBin(as.double(aperm(data$x)), file.path(folder, "x"), size = 4)
    writeBin(data$y, file.path(folder, "y"))
  }
  settings <- c(workload[names(workload) != "data"], folder = data$folder)
  jsonlite::write_json(settings, file.path(folder, "settings.json"), auto_unbox = TRUE)
  folder
}

commands_for <- function(name) {
  in_r <- function(package) c("Rscript", "tools/benchmarks/train.R", package, name)
  folder <- export_for_peers(workloads[[name]])
  in_python <- function(peer) {
    c(Sys.getenv("PEER_PYTHON"), "tools/benchmarks/peers.py", peer, folder)
  }
  peers <- if (name == "fleet") {
    list(`jax-vmap-scan` = in_python("jax-scan"))
  } else if (name == "folder") {
    sapply(c("keras-tensorflow", "generator-tensorflow"), in_python, simplify = FALSE)
  } else if (name != "start") {
    able <- peer_names != "jax-scan" | workloads[[name]]$network == "dense"
    sapply(peer_names[able], in_python, simplify = FALSE)
  } else if (nzchar(system.file(package = "keras3"))) {
    list(keras3 = in_r("keras3"))
  } else {
    # keras3 starts this same Python from within R, so it can only take longer.
    list(`keras-tensorflow (for keras3)` = in_python("keras-tensorflow"))
  }
  c(list(minnow = in_r("minnow")), peers)
}

run <- function(command) {
  errors <- tempfile()
  time <- system.time(lines <- system2(command[1], command[-1], stdout = TRUE, stderr = errors))
  if (!is.null(attr(lines, "status"))) stop(paste(readLines(errors), collapse = "\n"))
  figures <- jsonlite::parse_json(lines[length(lines)])
  data.frame(figures[names(figures) != "device"], process_s = time[["elapsed"]])
}

report <- function(name) {
  commands <- commands_for(name)
  runs <- do.call(rbind, lapply(seq_len(rounds), function(round) {
    data.frame(trainer = names(commands), do.call(rbind, lapply(commands, run)))
  }))
  whole_process <- name == "start"
  runs$cost <- if (whole_process) runs$process_s else 1 / runs$samples_per_s
  runs <- runs[order(runs$trainer != "minnow", runs$cost), ]
  best <- runs[!duplicated(runs$trainer), ]
  best$minnow_is <- sprintf("%.1fx", best$cost / best$cost[1])
  shown <- if (whole_process) c("process_s", "peak_mib") else c("samples_per_s", "accuracy")
  cat("\n", name, "\n", sep = "")
  print(best[c("trainer", shown, "minnow_is")], row.names = FALSE)
}

processor <- grep("model name", readLines("/proc/cpuinfo"), value = TRUE)[1]
cat(sub(".*: ", "", processor), "with", minnow::get_threads(), "threads\n")
for (name in chosen) {
  if (name %in% names(workloads)) {
    report(name)
  } else if (system2("Rscript", c("tools/benchmarks/many.R", name)) != 0) {
    stop("The benchmark ", name, " failed.")
  }
}
