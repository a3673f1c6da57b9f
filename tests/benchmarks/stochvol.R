# stochvol's least ESS a processor second on demeaned USD returns: normal errors, then t errors.
y <- read.csv(file.path(commandArgs(TRUE)[1], "fx_returns.csv"))$USD
y <- y - mean(y)
speed <- function(sampler, names) {
  median(sapply(1:3, function(seed) {
    set.seed(seed)
    time <- system.time(fit <- sampler(y, draws = 9000, burnin = 1000, keeptime = "last", quiet = TRUE))
    min(coda::effectiveSize(stochvol::para(fit)[, names])) / (time[[1]] + time[[2]])
  }))
}
static <- c("mu", "phi", "sigma")
cat(speed(stochvol::svsample, static), speed(stochvol::svtsample, c(static, "nu")), "\n")
