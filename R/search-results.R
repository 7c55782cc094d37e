# The tables of a search's result.

record_columns <- function(records, names = NULL) {
  names <- union(c("loss", names), unlist(lapply(records, function(record) names(record$scores))))
  metrics <- lapply(stats::setNames(nm = names), function(name) {
    vapply(records, function(record) unname(c(record$scores, NA_real_)[name]), 0)
  })
  c(metrics, list(
    epochs_run = vapply(records, function(record) record$epochs_run %||% NA_integer_, 0L),
    error = vapply(records, function(record) record$error$message %||% NA_character_, "")
  ))
}

# Each trial would be read as a failure.
refuse_metric_named_error <- function(model) {
  if ("error" %in% log_names(model$compiled, FALSE)) {
    abort_input("A search has a column `error` of its own.", "Give the metric another name.")
  }
}

search_result <- function(search, records) {
  grid <- search$grid
  metric <- search$metric
  direction <- search$direction
  folds <- length(search$task$folds)
  candidate <- rep(seq_len(nrow(grid)), each = folds)
  columns <- record_columns(records, metric)
  settings <- as.list(grid)
  own <- c("candidate", "fold", "folds", "std_error", if (!is.null(search$halving)) "dropped_at")
  taken <- names(grid) %in% c(own, names(columns))
  names(settings)[taken] <- paste0("param_", names(grid)[taken])
  results <- list2DF(c(
    list(candidate = candidate), lapply(settings, `[`, candidate),
    list(fold = rep(seq_len(folds), nrow(grid))), columns
  ))
  summary <- summarize_candidates(settings, columns, folds, metric, direction)
  if (!is.null(search$halving)) summary <- with_drops(summary, search, records)
  result <- list(
    results = results, summary = summary,
    best_params = if (summary$folds[1] > 0) search$task$candidates[[summary$candidate[1]]],
    best_model = NULL,
    importance = importance_of(summary, names(settings), metric, direction, search$space$settings),
    metric = metric, direction = direction, device = toString(search$task$device)
  )
  result$space <- search$space$settings
  result$rungs <- search$rungs
  if (!is.null(search$task$clock)) {
    is_untried <- colSums(matrix(columns$error %in% out_of_time_message, folds)) == folds
    result$untried <- list2DF(c(
      list(candidate = which(is_untried)), lapply(settings, `[`, is_untried)
    ))
  }
  for (part in search$task$keep) result[[part]] <- lapply(records, `[[`, part)
  structure(result, class = "minnow_search")
}

# Metrics compare only within a rung, so those that got further come first.
with_drops <- function(summary, search, records) {
  folds <- length(search$task$folds)
  latest <- search$rungs[!duplicated(search$rungs$candidate, fromLast = TRUE), ]
  reached <- c(latest$epochs, 0L)[match(summary$candidate, latest$candidate, nrow(latest) + 1)]
  has_ended <- colSums(matrix(!are_paused(records), folds))[summary$candidate] == folds
  is_whole <- summary$folds == folds
  is_furthest <- reached == max(reached)
  is_final <- is_furthest & all(has_ended[is_furthest])
  # One that ended early can turn out better than all that were kept in its place.
  is_final <- is_final | (has_ended & seq_along(reached) <= which.max(reached * is_whole))
  summary$dropped_at <- replace(reached, summary$folds == 0 | is_final, NA)
  list2DF(lapply(summary, `[`, order(summary$folds == 0, !is_whole, -reach_of(summary))))
}

reach_of <- function(summary) replace(summary$dropped_at, is.na(summary$dropped_at), Inf)

warn_of_unlike_losses <- function(records, metric) {
  definitions <- unique(compact(lapply(records, `[[`, "loss_definition")))
  if (metric == "loss" && length(definitions) > 1) {
    warn_minnow(
      "The candidates are ranked by losses that are defined differently, and so don't compare.",
      "Compile them all with one metric, and name it as `metric`."
    )
  } else if (metric == "loss" && any(unlist(lapply(records, `[[`, "adds_loss")))) {
    warn_minnow(
      "The candidates are ranked by a loss that includes the terms of `add_loss()`.",
      "If those are penalties, compile with a metric, and name it as `metric`."
    )
  }
}

warn_of_unlike_masks <- function(records) {
  if (length(unique(compact(lapply(records, `[[`, "skips_steps")))) > 1) {
    warn_minnow(
      "Only some candidates leave the padding out of their metrics, so they don't compare.",
      "Give them all a mask, or none."
    )
  }
}

summarize_candidates <- function(settings, columns, folds, metric, direction) {
  ended <- matrix(is.na(columns$error), folds)
  by_fold <- function(values) matrix(values, folds)
  counts <- as.integer(colSums(ended))
  means <- lapply(columns[names(columns) != "error"], function(values) {
    ifelse(counts > 0, colSums(replace(by_fold(values), !ended, 0)) / counts, NA_real_)
  })
  spread <- apply(by_fold(columns[[metric]]), 2, stats::sd, na.rm = TRUE)
  summary <- list2DF(c(
    list(candidate = seq_along(counts)), settings, means,
    list(std_error = spread / sqrt(counts), folds = counts)
  ))
  cost <- if (direction == "maximize") -means[[metric]] else means[[metric]]
  summary <- summary[order(is.na(cost), counts < folds, cost), , drop = FALSE]
  row.names(summary) <- NULL
  summary
}

# A setting's values as groups. Numbers that a random search has drawn go into quarters, since
# many small groups would explain much of the ranking by chance.
setting_groups <- function(values, drawn_from = NULL) {
  most <- if (inherits(drawn_from, "minnow_range")) 6 else max(6, length(values) / 3)
  if (is.numeric(values) && length(unique(values)) > most && !anyNA(values)) {
    return(droplevels(cut(values, unique(stats::quantile(values)), include.lowest = TRUE)))
  }
  labels <- setting_labels(values)
  factor(labels, unique(if (is.numeric(values)) labels[order(values)] else labels))
}

# Ranks keep one wild loss from deciding the answer.
importance_of <- function(summary, settings, metric, direction, space) {
  ranked <- summary[!is.na(summary[[metric]]), , drop = FALSE]
  groups <- lapply(stats::setNames(nm = settings), function(name) {
    setting_groups(ranked[[name]], space[[name]])
  })
  groups <- Filter(function(group) nlevels(group) > 1, groups)
  ranks <- rank(cost_of(ranked[[metric]], direction))
  if ("dropped_at" %in% setdiff(names(ranked), settings)) {
    ranks <- rank(ranks + nrow(ranked) * rank(-reach_of(ranked)))
  }
  explained <- vapply(groups, function(group) stats::var(stats::ave(ranks, group)), 0)
  share <- ifelse(explained == 0, 0, explained / stats::var(ranks))
  best <- vapply(groups, function(group) names(which.min(tapply(ranks, group, mean))), "")
  order <- order(-share)
  list2DF(list(
    setting = as.character(names(groups))[order], share = as.double(share[order]),
    best = unname(best[order])
  ))
}
