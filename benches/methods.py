#!/usr/bin/env python3
"""DPPy or scikit-learn doing one job, for `cargo xtask bench methods`. It answers as peers.py does.

usage: methods.py dpp|mahalanobis FILE

It makes the job's input and writes it to FILE, so that both sides time the same numbers.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
from safetensors.numpy import save_file

UNITS, ROWS, CLASSES, DRAWS = 768, 100_000, 10, 20


def dpp(file: str) -> Callable[[], object]:
    from dppy.finite_dpps import FiniteDPP

    rng = np.random.default_rng(0)
    signal = rng.normal(size=(4000, UNITS)) / np.arange(1, UNITS + 1) ** 0.5 @ rng.normal(size=(UNITS, UNITS))
    activations = np.maximum(signal, 0).astype(np.float32)
    save_file({"rows": activations}, file)
    values, vectors = np.linalg.eigh(np.corrcoef(activations.T))
    process = FiniteDPP("likelihood", L_eig_dec=(values.clip(0), vectors))
    return lambda: [process.sample_exact() for _ in range(DRAWS)]


def mahalanobis(file: str) -> Callable[[], object]:
    """Class means, then the pooled covariance and its inverse, in f64 as a near-singular covariance needs."""
    from sklearn.covariance import EmpiricalCovariance

    features = np.random.default_rng(0).standard_normal((ROWS, UNITS), np.float32)
    labels = np.arange(ROWS) % CLASSES
    save_file({"rows": features}, file)

    def fit() -> object:
        means = np.stack([features[labels == label].mean(0, np.float64) for label in range(CLASSES)])
        return EmpiricalCovariance(assume_centered=True).fit(features - means[labels])

    return fit


if __name__ == "__main__":
    job = {"dpp": dpp, "mahalanobis": mahalanobis}[sys.argv[1]](sys.argv[2])
    print(0, flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        job()
        print(time.perf_counter() - start, flush=True)
