# Public tables from Debian's R packages. `left_out` are columns that give the response away, or
# that are not fit to be predictors.
public <- function(package, data, response, left_out = NULL, as = identity, most = 10000) {
  as.list(environment())
}

main_tables <- list(
  ames = public("modeldata", "ames", "Sale_Price", as = log),
  attrition = public("modeldata", "attrition", "Attrition"),
  boston = public("mlbench", "BostonHousing", "medv", "b"),
  cells = public("modeldata", "cells", "class", "case"),
  churn = public("modeldata", "mlc_churn", "churn"),
  concrete = public("modeldata", "concrete", "compressive_strength"),
  credit = public("modeldata", "credit_data", "Status"),
  diamonds = public("ggplot2", "diamonds", "price", as = log),
  letters = public("mlbench", "LetterRecognition", "lettr"),
  satellite = public("mlbench", "Satellite", "classes"),
  spam = public("kernlab", "spam", "type"),
  vehicle = public("mlbench", "Vehicle", "Class")
)

more_tables <- list(
  alzheimers = public("modeldata", "ad_data", "Class"),
  biomass = public("modeldata", "biomass", "HHV", c("sample", "dataset")),
  cars = public("modeldata", "car_prices", "Price"),
  checks = public("modeldata", "check_times", "check_time", "package", log, 5000),
  chicago = public("modeldata", "Chicago", "ridership", "date", most = 4000),
  dna = public("mlbench", "DNA", "Class"),
  flchain = public("survival", "flchain", "death", c("futime", "chapter"), factor, 5000),
  glass = public("mlbench", "Glass", "Type"),
  hmda = public("AER", "HMDA", "deny"),
  houses = public("AER", "HousePrices", "price"),
  hpc = public("modeldata", "hpc_data", "class"),
  hwy = public("ggplot2", "mpg", "hwy", "cty"),
  ionosphere = public("mlbench", "Ionosphere", "Class"),
  lending = public("modeldata", "lending_club", "Class", most = 6000),
  lucas = public("spData", "house", "price", c("avalue", "sdate"), log, 8000),
  meats = public("modeldata", "meats", "fat", c("water", "protein")),
  musk = public("kernlab", "musk", "Class"),
  pima = public("mlbench", "PimaIndiansDiabetes2", "diabetes"),
  quakes = public("datasets", "quakes", "depth"),
  sacramento = public("modeldata", "Sacramento", "price", as = log),
  salary = public("modeldata", "stackoverflow", "Salary", most = 4000),
  sonar = public("mlbench", "Sonar", "Class"),
  soybean = public("mlbench", "Soybean", "Class"),
  telco = public("modeldata", "wa_churn", "churn", most = 5000),
  texas = public("ggplot2", "txhousing", "median", "volume", log, 5000),
  tic = public("kernlab", "ticdata", "CARAVAN", most = 5000),
  visits = public("AER", "NMES1988", "visits"),
  vowel = public("mlbench", "Vowel", "Class"),
  wages = public("AER", "CPS1988", "wage", as = log, most = 6000),
  wells = public("carData", "Wells", "switch")
)

# The predictors `x` and the response `y` in a random order. The first 70% of the rows `train`.
load_table <- function(source) {
  place <- new.env()
  # Some packages keep several tables in one file.
  suppressWarnings(utils::data(list = source$data, package = source$package, envir = place))
  data <- as.data.frame(place[[source$data]] %||% getExportedValue(source$package, source$data))
  set.seed(1)
  data <- data[sample.int(nrow(data), min(nrow(data), source$most)), ]
  data <- data[!is.na(data[[source$response]]), ]
  y <- source$as(data[[source$response]])
  list(
    x = data[!names(data) %in% c(source$response, source$left_out)],
    y = if (is.factor(y)) droplevels(y) else y, train = seq_along(y) <= 0.7 * length(y)
  )
}

`%||%` <- function(x, y) if (is.null(x)) y else x
