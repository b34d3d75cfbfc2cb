"""Each row's log likelihood under each reading of a zero, from SciPy alone."""

import numpy as np
from scipy import integrate, stats
from scipy.special import digamma, gammainc, gammaln, logsumexp, polygamma


def complete(rows, alpha):
    return stats.dirichlet.logpdf(rows.T, alpha)


def absent(rows, alpha):
    return np.array([complete(x[x > 0], alpha[x > 0]) if x.max() < 1 else 0.0 for x in rows])


def undetected(alpha, zeros, limit):
    detected = alpha[~zeros].sum()

    def integrand(log_t):
        t = np.exp(log_t)
        density = np.exp(detected * log_t - t - gammaln(detected))
        return density * gammainc(alpha[zeros], limit * t).prod()

    middle = np.log1p(alpha.sum())
    ends = middle - 40 / alpha.sum() - 10, middle + 4
    return integrate.quad(integrand, *ends, points=[middle], epsabs=0, epsrel=1e-11, limit=200)[0]


def censored(rows, alpha, limit):
    patterns, which = np.unique(rows == 0, axis=0, return_inverse=True)
    chances = np.array([undetected(alpha, zeros, limit) for zeros in patterns])
    return absent(rows, alpha) + np.log(chances)[which]


def counts(rows, alpha):
    return stats.dirichlet_multinomial.logpmf(rows, alpha, rows.sum(axis=1))


def derivatives(function, alpha, step=1e-3):
    """The gradient and the Hessian in log alpha, by central differences."""
    shifts = step * np.eye(len(alpha))

    def at(shift):
        return function(alpha * np.exp(shift))

    gradient = np.array([at(h / 10) - at(-h / 10) for h in shifts]) / (step / 5)
    hessian = [[at(h + k) - at(h - k) - at(k - h) + at(-h - k) for h in shifts] for k in shifts]
    return gradient, np.array(hessian) / (4 * step**2)


def summed(rows, alphas):
    """The log likelihood of complete rows, for each of many alphas."""
    log_beta = gammaln(alphas).sum(axis=-1) - gammaln(alphas.sum(axis=-1))
    return (alphas - 1) @ np.log(rows).sum(axis=0) - len(rows) * log_beta


def from_mean_logs(target):
    """Newton's method in log alpha, from a start that is close for moderate alphas."""
    alpha = np.exp(target) / (-2 * logsumexp(target, axis=-1, keepdims=True)) + 0.3
    for _ in range(25):
        total = alpha.sum(axis=-1, keepdims=True)
        gradient, own = target - digamma(alpha) + digamma(total), polygamma(1, alpha)
        slack = 1 / polygamma(1, total) - np.sum(1 / own, axis=-1, keepdims=True)
        step = (gradient + np.sum(gradient / own, axis=-1, keepdims=True) / slack) / own / alpha
        alpha *= np.exp(np.clip(step, -0.5, 0.5))
    assert np.abs(gradient).max() < 1e-9
    return alpha
