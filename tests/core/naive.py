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


def train_lvq(X, y, vectors, tags, algorithm, schedule, n_steps, learning_rate):
    vectors, rates = vectors.copy(), np.full(len(vectors), learning_rate)
    for step in range(n_steps):
        x, label = X[step % len(X)], y[step % len(X)]
        distances = squared_distances(x[None], vectors)[0]
        nearest = ranked_neighbours(distances, 1 if algorithm.endswith("lvq1") else 2)
        signs = np.where(tags[nearest] == label, 1, -1)
        fall = 1 - step / n_steps if schedule == "linear" else 1 / (1 + 100 * step / n_steps)
        gain = learning_rate * fall
        if algorithm == "olvq1":
            gain = rates[nearest]
            rates[nearest] = np.minimum(gain / (1 + signs * gain), learning_rate)
        elif algorithm == "lvq3" and signs.sum() == 2:
            gain *= 0.1
        elif algorithm != "lvq1":
            gain *= signs.sum() == 0 and np.divide(*distances[nearest]) > 0.7 / 1.3
        vectors[nearest] += (signs * gain)[:, None] * np.nan_to_num(x - vectors[nearest])
    return vectors


def network_loss(X, targets, weights, layers, squared):
    sums = network_sums(X, layers)
    losses = (
        (logistic(sums) - targets) ** 2 / 2 if squared else np.logaddexp(0, sums) - targets * sums
    )
    return weights @ losses.sum(axis=1) / len(X)


def train_network(X, targets, weights, layers, rates, decay, momentum, squared, batch_size):
    layers, velocities = [layer.copy() for layer in layers], [0 * layer for layer in layers]
    for rate in rates:
        for first in range(0, len(X), batch_size):
            batch, inputs = slice(first, first + batch_size), []
            output = X[batch]
            for layer in layers:
                inputs.append(np.column_stack([output, np.ones(len(output))]))
                output = logistic(inputs[-1] @ layer.T)
            delta = (output - targets[batch]) * weights[batch, None]
            delta *= output * (1 - output) if squared else 1
            for layer, velocity, below in reversed(
                list(zip(layers, velocities, inputs, strict=True))
            ):
                velocity *= momentum
                velocity -= rate * (delta.T @ below + decay * len(below) * layer) / batch_size
                delta = (delta @ layer * below * (1 - below))[:, :-1]
                layer += velocity
    return layers
