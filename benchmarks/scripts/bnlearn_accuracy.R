# bnlearn's held-out log-loss for the column TARGET, with its default Bayesian estimate.
# Arguments: a CSV of codes; how many of its first rows to learn from; "family" or "graph".
suppressMessages(library(bnlearn))
arguments <- commandArgs(trailingOnly = TRUE)
cases <- read.csv(arguments[1], colClasses = "factor")
cases <- cases[sapply(cases, nlevels) > 1]
seen <- seq_len(as.integer(arguments[2]))
if (arguments[3] == "graph") {
  graph <- tabu(cases[seen, ])
} else {
  graph <- empty.graph(names(cases))
  parents(graph, "TARGET") <- setdiff(names(cases), "TARGET")
}
fitted <- bn.fit(graph, cases[seen, ], method = "bayes")
held_out <- cases[-seen, ]
states <- levels(cases$TARGET)
logs <- sapply(states, function(state) {
  held_out$TARGET <- factor(state, states)
  logLik(fitted, held_out, by.sample = TRUE)
})
logs <- logs - apply(logs, 1, max)
cat(-mean(logs[cbind(seq_len(nrow(logs)), as.integer(held_out$TARGET))] - log(rowSums(exp(logs)))))
