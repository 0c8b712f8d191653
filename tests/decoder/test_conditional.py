"""Conditional training, against autograd through a dense forward pass."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from skmanifold import ManifoldGPDecoder
from skmanifold.backend import Backend
from skmanifold.datasets import make_population
from skmanifold.decoder.fitting import builder
from skmanifold.decoder.fitting.conditional import Trainer
from skmanifold.decoder.fitting.relabelling import StateLabels
from skmanifold.priors import Empirical

ROWS = np.arange(300)


@pytest.fixture
def trainer(monkeypatch):
    made = []

    def keep(model, training, bins, sites, *_):
        made.append(Trainer(model, training, bins, sites, None, Backend(double=True)))
        return model

    monkeypatch.setattr(builder, "train_conditionally", keep)
    settings = {"tempering": 0.3, "correlated_noise": 0, "conditional_steps": 1}
    decoder = ManifoldGPDecoder("circle", prior=Empirical(0.3, 0, 25), calibrate=False, **settings)
    decoder.fit(*make_population("circle", 300, 8, step=0.4, random_state=0))
    return made[-1]


def objective(trainer, learned):
    """log p(labelled states | activity), but for the terms that `learned` is not in."""
    dynamics, table, bins = trainer.smoother.dynamics, trainer.smoother.likelihood, trainer.bins
    features = table.features(bins)
    added = trainer.term.features(bins, learned)[0] @ learned.T
    log = added + np.log(2) * features @ table.weights[:, : features.shape[1]].T
    transition = (
        1 - dynamics.jump
    ) * dynamics.transition.toarray() + dynamics.jump * dynamics.initial
    forward = torch.tensor(dynamics.initial).log() + log[0]
    for row in log[1:]:
        forward = (forward[:, None] + torch.tensor(transition).log()).logsumexp(0) + row
    return (torch.tensor(trainer.members.toarray().T) * added).sum() - forward.logsumexp(0)


def test_the_gradient_is_that_of_the_conditional_probability(trainer):
    trainer.learned += torch.tensor(np.random.default_rng(0).normal(0, 0.1, trainer.learned.shape))
    learned = trainer.learned.clone().requires_grad_()
    objective(trainer, learned).backward()
    assert_allclose(trainer.gradient(trainer.decode(ROWS)), learned.grad, atol=1e-5)


def test_each_step_climbs_it(trainer):
    values = []
    for _ in range(5):
        values.append(float(objective(trainer, trainer.learned)))
        trainer.move_weights(trainer.decode(ROWS))
    assert (np.diff(values) > 0).all()


def test_moving_the_labels_lowers_the_error(trainer):
    decoded = trainer.decode(ROWS).decoded
    moving = StateLabels(trainer.smoother.dynamics, trainer.training, trainer.like)

    def error():
        return ((moving.labels + moving.shift) @ decoded - moving.targets).norm(dim=0).mean()

    before = error()
    moving.step(ROWS, decoded)
    assert error() < 0.95 * before


def test_it_lowers_the_error_on_real_neurons(recording):
    data = recording("s1_reach")
    X, y = data["X"][:16_000], data["y"][:16_000]
    settings = {"prior": Empirical(0.4, 0, 400), "tempering": 0.5, "correlated_noise": 0.7}
    without, trained = (
        1
        - ManifoldGPDecoder(conditional_steps=n, calibrate=False, **settings)
        .fit(X[:13_000], y[:13_000])
        .score(X[13_000:], y[13_000:])
        for n in (0, 16)
    )
    assert trained < 0.9 * without
