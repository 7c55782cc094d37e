# The linear models of a table: the formula's own, and the ridge that networks are compared with.

# A column for each number as it is, and for each level. A `ridge` holds numbers to the range of the
# training rows, and leaves out rare levels.
linear_design <- function(columns, predictors, rows, products, ridge) {
  blocks <- lapply(columns, function(column) {
    if (!is_used_column(column)) {
      return(matrix(0, rows, 0))
    }
    values <- column_parts(column, raw_column(predictors[[column$name]], column$name))
    kept <- which(lengths(column$parts) > 0)
    suffixes <- ifelse(names(values) %in% c("value", "level"), "", names(values))
    do.call(cbind, unname(Map(
      design_block, values[kept], column$parts[kept], paste0(column$name, suffixes[kept]), ridge
    )))
  })
  terms <- lapply(products, function(product) Reduce(interaction_block, blocks[product]))
  do.call(cbind, c(list(matrix(0, rows, 0)), terms))
}

design_block <- function(values, part, name, ridge) {
  if (is.factor(values)) {
    shown <- seq_len(design_width(part, ridge))
    level <- level_numbers(values, part)
    block <- outer(level, shown, `==`) + 0
    # A level that training lacked has the mean effect.
    if (!ridge) block[level == 0, ] <- rep(part$counts / sum(part$counts), each = sum(level == 0))
    return(`colnames<-`(block, paste0(name, part$levels[shown])))
  }
  absent <- is.na(values)
  held <- if (ridge) part$limits + c(-1, 1) * part$spread else c(-Inf, Inf)
  values <- pmin(pmax(replace(values, absent, part$centre), held[1]), held[2])
  values[is.infinite(values)] <- part$limits[1 + (values[is.infinite(values)] > 0)]
  block <- cbind(values, if (part$has_missing) absent)
  `colnames<-`(block, c(name, if (part$has_missing) sprintf("is.na(%s)", name)))
}

design_width <- function(part, ridge) {
  if (is.null(part$levels)) 1 + part$has_missing else min(length(part$levels), if (ridge) 50)
}

interaction_block <- function(a, b) {
  i <- rep(seq_len(ncol(a)), ncol(b))
  j <- rep(seq_len(ncol(b)), each = ncol(a))
  `colnames<-`(
    a[, i, drop = FALSE] * b[, j, drop = FALSE],
    paste(colnames(a)[i], colnames(b)[j], sep = ":", recycle0 = TRUE)
  )
}

linear_eta <- function(coefficients, design) {
  unname(design %*% coefficients[-1, , drop = FALSE]) + rep(coefficients[1, ], each = nrow(design))
}

# A bag of one linear model, whose folds serve only for the out-of-fold predictions.
linear_bag <- function(response, design, folds, penalty, ridge) {
  oof <- matrix(0, nrow(design), response_width(response))
  fits <- lapply(seq_len(max(folds)), function(fold) {
    fit_linear(response_rows(response, folds != fold), design[folds != fold, , drop = FALSE], penalty)
  })
  for (fold in seq_along(fits)) {
    oof[folds == fold, ] <- linear_eta(fits[[fold]], design[folds == fold, , drop = FALSE])
  }
  coefficients <- if (ridge) Reduce(`+`, fits) / length(fits) else
    fit_linear(response, design, penalty)
  rownames(coefficients) <- c("(Intercept)", colnames(design))
  new_bag("linear", oof, coefficients = coefficients, is_ridge = ridge)
}
