# The families whose response is a class. See new_family_record(). `y` counts the family's `levels`
# from 0, and for the binomial it can also be a proportion.

class_families <- c("binomial", "multinomial", "ordinal")

# `levels` are the classes that occur. Predictions also have the others, among `all_levels`.
with_classes <- function(family, y, name) {
  if (family$name == "binomial" && !is_labels(y)) {
    levels <- if (NCOL(y) == 2) c("failure", "success") else c("0", "1")
    family$count_names <- distinct_names(y)
    return(c(family, list(levels = levels, all_levels = levels, is_proportion = TRUE)))
  }
  if (NCOL(y) > 1) abort_argument(name, "one column of classes", y)
  all_levels <- if (is.logical(y)) {
    c("FALSE", "TRUE")
  } else if (is.character(y)) {
    unique(y)[order(as_utf8(unique(y)), method = "radix")]
  } else {
    levels(as.factor(y))
  }
  used <- factor(as.character(y), intersect(all_levels, as.character(unique(y))))
  check_response_classes(used, family, name)
  if (family$name == "ordinal" && is.character(y)) {
    abort_input(
      sprintf("%s is text, which has no order.", code(name)),
      "Use `ordered(y, levels = )`, with the classes from lowest to highest."
    )
  }
  if (family$name == "ordinal") warn_of_text_order(levels(used), name)
  c(family, list(
    levels = levels(used), all_levels = all_levels,
    is_ordered = is.ordered(y) || family$name == "ordinal"
  ))
}

# factor() sorts text such as "1", "10" and "2" by its letters.
warn_of_text_order <- function(levels, name) {
  numbers <- if (all(is_number_text(levels))) as.double(levels)
  if (is.unsorted(numbers) && is.unsorted(rev(numbers))) {
    warn_minnow(
      sprintf("The classes of %s are in the order %s.", code(name), listing(quoted(levels))),
      "For the order of the numbers, use `ordered(as.numeric(as.character(y)))`."
    )
  }
}

check_response_classes <- function(y, family, name) {
  count <- nlevels(y)
  problem <- sprintf("%s has %s", code(name), counted(count, "class", "es"))
  if (count == 1) abort_input(paste0(problem, ", so there is nothing to learn."))
  is_varied <- count >= 10 && count > length(y) / 2
  cause <- if (is_varied || any(matches(decimal_comma, levels(y)))) why_class(y)
  if (is_varied || !is.null(cause)) {
    if (length(cause) == 0) cause <- why_not_category(y)
    abort_input(sprintf("%s in %s.", problem, counted(length(y), "row")), cause)
  }
  if (family$name == "binomial" && count > 2) {
    abort_input(
      sprintf("%s (%s), but the binomial family needs 2.", problem, listing(quoted(levels(y)))),
      "Use `family = \"multinomial\"`."
    )
  }
  warn_of_levels(as_utf8(levels(y)), code(name))
  warn_of_marked_numbers(levels(y), name, "each number is taken for a class")
  if (any(is_blank(levels(y)))) {
    warn_minnow(
      sprintf("%s has blank labels, which count as a class.", code(name)),
      "If they are missing, make them `NA`."
    )
  }
}

encode_classes <- function(y, family, at) {
  if (NCOL(y) > 1) abort_argument(at$name, "one column of classes", y)
  codes <- level_codes(as.factor(y), as_utf8(family$levels))
  refuse_rows(
    is.na(codes), as.character(y), at,
    sprintf("be a class that was trained on (%s)", listing(quoted(family$levels)))
  )
  codes - 1
}

encode_binomial <- function(y, family, at) {
  if (!isTRUE(family$is_proportion)) {
    return(encode_classes(y, family, at))
  }
  y <- numeric_response(in_known_order(y, family$count_names, at$name), family, at, columns = 2)
  if (ncol(y) == 1) {
    refuse_rows(
      y < 0 | y > 1, y, at, "be from 0 to 1 for the binomial family",
      remedy = "Use `factor()` for two classes, or `cbind(successes, failures)` for counts."
    )
    return(y)
  }
  refuse_rows(y < 0, y, at, "have counts of 0 or more")
  trials <- rowSums(y)
  structure(ifelse(trials > 0, y[, 1] / trials, 0), trials = trials)
}

# The share of each class. One that a fold lacks gets half a row.
class_shares <- function(family, y, w) {
  totals <- if (family$name == "binomial") {
    c(sum(w * (1 - y)), sum(w * y))
  } else {
    as.vector(tapply(w, factor(as.integer(y), seq_along(family$levels) - 1L), sum, default = 0))
  }
  totals[totals == 0] <- 0.5
  totals / sum(totals)
}

# Where each row's own class is, in a matrix with a column for each class.
own_class <- function(y) cbind(seq_len(nrow(y)), c(y) + 1)

likeliest <- function(probabilities) max.col(probabilities, "first")

class_measures <- function(family, y, w, link) {
  record <- family_record(family)
  chosen <- likeliest(record$mean(family, link)) - 1
  wrong <- if (family$name == "binomial") abs(y - chosen) else y != chosen
  c(log_loss = record$error(family, y, w, link), accuracy = 1 - mean(w * wrong))
}

log_sigmoid <- function(x) stats::plogis(x, log.p = TRUE)

# stats::plogis() drops the shape of a matrix with no rows.
sigmoid_matrix <- function(x) matrix(stats::plogis(x), nrow(x), ncol(x))

safe_log <- function(p) log(pmax(p, 1e-300))

binomial_record <- function() {
  new_family_record(
    "logit",
    encode = encode_binomial,
    base = function(family, y, w, offset) {
      share <- class_shares(family, y, w)[2]
      centre_by_offset(stats::qlogis(share), offset, function(centre) {
        mean(w * stats::plogis(centre + offset)) - share
      })
    },
    # Its centre is 0, so that a built-in loss serves.
    settle = function(family, y, w, offset) c(family, list(centre = 0, scale = 1)),
    targets = function(family, y, w, offset) cbind(y, offset, deparse.level = 0),
    loss = function(family, has_offset) {
      if (has_offset || isTRUE(family$is_proportion)) {
        logistic_loss(has_offset)
      } else {
        loss_binary_crossentropy(from_logits = TRUE)
      }
    },
    error = function(family, y, w, link) {
      -mean(w * (y * log_sigmoid(link) + (1 - y) * log_sigmoid(-link)))
    },
    slopes = function(family, y, w, link) w * (stats::plogis(link) - y) / nrow(y),
    measures = class_measures,
    mean = function(family, link) sigmoid_matrix(cbind(-link, link)),
    strata = round
  )
}

# `excess` rises with the centre, and is 0 at the best one. Without an offset, that is `plain`.
centre_by_offset <- function(plain, offset, excess) {
  if (is.null(offset)) {
    return(plain)
  }
  stats::uniroot(excess, plain - mean(offset) + c(-1, 1), extendInt = "upX", tol = 1e-10)$root
}

logistic_loss <- function(has_offset) {
  function(y_true, y_pred) {
    link <- if (has_offset) y_pred[, 1] + y_true[, 2] else y_pred[, 1]
    op_softplus(link) - y_true[, 1] * link
  }
}

multinomial_record <- function() {
  new_family_record(
    "softmax",
    encode = encode_classes,
    base = function(family, y, w, offset) centred_rows(t(log(class_shares(family, y, w))))[1, ],
    settle = function(family, y, w, offset) {
      count <- length(family$levels)
      c(family, list(centre = rep(0, count), scale = rep(1, count)))
    },
    targets = function(family, y, w, offset) y,
    loss = function(family, has_offset) loss_sparse_categorical_crossentropy(from_logits = TRUE),
    error = function(family, y, w, link) -mean(w * log_softmax_rows(link)[own_class(y)]),
    slopes = function(family, y, w, link) {
      slopes <- exp(log_softmax_rows(link))
      slopes[own_class(y)] <- slopes[own_class(y)] - 1
      w * slopes / nrow(y)
    },
    measures = class_measures,
    mean = function(family, link) exp(log_softmax_rows(link)),
    strata = identity, takes_offset = FALSE
  )
}

centred_rows <- function(x) x - rowMeans(x)

log_softmax_rows <- function(link) {
  link <- link - link[cbind(seq_len(nrow(link)), likeliest(link))]
  link - log(rowSums(exp(link)))
}

# The first column of the link is a position, and the others are the logarithms of the gaps between
# the thresholds. So any link gives probabilities, and constant gaps are proportional odds.
ordinal_record <- function() {
  new_family_record(
    "cumulative logit",
    encode = encode_classes,
    base = function(family, y, w, offset) {
      link <- ordinal_link(family, t(class_shares(family, y, w)))[1, ]
      link[1] <- centre_by_offset(link[1], offset, function(centre) {
        links <- cbind(centre + offset, matrix(by_column(link[-1], nrow(y)), nrow(y)))
        sum(ordinal_slopes(family, y, w, links)[, 1])
      })
      link
    },
    targets = function(family, y, w, offset) cbind(y, offset %||% 0, deparse.level = 0),
    loss = function(family, has_offset) ordinal_loss(family$centre),
    error = function(family, y, w, link) -mean(w * ordinal_log_probabilities(link)[own_class(y)]),
    slopes = ordinal_slopes,
    measures = class_measures,
    mean = function(family, link) exp(ordinal_log_probabilities(link)),
    strata = identity, shifted = 1
  )
}

# Turns gaps into `count` thresholds whose mean is 0.
threshold_steps <- function(count) centred_rows(outer(seq_len(count - 1), seq_len(count), `<`))

ordinal_gaps <- function(link) exp(finite_link(link[, -1, drop = FALSE]))

# The log odds of each class or a lower one.
cumulative_logits <- function(link) ordinal_gaps(link) %*% threshold_steps(ncol(link)) - link[, 1]

# A difference of two sigmoids, as a product that does not cancel.
ordinal_log_probabilities <- function(link) {
  logits <- cumulative_logits(link)
  inner <- seq_len(ncol(link))[-1]
  logs <- matrix(0, nrow(link), ncol(link) + 1)
  logs[, -ncol(logs)] <- log_sigmoid(logits)
  logs[, -1] <- logs[, -1] + log_sigmoid(-logits)
  logs[, inner] <- logs[, inner] + log(-expm1(-ordinal_gaps(link)))
  logs
}

# A row's loss needs only the thresholds below and above its own class.
ordinal_slopes <- function(family, y, w, link) {
  gaps <- ordinal_gaps(link)
  steps <- t(threshold_steps(ncol(link)))
  class <- c(y)
  to_lower <- steps[pmax(class, 1), , drop = FALSE]
  to_upper <- steps[pmin(class + 1, ncol(link)), , drop = FALSE]
  lower <- ifelse(class == 0, -Inf, rowSums(gaps * to_lower) - link[, 1])
  upper <- ifelse(class == ncol(link), Inf, rowSums(gaps * to_upper) - link[, 1])
  inner <- which(class > 0 & class < ncol(link))
  own <- cbind(inner, class[inner])
  by_lower <- stats::plogis(lower)
  by_upper <- -stats::plogis(-upper)
  by_gap <- by_lower * to_lower + by_upper * to_upper
  by_gap[own] <- by_gap[own] - 1 / expm1(gaps[own])
  total <- sum(w * (log_sigmoid(upper) + log_sigmoid(-lower))) +
    sum(w[inner] * log(-expm1(-gaps[own])))
  structure(w / nrow(y) * cbind(-by_lower - by_upper, by_gap * gaps), error = -total / nrow(y))
}

ordinal_link <- function(family, mean) {
  count <- ncol(mean) - 1
  is_below <- outer(seq_len(count + 1), seq_len(count), `<=`)
  logits <- safe_log(mean %*% is_below) - safe_log(mean %*% !is_below)
  cbind(-rowMeans(logits), safe_log(logits[, -1, drop = FALSE] - logits[, -count, drop = FALSE]))
}

ordinal_loss <- function(centre) {
  count <- length(centre)
  if (count == 1) {
    return(function(y_true, y_pred) logistic_loss(TRUE)(y_true, y_pred + centre))
  }
  steps <- threshold_steps(count)
  function(y_true, y_pred) {
    class <- op_expand_dims(y_true[, 1], 2)
    link <- y_pred + centre
    gaps <- exp(op_clip(link[, 2:count, drop = FALSE], -30, 30))
    logits <- op_matmul(gaps, steps) - op_expand_dims(link[, 1] + y_true[, 2], 2)
    ends <- (class == seq_len(count) - 1) * op_softplus(-logits) +
      (class == seq_len(count)) * op_softplus(logits)
    op_sum(ends, axis = 2) - op_sum((class == seq_len(count - 1)) * log(-expm1(-gaps)), axis = 2)
  }
}
