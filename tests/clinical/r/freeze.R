# Print what R's survival package gives for a cohort: Rscript freeze.R cohort.csv > cohort.txt
#
# cohort.csv is simulated, in whole months, so that events tie with each other, with censoring and with entries.
# tcga.txt is for the obs of tcga_brca_cbio_zscores.h5ad, written as group (the subtype), time, event and age.
library(survival)
cohort <- read.csv(commandArgs(trailingOnly = TRUE)[1], stringsAsFactors = TRUE)
cat("#", R.version.string, "with survival", as.character(packageVersion("survival")), "\n")

freeze <- function(design, covariates, strata = NULL, entry = NULL) {
  say <- function(name, values) cat(design, name, sprintf("%.9g", values), "\n")
  model <- function(terms, event = "event") {
    reformulate(terms, sprintf("Surv(%s)", paste(c(entry, "time", event), collapse = ", ")))
  }
  full <- coxph(model(c("group", covariates, strata)), cohort, x = TRUE)
  without <- coxph(model(c(covariates, strata)), cohort, x = TRUE)
  say("ratios", t(cbind(summary(full)$conf.int[, c(1, 3, 4)], coef(summary(full))[, 5])))
  say("by_term", head(cox.zph(full, transform = "rank", terms = FALSE)$table[, "chisq"], -1))
  say("by_variable", t(cox.zph(full, transform = "rank")$table))
  say("added_value", c(unlist(anova(without, full)[2, 2:4]), concordance(without)$concordance, concordance(full)$concordance))
  # survdiff takes no entries, so each span between two times is made a stratum, of those who are followed in it.
  spans <- if (is.null(entry)) cbind(cohort, span = 1) else
    survSplit(Surv(entry, time, event) ~ ., cohort, cut = unique(cohort$time), episode = "span")
  spans$span <- paste(spans$span, if (!is.null(strata)) spans$site)
  say("log_rank", survdiff(Surv(time, event) ~ group + strata(span), spans)$chisq)
  curves <- survfit(model("group"), cohort, conf.type = "log-log")
  say("medians", t(summary(curves)$table[, c("median", "0.95LCL", "0.95UCL")]))
  at <- summary(curves, times = c(12, 24))
  say("survival_at", rbind(at$surv, at$lower, at$upper))
  say("median_follow_up", summary(survfit(model("1", "1 - event"), cohort))$table["median"])
}

if (is.null(cohort$entry)) {
  freeze("plain", "age")
} else {
  freeze("plain", c("stage", "age"))
  freeze("strata", c("stage", "age"), "strata(site)")
  freeze("entry", c("stage", "age"), entry = "entry")
  freeze("strata+entry", c("stage", "age"), "strata(site)", "entry")
}
