# The seconds that mice takes for 20 imputations of a CSV, and the share with diabetes in them.
suppressMessages(library(mice))
cases <- read.csv(commandArgs(trailingOnly = TRUE)[1], na.strings = "", stringsAsFactors = TRUE)
seconds <- system.time(imputed <- mice(cases, m = 20, seed = 1, printFlag = FALSE))[["elapsed"]]
cat(seconds, mean(complete(imputed, "long")$Diabetes == "Yes"))
