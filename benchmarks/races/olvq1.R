# Time class::olvq1, leaving out R's start-up and the files.
# Arguments: folder, features, steps, and the size of a codebook for R to choose (0: it is given).
arguments <- commandArgs(trailingOnly = TRUE)
width <- as.integer(arguments[2]) + 1
steps <- as.integer(arguments[3])
size <- as.integer(arguments[4])

read_rows <- function(name) {
  path <- file.path(arguments[1], name)
  rows <- matrix(readBin(path, "double", file.size(path) / 8), ncol = width, byrow = TRUE)
  list(x = rows[, -width, drop = FALSE], cl = factor(rows[, width]))
}
data <- read_rows("rows.bin")
given <- read_rows("codebook.bin")
train <- function(steps) {
  start <- if (size > 0) class::lvqinit(data$x, data$cl, size, k = 7) else given
  class::olvq1(data$x, data$cl, start, niter = steps, alpha = 0.3)
}

set.seed(0)
invisible(class::olvq1(data$x, data$cl, given, niter = 10))
began <- Sys.time()
codebook <- train(steps)
seconds <- as.double(Sys.time() - began, units = "secs")
writeBin(
  c(seconds, t(cbind(codebook$x, as.double(as.character(codebook$cl))))),
  file.path(arguments[1], "trained.bin")
)
