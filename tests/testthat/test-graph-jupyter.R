test_that("Jupyter shows a model's summary and not its source", {
  skip_if_not_installed("repr")
  model <- regressor()
  for (form in c(repr::repr_html, repr::repr_markdown, repr::repr_latex)) expect_null(form(model))
  expect_match(repr::repr_text(model), "Total params: 26")
})
