#' Set the number of threads
#'
#' Large operations are split over threads. Results are the same, bit for bit, however many there
#' are. Threads keep working in a forked process, as with `parallel::mclapply()`.
#'
#' The number comes from the first of these that is set: `set_threads()`, the environment variable
#' `MINNOW_THREADS`, or the cores that the affinity mask, the cgroup's quota, Slurm and
#' `R CMD check` allow.
#'
#' @section Instruction sets:
#' minnow uses the widest vector instructions that the processor has. To force others, set the
#' environment variable `MINNOW_SIMD` to `avx512`, `avx2` or `baseline`. Results on different
#' instruction sets agree to rounding.
#'
#' @param n A whole number, or `NULL` for the default.
#' @return `get_threads()` returns the number. `set_threads()` returns the former setting,
#'   invisibly.
#' @examples
#' former <- set_threads(1)
#' get_threads()
#' set_threads(former)
#' @export
set_threads <- function(n) invisible(change_setting("threads", check_setting("threads", n, "n")))

#' @rdname set_threads
#' @export
get_threads <- function() {
  as.integer(max((setting("threads") %||% allowed_cores()) %/% the$host_workers, 1))
}

allowed_cores <- function() {
  slurm <- strtoi(Sys.getenv("SLURM_CPUS_PER_TASK"), 10)
  checking <- !tolower(Sys.getenv("_R_CHECK_LIMIT_CORES_")) %in% c("", "false")
  min(engine_usable_cores(), if (isTRUE(slurm >= 1)) slurm, if (checking) 2)
}

#' Seed R's random number generator
#'
#' The same as [set.seed()], under keras3's name. Call it before you make a model.
#'
#' @param seed A whole number.
#' @return `NULL`, invisibly.
#' @examples
#' set_random_seed(1)
#' @export
set_random_seed <- function(seed) set.seed(check_whole(seed, min = -Inf))
