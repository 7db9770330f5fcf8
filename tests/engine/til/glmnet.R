# Writes glmnet.json, the answers for test_risk.py. Run in this folder: Rscript glmnet.R
library(glmnet)
set.seed(1)
n <- 70
p <- 120
# Few distinct values, so that every fold spans the whole range and hpvscope's clipping does nothing.
x <- matrix(sample(0:3, n * p, replace = TRUE), n)
death <- rexp(n, exp(0.8 * x[, 1] - 0.6 * x[, 2] + 0.4 * x[, 3]) / 60)
censoring <- runif(n, 10, 90)
y <- cbind(time = ceiling(pmin(death, censoring)), status = as.numeric(death <= censoring)) # whole months: many ties
folds <- rep(1:5, length.out = n)
largest <- glmnet(x, y, family = "cox")$lambda[1]
penalties <- largest * 0.01^((0:39) / 99)
cv <- cv.glmnet(x, y, family = "cox", lambda = penalties, foldid = folds, thresh = 1e-14)
numbers <- function(v) paste0("[", paste(signif(v, 10), collapse = ","), "]")
fields <- c(
  glmnet = paste0('"', packageVersion("glmnet"), '"'),
  x = paste0("[", paste0('"', apply(x, 1, paste, collapse = ""), '"', collapse = ","), "]"),
  months = numbers(y[, "time"]), event = numbers(y[, "status"]), folds = numbers(folds),
  penalties = numbers(penalties), deviance = numbers(cv$cvm), best = which.min(cv$cvm) - 1,
  coefficients = numbers(as.vector(coef(cv, s = "lambda.min")))
)
writeLines(c("{", paste0('"', names(fields), '": ', fields, collapse = ",\n"), "}"), "glmnet.json")
