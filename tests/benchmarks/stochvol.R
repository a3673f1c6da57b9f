# stochvol's least ESS a processor second on demeaned USD returns.
# Rscript tests/benchmarks/stochvol.R DATA_FOLDER normal|t
y <- read.csv(file.path(commandArgs(TRUE)[1], "fx_returns.csv"))$USD
y <- y - mean(y)
heavy <- commandArgs(TRUE)[2] == "t"
sampler <- if (heavy) stochvol::svtsample else stochvol::svsample
names <- c("mu", "phi", "sigma", if (heavy) "nu")
speeds <- sapply(1:3, function(seed) {
  set.seed(seed)
  time <- system.time(fit <- sampler(y, draws = 9000, burnin = 1000, keeptime = "last", quiet = TRUE))
  min(coda::effectiveSize(stochvol::para(fit)[, names])) / (time[[1]] + time[[2]])
})
cat(median(speeds), "\n")
