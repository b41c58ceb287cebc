"""Plain NumPy twins of the kernels. Nothing here imports the code that it checks."""

from itertools import combinations, pairwise

import numpy as np


def logistic(z):
    return 0.5 + 0.5 * np.tanh(z / 2)


def squared_distances(X, vectors):
    return np.nansum((X[:, None].astype(float) - vectors[None]) ** 2, axis=2)


def ranked_neighbours(distances, k):
    """LVQ_PAK's ties: the first of equals when k is 1, else the last."""
    if k == 1:
        return np.argmin(distances)[None]
    return np.lexsort((-np.arange(len(distances)), distances))[:k]


def vote(X, vectors, tags, k):
    winners = []
    for distances in squared_distances(X, vectors):
        seen = list(tags[ranked_neighbours(distances, k)])
        winners.append(seen[np.argmax([seen[: i + 1].count(tag) for i, tag in enumerate(seen)])])
    return np.array(winners)


def relative_distances(X, vectors, tags):
    distances, classes = squared_distances(X, vectors), np.unique(tags)
    own = np.stack([distances[:, tags == c].min(axis=1) for c in classes], axis=1)
    other = np.stack([distances[:, tags != c].min(axis=1) for c in classes], axis=1)
    return (other - own) / (other + own)


def kernel_matrix(X, Y, name, gamma, degree=3, coef0=0.0):
    if name == "rbf":
        return np.exp(-gamma * squared_distances(X, Y))
    dots = X.astype(float) @ Y.T
    if name == "linear":
        return dots
    return np.tanh(gamma * dots + coef0) if name == "sigmoid" else (gamma * dots + coef0) ** degree


def expansion_outputs(X, expansion):
    kernel = expansion.kernel
    values = kernel_matrix(
        X, expansion.vectors, kernel.name, kernel.gamma, kernel.degree, kernel.coef0
    )
    outputs = np.tile(expansion.intercepts, (len(X), 1))
    for (first, stop), targets in zip(pairwise(expansion.bounds), expansion.targets, strict=True):
        outputs[:, targets] += values[:, first:stop] @ expansion.coefs[:, first:stop].T
    return outputs


def pairwise_winner(values, n_classes):
    wins = np.zeros((len(values), n_classes))
    for column, (i, j) in zip(values.T, combinations(range(n_classes), 2), strict=True):
        wins[np.arange(len(values)), np.where(column > 0, j, i)] += 1
    return wins.argmax(axis=1)


def greatest(scores):
    scores = scores.reshape(len(scores), -1)
    return (scores[:, 0] > 0).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1)


def network_sums(X, layers):
    for layer in layers:
        sums = X @ layer[:, :-1].T + layer[:, -1]
        X = logistic(sums)
    return sums


def cut_margins(X, model):
    margins = (X[:, model.features] - model.thresholds) * model.slopes
    best = np.stack([margins[:, model.owners == c].max(axis=1) for c in np.unique(model.owners)], 1)
    return -best if len(model.classes) == 2 and model.owners[0] == 0 else best


def softmax(logits):
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
