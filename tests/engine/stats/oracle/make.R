# Simulates patients.csv and stores R's answers for it in answers.json. Run `Rscript make.R` in this folder.
suppressMessages({library(survival); library(pROC); library(maxstat); library(cmprsk); library(jsonlite)})
set.seed(20)
n <- 400
d <- data.frame(
  cohort = sample(c("A", "B", "C"), n, TRUE, c(0.5, 0.3, 0.2)),
  age = round(rnorm(n, 60, 9)),
  sex = sample(c("female", "male"), n, TRUE, c(0.3, 0.7)),
  stage = sample(c("I", "II", "III"), n, TRUE),
  hpv = sample(c("negative", "positive"), n, TRUE)
)
positive <- d$hpv == "positive"
d$score <- round(rnorm(n, positive * 1.1 + (d$cohort == "B") * 0.4), 2)
d$other <- round(0.5 * d$score + rnorm(n), 1)
risk <- -0.4 * d$score + 0.03 * (d$age - 60) + 0.4 * (match(d$stage, c("I", "II", "III")) - 2) + 0.5 * (d$cohort == "B")
failure <- rweibull(n, ifelse(d$sex == "male", 1.5, 0.8), 70 * exp(-risk))
censoring <- runif(n, 6, 130)
d$os_months <- floor(pmin(failure, censoring))  # whole months: many ties, and some at zero
d$os_event <- failure <= censoring
d$os_first_event <- ifelse(d$os_event, sample(c("local", "distant", "death"), n, TRUE), NA)
for (rater in c("a", "b", "c")) {
  d[[paste0("pathologist_", rater)]] <- ifelse(d$score + rnorm(n) > 0.7, "positive", "negative")
}
write.csv(d, "patients.csv", row.names = FALSE, quote = FALSE, na = "")

d$y <- Surv(d$os_months, d$os_event)
d$tier <- factor(1 + (d$score >= quantile(d$score, 0.3)) + (d$score > quantile(d$score, 0.7)))
times <- c(12, 24, 60)
cox <- function(formula, data = d) {
  fit <- do.call(coxph, list(formula, data, control = coxph.control(eps = 1e-11, iter.max = 50)))
  s <- summary(fit)
  list(hr = I(s$conf.int[, 1]), low = I(s$conf.int[, 3]), high = I(s$conf.int[, 4]), p = I(s$coefficients[, 5]),
       loglik = fit$loglik[2], concordance = unname(s$concordance), zph = unname(cox.zph(fit)$table[, "p"]))
}
km <- function(part) {
  fit <- survfit(y ~ 1, part, conf.type = "log-log")
  s <- summary(fit, times = times)
  t <- summary(fit, rmean = 60)$table
  list(at_risk = s$n.risk, events = cumsum(s$n.event), survival = s$surv, error = s$std.err, low = s$lower, high = s$upper,
       median = unname(unlist(quantile(fit, 0.5))), rmst = unname(t[c("rmean", "se(rmean)")]))
}
wald <- function(fit, contrasts) {
  b <- contrasts %*% coef(fit)
  drop(t(b) %*% solve(contrasts %*% vcov(fit) %*% t(contrasts), b))
}
kappa <- function(a, b) {
  t <- table(a, b) / n
  chance <- sum(rowSums(t) * colSums(t))
  (sum(diag(t)) - chance) / (1 - chance)
}
# Uno's estimator pair by pair, with events moved just ahead of tied censorings.
time_auc <- function(part, horizon) {
  months <- part$os_months - 1e-3 * part$os_event
  fit <- survfit(Surv(months, !part$os_event) ~ 1)
  case <- part$os_event & months <= horizon
  control <- !case & months >= horizon
  w <- 1 / stepfun(fit$time, c(1, fit$surv))(months[case])
  right <- outer(-part$score[case], -part$score[control], function(a, b) (a > b) + (a == b) / 2)
  sum(w * rowMeans(right)) / sum(w)
}

stages <- survdiff(y ~ stage, d)
pairs <- sapply(combn(c("I", "II", "III"), 2, simplify = FALSE), function(two) survdiff(y ~ stage, d[d$stage %in% two, ])$pvalue)
clinical <- coxph(y ~ age + stage + strata(cohort), d)
combined <- coxph(y ~ score + age + stage + strata(cohort), d)
both <- concordance(clinical, combined)
cause <- ifelse(d$os_event, 1 + (d$os_first_event %in% "death"), 0)
incidence <- cuminc(d$os_months, cause, d$stage)
rocs <- lapply(d[c("score", "other")], function(x) roc(positive, x, direction = "<", quiet = TRUE))
paired <- roc.test(rocs$score, rocs$other, method = "delong")
best <- maxstat.test(y ~ score, d, smethod = "LogRank", pmethod = "Lau92")
call <- d$score > 0.5
exact <- function(right) c(mean(right), binom.test(sum(right), length(right))$conf.int)
votes <- rowSums(d[paste0("pathologist_", c("a", "b", "c"))] == "positive")
few <- d[1:24, ]
fit <- coxph(y ~ score + age, d)

answers <- list(
  versions = sapply(c("survival", "pROC", "maxstat", "cmprsk"), function(p) format(packageVersion(p)), simplify = FALSE),
  km = lapply(split(d, d$stage), km),
  follow_up = unname(quantile(survfit(Surv(os_months, !os_event) ~ 1, d), 0.5)$quantile),
  logrank = stages$chisq,
  logrank_stratified = survdiff(y ~ stage + strata(cohort), d)$chisq,
  trend = drop((0:2 %*% (stages$obs - stages$exp))^2 / (0:2 %*% stages$var %*% 0:2)),
  pairwise = list(p = pairs, holm = p.adjust(pairs, "holm")),
  cox = cox(y ~ score + age + sex + stage),
  cox_stratified = cox(y ~ score + age + sex + stage + strata(cohort)),
  score_test = coxph(y ~ score + strata(cohort), d)$score,
  cox_per_sd = cox(y ~ scale(score) + strata(cohort)),
  cox_tiers = cox(y ~ tier + strata(cohort)),
  cox_per_tier = cox(y ~ as.integer(tier) + strata(cohort)),
  cox_by_cohort = lapply(split(d, d$cohort), function(part) cox(y ~ score + age, part)),
  cox_by_sex = lapply(split(d, d$sex), function(part) cox(y ~ tier + strata(cohort), part)),
  heterogeneity = wald(coxph(y ~ score:cohort + age:cohort + strata(cohort), d), cbind(1, -diag(2), matrix(0, 2, 3))),
  interaction = wald(coxph(y ~ tier * strata(sex) + strata(cohort), d), cbind(matrix(0, 2, 2), diag(2))),
  scaled_residuals_early = mean(residuals(fit, "scaledsch")[sort(d$os_months[d$os_event]) <= median(d$os_months[d$os_event]), 1]),
  added = list(chi2 = 2 * (combined$loglik[2] - clinical$loglik[2]), concordance = unname(coef(both)),
               change_error = sqrt(drop(c(-1, 1) %*% vcov(both) %*% c(-1, 1)))),
  incidence = c(lapply(timepoints(incidence, times), unname),
                gray = incidence$Tests[1, "stat"], gray_stratified = cuminc(d$os_months, cause, d$stage, d$cohort)$Tests[1, "stat"]),
  auc = lapply(rocs, function(r) as.numeric(ci.auc(r, method = "delong"))),
  roc_points = list(sensitivity = rocs$other$sensitivities, specificity = rocs$other$specificities),
  paired = list(p = paired$p.value, interval = as.numeric(paired$conf.int)),
  accuracy = list(sensitivity = exact(call[positive]), specificity = exact(!call[!positive]), ppv = exact(positive[call]),
                  npv = exact(!positive[!call]), accuracy = exact(call == positive)),
  time_auc = list(value = time_auc(d, 36), bootstrap_error = sd(replicate(2000, time_auc(d[sample(n, replace = TRUE), ], 36)))),
  best_cut = list(cut = unname(best$estimate), statistic = unname(best$statistic), p = best$p.value,
                  cuts = best$cuts, statistics = best$stats),
  cox_at_best_cut = cox(eval(bquote(y ~ I(score > .(best$estimate))))),
  kappa = with(d, c(kappa(pathologist_a, pathologist_b), kappa(pathologist_a, pathologist_c), kappa(pathologist_b, pathologist_c))),
  votes_p = wilcox.test(d$score ~ votes >= 2)$p.value,
  baseline = list(
    chi_squared = chisq.test(table(d$stage, d$hpv), correct = FALSE)$p.value,
    mann_whitney = wilcox.test(age ~ hpv, d)$p.value,
    mann_whitney_exact = wilcox.test(score + seq_along(score) * 1e-6 ~ hpv, few)$p.value,
    kruskal = kruskal.test(age ~ stage, d)$p.value,
    fisher = fisher.test(table(few$sex, few$hpv))$p.value,
    fisher_wide = fisher.test(table(few$stage, few$hpv))$p.value
  )
)
write_json(answers, "answers.json", digits = I(12), auto_unbox = TRUE, pretty = TRUE, na = "null")
