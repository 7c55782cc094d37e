#' Fit a table in one call
#'
#' `minnow()` takes a data frame as it is, and needs no tuning. It trains a few kinds of small
#' network on each of several folds, with early stopping. Then it weighs them, and a linear model,
#' by their out-of-fold predictions. Those also give the error that `print()` shows, and the
#' intervals of `predict()`. `vignette("tables")` is the tour.
#'
#' @section Columns:
#' | Column | Is read as |
#' |---|---|
#' | numbers, logicals and durations | scaled by median and quartiles, with outliers drawn in |
#' | factors and text | dummies if there are few levels, and otherwise an embedding |
#' | sentences | their commonest words |
#' | dates and times | a trend, and the place in the year, the week and the day |
#' | text that holds numbers or ISO dates | those. Make codes such as postcodes a factor |
#' | constants and identifiers | nothing: they are left out, and named |
#'
#' A predictor can be missing in any row, and new data can have levels that training lacked. But
#' text such as "A12" in a column that held only numbers is an error. Rows whose response, weight or
#' offset is missing are left out, with a warning.
#'
#' Times are placed in the day by the time zone of the training data. If that was text without a
#' zone, new times count as their own clock shows them.
#'
#' The formula can have `.`, `-`, `offset()` and functions of columns, on either side. The networks
#' find curves and interactions without being told. As in `lm()`, the dot includes the columns that
#' an offset uses.
#'
#' @section The networks:
#' | Member | Is made for | Differs by |
#' |---|---|---|
#' | `binned` | thresholds | a learned piecewise-linear embedding of each number |
#' | `smooth` | smooth functions of many numbers | no bins, and three GELU layers |
#' | `fine` | sharp curves | 48 bins, and a low rate |
#' | `sparse` | many useless columns | a lasso on each feature's scale |
#' | `masked` | redundant columns | noise and dropout on the features |
#' | `linear` | few rows | a ridge, from a sample of the rows if the table is large |
#'
#' `effort = "quick"` trains the first two for half as long. `"normal"` trains all five on 5 folds,
#' or the first three beyond 50,000 rows. `"thorough"` takes 8 folds, and adds a wider and longer
#' version of each. Where columns are many for the rows, each fold reads only those that follow the
#' response most closely in its own training rows. Below 1,000 rows, the folds of a member choose
#' one length of training together. `vignette("performance")` compares the result with boosted
#' trees.
#'
#' @section The linear model:
#' With `hidden = integer()` and `penalty = 0`, the result is the formula's linear model, solved in
#' double precision on all rows. It agrees with `glm()`, `MASS::polr()` or `survival::coxph()`, case
#' weights included, and has `coef()`. Unlike them it keeps rows with a missing predictor, which
#' gets a term of its own, and it always has an intercept.
#'
#' @section Storing and repeating:
#' `set.seed()` repeats a fit, unless it has a `time_limit`. Training follows the settings for
#' devices, threads and memory, and runs on the workers of a `future::plan()`. After an interrupt,
#' the fit has the settings that had finished, if any had.
#'
#' [saveRDS()] and [save_model()] store a fit whole. It has no copy of the predictors and no
#' environment. It does have each row's response, weight, offset and out-of-fold prediction, and the
#' levels of the categories.
#'
#' @section tidymodels:
#' It is the engine behind `parsnip::auto_ml() |> set_engine("minnow")`, which takes the other
#' arguments, such as `effort`. Case weights and `type = "pred_int"` work.
#'
#' @param formula A formula, such as `y ~ .`. The first two arguments can also be `x` and `y`, or
#'   `data` and then the formula, as in a pipe.
#' @param data A data frame, a tibble or a data.table.
#' @param family What the response is: see [minnow-families]. `"auto"` follows its class.
#' @param ... Must be empty.
#' @param x,y In place of a formula: a data frame or a matrix of predictors, and the response.
#' @param weights The weight of each row. As in `lm()`, it is looked for in `data` first.
#' @param offset An expression of the columns, as within `offset()` in the formula.
#' @param effort `"quick"`, `"normal"` or `"thorough"`: how many networks to train.
#' @param time_limit Seconds, or a `difftime`, after which training stops. The fit then has the
#'   settings that finished on every fold, and always the linear model. A limit that is tight for
#'   the table also shortens each network's training.
#' @param hidden The width of each hidden layer, if minnow is not to choose. `integer()` gives the
#'   linear model.
#' @param penalty The weight decay, if minnow is not to choose. For the linear model it is a ridge
#'   penalty on standardised columns, and 0 by default.
#' @param folds The number of folds, or the fold of each row. Give the same fold to rows that belong
#'   together, such as the visits of one patient.
#' @param device Where to train, as in [use_device()].
#' @param verbose 0 is silent and 2 writes a few lines. 1 and `"auto"` add a progress bar on a
#'   console.
#' @return A fit, for [predict()][predict.minnow_fit()], [print() and other
#'   methods][print.minnow_fit()], [feature_importance()] and [partial_dependence()].
#' @examples
#' set.seed(1)
#' fit <- minnow(Temp ~ ., airquality, effort = "quick")
#' fit
#' predict(fit, airquality[4:6, ], interval = "prediction")
#' @name minnow
NULL
