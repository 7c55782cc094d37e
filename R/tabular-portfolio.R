# The settings that minnow() trains.

new_setting <- function(name = "net", hidden = c(128, 128), activation = "silu", bins = 16, size = 3,
                        rate = 0.05, decay = 0.02, dropout = 0.1, input_dropout = 0, epochs = 40,
                        batch_size = 128, patience = 15, gain = 1, bias = 0.3, skip = 0,
                        beta_2 = 0.95, shape = list(at = c(0, 0.1, 1), values = c(0.1, 1, 0)),
                        l1 = 0, scale_rate = 2, scale_decay = 1, flag_gain = 1, code_size = 8,
                        code_init = 0.1, code_rate = 0.3, wave = 0, wave_rate = 0.5, bin_init = 0.1,
                        bin_rate = 0.3, bin_decay = 1) {
  as.list(environment())
}

tabular_portfolio <- function(task, effort, hidden, penalty) {
  rows <- length(task$folds)
  batch_size <- min(max(2^round(log2(sqrt(rows) * 2)), 16), 1024)
  epochs <- ceiling(min(max(60 * (3000 / rows)^0.4, 3), 100))
  setting <- function(...) new_setting(..., batch_size = batch_size, epochs = epochs)
  settings <- list(setting("bins"), setting("plain", bins = 0))
  lapply(settings[seq_len(if (effort == "quick") 1 else 2)], function(setting) {
    utils::modifyList(setting, compact(list(hidden = hidden, decay = penalty)))
  })
}
