#' Let a GPU multiply in TF32
#'
#' From compute capability 8.0, cuBLAS can run float32 matmuls on tensor cores, in TF32. That rounds
#' each factor to about three decimal digits, and keeps the sums in float32. It is off unless you
#' call `set_tf32()`, or set the environment variable `MINNOW_TF32` to `true`.
#'
#' It reaches only the matmuls that cuBLAS does: those of predictions and of models that are too
#' large to be batched, and convolutions of one pixel or with more than 128 filters. Results still
#' repeat, but agree less closely with the CPU's. Older GPUs, the CPU and [verify_device()] ignore
#' it.
#'
#' @param enable `TRUE` or `FALSE`.
#' @return Whether an earlier call had turned it on, invisibly.
#' @seealso [session_config()]
#' @examples
#' former <- set_tf32()
#' get_session()$tf32
#' set_tf32(former)
#' @export
set_tf32 <- function(enable = TRUE) invisible(isTRUE(change_setting("tf32", check_flag(enable))))
