as_constraint <- function(x, arg) x
formula_of <- function(config) NULL
check_reduction <- function(loss) loss
