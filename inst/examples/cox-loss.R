# Cox's partial likelihood as a loss. With one linear unit it gives the coefficients of coxph(). The
# data are from the Veterans' Administration lung cancer trial, as the survival package ships them.
library(minnow)

# The targets are a time, and 1 for a death or 0 for censoring. Ties follow Efron, as in coxph().
cox_loss <- function(y_true, y_pred) {
  time <- y_true[, 1]
  died <- y_true[, 2]
  log_risk <- y_pred[, 1] - max(y_pred)
  # Row i of each matrix compares patient i with all the others.
  own_time <- op_expand_dims(time, 2)
  at_risk <- time >= own_time
  tied <- (time == own_time) * died
  share <- op_sum(op_tril(tied, -1), axis = 2) / op_maximum(op_sum(tied, axis = 2), 1)
  total_risk <- op_sum((at_risk - op_expand_dims(share, 2) * tied) * exp(log_risk), axis = 2)
  died * (log(total_risk) - log_risk)
}

veteran <- survival::veteran
x <- scale(model.matrix(~ trt + celltype + karno + age, veteran)[, -1])
y <- cbind(veteran$time, veteran$status)

set.seed(1)
model <- keras_model_sequential(ncol(x)) |>
  layer_dense(1, use_bias = FALSE) |>
  compile(optimizer_sgd(0.5), cox_loss)
# The loss compares the patients of a batch, so the batch is all of them.
fit(model, x, y, batch_size = nrow(x), epochs = 200, verbose = 0)

reference <- survival::coxph(survival::Surv(time, status) ~ x, veteran)
coefficients <- cbind(minnow = c(get_weights(model)[[1]]), coxph = coef(reference))
print(coefficients)
difference <- max(abs(coefficients[, 1] - coefficients[, 2]))
cat(sprintf("The coefficients differ from those of coxph() by at most %.1g.\n", difference))
stopifnot(difference < 1e-4)
