"""The networks of one run, and the update that trains them. Importing this needs PyTorch."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mdpsolve import limits
from mdpsolve.errors import InputError, quote
from mdpsolve.model import Network
from mdpsolve.numerics import Array
from mdpsolve_plugins.deep.inputs import Inputs
from mdpsolve_plugins.deep.networks import Copies, Perceptrons, standing_alone
from mdpsolve_plugins.deep.options import DeepOptions
from mdpsolve_plugins.deep.replay import Experience

BLOCK = 4096


@contextmanager
def repeatable(seed: int, threads: int) -> Iterator[None]:
    """PyTorch's generator and threads are global, so the user's own settings are put back afterwards."""
    before = torch.get_num_threads()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        torch.set_num_threads(threads)
        try:
            yield
        finally:
            torch.set_num_threads(before)


class DeepAgent:
    """Q = the online network + `prior` x a fixed one (Osband and others 2018), in units of `unit`."""

    def __init__(self, options: DeepOptions, inputs: Inputs, unit: float) -> None:
        """`unit` is the size of the largest reward, or 0 if that is not known."""
        self.options, self.inputs, self.device = options, inputs, _device(options.device)
        self.prior = 3.0 * (options.heads > 1) if options.prior is None else options.prior
        self.centre, self.scale = np.zeros(inputs.shape, np.float32), np.ones(inputs.shape, np.float32)
        self.unit, self.is_standardised = unit, False
        self.online, self.target = self._network(afresh=options.heads > 1), self._network(afresh=False)
        self.fixed = self._network(afresh=True) if self.prior else None
        self._check_outputs()
        self.copy_to_target()
        self._mean, self._square, self._updates = (
            torch.zeros_like(self.online.weights),
            torch.zeros_like(self.online.weights),
            0,
        )
        self._members = self._heads() if self.device.type == "cpu" else None

    def calibrate(self, seen: Experience, count: int) -> None:
        """Take the scales of the rewards, and of continuous observations, from the first steps."""
        self.unit = max(self.unit, float(np.abs(seen.reward[:count]).max())) or 1.0
        if self.options.inputs == "scaled" and self.options.network is None and seen.before.dtype.kind == "f":
            self.centre, spread = seen.before[:count].mean(axis=0), seen.before[:count].std(axis=0)
            self.scale, self.is_standardised = (
                np.where(spread > 1e-6 * np.abs(self.centre), spread, np.float32(1)),
                True,
            )

    def scores(self, key: Any, head: int) -> Array:
        """One head's ranking of the actions."""
        x = self._standardised(key)
        if self._members is None:
            one = self._tensor(x[None])
            return np.asarray(self._q(self.online(one), self._prior(one))[head, 0].cpu().numpy())
        scores: Array = self._members[0][head](x)
        return scores + self.prior * self._members[1][head](x) if self.prior else scores

    def targets(self, batch: Experience) -> Tensor:
        """Heads x batch: reward + discount x the target network's value of the best action that follows."""
        after = self._tensor(self._standardised(batch.after))
        ahead = self._q(self.target(after), prior := self._prior(after))
        picking = self._q(self.online(after), prior) if self.options.double else ahead
        if (closed := self.inputs.closed(batch.after)) is not None:
            picking = picking.masked_fill(self._tensor(closed), -math.inf)
        value = (
            ahead.gather(2, picking.max(2, keepdim=True).indices)[..., 0] if self.options.double else picking.amax(2)
        )
        return torch.addcmul(self._tensor(batch.reward / np.float32(self.unit)), self._tensor(batch.discount), value)

    def differentiate(self, batch: Experience, targets: Tensor) -> None:
        """Fill in the online network's gradient of the sum of (Q - target)^2 / 2, or of Huber's loss."""
        options, before = self.options, self._tensor(self._standardised(batch.before))
        q = self._q(self.online(before, training=True), self._prior(before))
        action = self._tensor(batch.action[:, None]).expand(options.heads, -1, -1)
        error = q.gather(2, action).sub_(targets[..., None])
        if options.huber:
            error.clamp_(-options.huber, options.huber)
        if options.heads > 1:
            error.mul_(self._tensor(batch.seen_by.T[..., None]))
        slope = torch.zeros_like(q).scatter_(2, action, error)
        self.online.backward(torch.cat([slope - error / q.shape[2], error], 2) if options.dueling else slope)
        if options.clip:  # It bounds the gradient of the mean.
            gradient, most = self.online.gradient, options.clip * len(batch.action)
            if (norm := math.sqrt(gradient.dot(gradient))) > most:
                gradient.mul_(most / norm)

    def update(self, batch: Experience, alpha: float) -> None:
        """One step of Adam (Kingma and Ba 2015), with its usual constants."""
        self.differentiate(batch, self.targets(batch))
        gradient, n = self.online.gradient, self._updates + 1
        self._mean.lerp_(gradient, 0.1)
        self._square.mul_(0.999).addcmul_(gradient, gradient, value=0.001)
        shrunk = math.sqrt(1 - 0.999**n)
        floor, unbiased = 1e-8 * shrunk * len(batch.action), shrunk / (1 - 0.9**n)  # The gradient is a sum, not a mean.
        self.online.weights.addcdiv_(self._mean, self._square.sqrt().add_(floor), value=-alpha * unbiased)
        self._updates = n

    def copy_to_target(self) -> None:
        self.target.copy_from(self.online)  # type: ignore[arg-type]

    def is_finite(self) -> bool:
        return bool(self.online.weights.isfinite().all())

    def q(self, keys: Array) -> Array:
        """Keys x actions: the mean over the heads, in the units of the rewards."""
        blocks = (self._tensor(self._standardised(keys[at : at + BLOCK])) for at in range(0, len(keys), BLOCK))
        found = torch.cat([self._q(self.online(x), self._prior(x)).mean(0) for x in blocks])
        return np.asarray((self.unit or 1.0) * found.cpu().numpy().astype(float))

    def network(self) -> Network:
        """A copy of the sum over the heads."""
        return [
            (weight, standing_alone(member, self.inputs.actions, self.centre, self.scale))
            for weight, members in zip((1.0, self.prior), self._heads(), strict=False)
            for member in members
        ]

    def _heads(self) -> list[Any]:
        return [own.members() for own in (self.online, self.fixed) if own is not None]

    def _q(self, outputs: Tensor, prior: Tensor | None) -> Tensor:
        """A dueling network's last output is the state's value V, and Q = V + A - mean A."""
        outputs = outputs if prior is None else outputs.add(prior, alpha=self.prior)
        if not self.options.dueling:
            return outputs
        return outputs[..., :-1] + (outputs[..., -1:] - outputs[..., :-1].mean(2, keepdim=True))

    def _prior(self, x: Tensor) -> Tensor | None:
        return None if self.fixed is None else self.fixed(x)

    def _standardised(self, keys: Any) -> Array:
        x = self.inputs.of(keys)
        return (x - self.centre) / self.scale if self.is_standardised else x

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _network(self, afresh: bool) -> Perceptrons | Copies:
        options = self.options
        if options.network is not None:
            return Copies(options.heads, options.network, afresh, self.device)
        sizes = [math.prod(self.inputs.shape), *[options.width] * options.depth, self.inputs.actions + options.dueling]
        weights = options.heads * int(np.dot(sizes[:-1], sizes[1:]))
        limits.check_size(weights, limits.CELLS, "weights", "Use fewer heads or a smaller network.")
        return Perceptrons(options.heads, sizes, self.device)

    def _check_outputs(self) -> None:
        x, outputs = np.zeros((2, *self.inputs.shape), np.float32), self.inputs.actions + self.options.dueling
        try:
            found: Any = tuple(self.online(self._tensor(x)).shape[1:])
        except (RuntimeError, TypeError, ValueError) as error:
            found = f"an error ({error})"
        if found != (2, outputs):
            meaning = "a number for each action" + ", and then the state's value" * self.options.dueling
            raise InputError(
                f"for a batch of shape {x.shape}, the network gave {found}. It must give {(2, outputs)}: {meaning}."
            )


def _device(name: str) -> torch.device:
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"PyTorch cannot use the device {quote(name)} ({str(error).splitlines()[0]}). Try cpu."
        ) from None
    return torch.device(name)
