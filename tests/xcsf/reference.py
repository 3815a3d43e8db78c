"""XCSF as the paper writes it: lists, loops and NumPy, sharing no code with the library."""

from dataclasses import dataclass, field

import numpy as np

N, BETA, ALPHA, NU, CHI, MU, DELTA, THETA, M0, R0 = 400, 0.2, 0.1, 5, 0.8, 0.04, 0.1, 25, 0.2, 0.1


@dataclass(eq=False)
class Classifier:
    lower: float
    upper: float
    stamp: int
    w: np.ndarray = field(default_factory=lambda: np.zeros(2))
    V: np.ndarray = field(default_factory=lambda: 10_000.0 * np.eye(2))
    moments: np.ndarray = field(default_factory=lambda: np.zeros((3, 3)))
    error: float = 0.0
    fitness: float = 0.01
    set_size: float = 1.0
    experience: int = 0
    numerosity: int = 1

    def contains(self, other):
        return self.lower <= other.lower and other.upper <= self.upper


class ReferenceXCSF:
    def __init__(self, variant, target_error, set_subsumption, seed):
        self.variant, self.target_error = variant, target_error
        self.set_subsumption = set_subsumption
        self.rng = np.random.default_rng(seed)
        self.population, self.time = [], 0

    def step(self, x, payoff):
        """Learn from a sample, and return the prediction made beforehand."""
        self.time += 1
        matching = [c for c in self.population if c.lower <= x <= c.upper]
        if not matching:
            below, above = self.rng.uniform(0, R0, 2)
            matching = [Classifier(x - below, x + above, self.time)]
            self.population += matching
        phi = np.array([1.0, x])
        prediction = sum(c.fitness * (c.w @ phi) for c in matching) / sum(
            c.fitness for c in matching
        )
        self.update(matching, phi, payoff)
        if self.set_subsumption:
            matching = self.subsume(matching)
        waited = sum(c.numerosity * (self.time - c.stamp) for c in matching)
        if waited >= THETA * sum(c.numerosity for c in matching):
            self.evolve(matching)
        while sum(c.numerosity for c in self.population) > N:
            self.delete()
        return prediction

    def update(self, matching, phi, payoff):
        size = sum(c.numerosity for c in matching)
        for c in matching:
            c.experience += 1
            rate = max(BETA, 1 / c.experience)
            self.learn(c, phi, payoff, rate)
            c.set_size += rate * (size - c.set_size)
        shares = [c.numerosity * self.accuracy(c) for c in matching]
        for c, share in zip(matching, shares, strict=True):
            c.fitness += BETA * (share / sum(shares) - c.fitness)

    def learn(self, c, phi, payoff, rate):
        before = payoff - c.w @ phi
        if self.variant == "wilson":
            c.w = c.w + 0.2 * phi * before / (phi @ phi)  # Eq. 1
            c.error += rate * (abs(before) - c.error)  # Eq. 2
            return
        if self.variant == "b":
            joint = np.append(phi, payoff)
            c.moments += (np.outer(joint, joint) - c.moments) / c.experience  # Eqs. 16-18
            c.w = np.linalg.lstsq(c.moments[:2, :2], c.moments[2, :2])[0]  # Eq. 19
            c.error = np.sqrt(max(c.moments[2, 2] - c.moments[2, :2] @ c.w, 0))  # Eq. 20
            return
        c.V = c.V - np.outer(c.V @ phi, phi @ c.V) / (1 + phi @ c.V @ phi)  # Eq. 50
        c.w = c.w + c.V @ phi * before  # Eq. 23
        after = payoff - c.w @ phi
        if self.variant == "rls":
            c.error = np.sqrt(c.error**2 + rate * (after**2 - c.error**2) + 1e-30)  # Eq. 9
        else:
            c.error = np.sqrt(c.error**2 + (before * after - c.error**2) / c.experience + 1e-30)

    def accuracy(self, c):
        return 1.0 if c.error < self.target_error else ALPHA * (c.error / self.target_error) ** -NU

    def may_subsume(self, c):
        return c.experience > THETA and c.error < self.target_error

    def subsume(self, matching):
        if not (eligible := [c for c in matching if self.may_subsume(c)]):
            return matching
        general = max(eligible, key=lambda c: c.upper - c.lower)
        absorbed = [c for c in matching if c is not general and general.contains(c)]
        for c in absorbed:
            general.numerosity += c.numerosity
            self.population.remove(c)
        return [c for c in matching if c not in absorbed]

    def evolve(self, matching):
        for c in matching:
            c.stamp = self.time
        parents = [self.spin(matching, [c.fitness for c in matching]) for _ in range(2)]
        bounds = np.array([[p.lower, p.upper] for p in parents])
        fitness = np.array([p.fitness / p.numerosity for p in parents])
        if self.rng.random() < CHI:
            bounds = np.where(self.rng.random(2) < 0.5, bounds[::-1], bounds)
            fitness[:] = fitness.mean()
        bounds += (self.rng.random((2, 2)) < MU) * self.rng.uniform(-M0, M0, (2, 2))
        for i, parent in enumerate(parents):
            child = Classifier(*sorted(bounds[i]), self.time, w=parent.w, error=parent.error)
            child.fitness, child.set_size = fitness[i] / 10, parent.set_size
            hosts = [
                p for p in (parent, parents[1 - i]) if self.may_subsume(p) and p.contains(child)
            ]
            hosts += [c for c in self.population if c.contains(child) and child.contains(c)]
            if hosts:
                hosts[0].numerosity += 1
            else:
                self.population.append(child)

    def delete(self):
        mean = sum(c.fitness for c in self.population) / sum(c.numerosity for c in self.population)
        votes = []
        for c in self.population:
            own = c.fitness / c.numerosity
            unfit = c.experience > THETA and own < DELTA * mean
            votes.append(c.set_size * c.numerosity * (mean / max(own, 1e-30) if unfit else 1))
        victim = self.spin(self.population, votes)
        victim.numerosity -= 1
        if victim.numerosity == 0:
            self.population.remove(victim)

    def spin(self, classifiers, weights):
        running = np.cumsum(weights)
        return classifiers[np.searchsorted(running, self.rng.random() * running[-1])]
