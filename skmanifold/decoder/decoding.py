"""One call that decodes: from the user's rows, by way of their mode, to a distribution for each."""

from dataclasses import dataclass

import numpy as np

from skmanifold.backend import Backend, own_settings
from skmanifold.decoder.fitted import Fitted
from skmanifold.decoder.methods.base import Follower, Model
from skmanifold.decoder.methods.nodes import decode
from skmanifold.decoder.modes import Mode, check_pace, find_exposure, timed_mode
from skmanifold.decoder.ordering import find_stride
from skmanifold.emissions.emission import Windows
from skmanifold.inputs.activity import Rows
from skmanifold.inputs.labels import warn_set_aside
from skmanifold.inputs.timeline import Clock
from skmanifold.monitor import Monitor, Norms, Screened
from skmanifold.monitor.order import MOST_PAIRS, Order
from skmanifold.monitor.scale import MOST_ROWS, Scale
from skmanifold.posteriors.base import Marginals
from skmanifold.priors import Prior
from skmanifold.rows import dense, spread

# Inputs up to this many rows times nodes are decoded in float64, and larger ones in float32.
SMALL = 2**17
# A posterior keeps up to this many rows times nodes, which is 256 MB.
KEPT = 2**26
# Fewer rows than this do not show how long their bins are.
FEWEST_STAMPS = 4


@dataclass(frozen=True)
class Decoding:
    """A fit, and what the call asks of it. A `prior` or `exposure` of None was not given."""

    fitted: Fitted
    norms: Norms
    clock: Clock
    prior: Prior | None
    inference: str
    lag: int | None
    exposure: float | None
    device: str
    verbose: bool

    @own_settings()
    def decode(self, rows: Rows, once: bool = False) -> Marginals:
        """What is to be read only `once` is not kept."""
        steps, exposure = rows.steps(self.clock), self._exposure(rows)
        mode, misfit = self._mode(rows, steps, exposure), self.norms.misfit
        if misfit and len(steps) >= misfit.fewest_rows and self.prior is None and exposure == 1:
            misfit.check(self._activity(rows, misfit.rows(len(steps))))
        if self.prior is None and self.norms.order and mode.stride > 1:
            model = self.fitted.safest(self.inference, mode, self.device)
        else:
            model = self.fitted.under(self.prior, self.inference, mode, self.device)
        if not mode.timed:
            steps = steps * mode.stride

        double = len(steps) <= 64 or len(steps) * len(model.dynamics.grid.nodes) <= SMALL
        monitor = Monitor.start(self.norms, exposure)
        screened = Screened.inspect(rows.X, steps, monitor, double, causal=self.lag is not None)
        warn_set_aside(screened.set_aside)
        backend = Backend(
            double, device=self.device, verbose=self.verbose, kept=0 if once else KEPT
        )
        as_fitted = model is self.fitted.model and self.lag is None
        models = [model, *self.fitted.companions * as_fitted]
        chains = [(each, Windows(each.emission, screened, steps, self.lag)) for each in models]
        return decode(chains, steps, self.lag, backend)

    @own_settings()
    def follow(self, timed: bool) -> tuple[Model, Follower]:
        """For a stream whose bins come with stamps, or without."""
        exposure, lag = self.exposure or 1.0, self.lag or 0
        mode = Mode(lag, exposure, float(self.clock.rounded(np.array(exposure))) if timed else 1.0)
        mode = mode if self._calibrates_order else Mode(self.fitted.lag, exposure)
        model = self.fitted.under(self.prior, self.inference, mode, self.device)
        return model, model.inference.follow(model, lag, Backend(True, device=self.device))

    @property
    def _calibrates_order(self) -> bool:
        """Whether the lag and the steps matter, and there is a reserve to try them on."""
        return bool(self.fitted.reserve) and (self.prior or self.fitted.model.dynamics).temporal

    def _activity(self, rows: Rows, index: np.ndarray, exposure: float = 1.0) -> np.ndarray:
        """Of some rows, without those that are extreme unless most are."""
        activity = self.norms.screen.read(dense(rows.X[index]), exposure=exposure)
        extreme = self.norms.screen.extreme(activity, exposure)
        activity[extreme & (extreme.mean() < 0.5)] = np.nan
        return activity

    def _exposure(self, rows: Rows) -> float:
        """As given, or as the stamps and the counts together show. Warns of another unit."""
        scale, exposure, n_rows = self.norms.scale, self.exposure, rows.X.shape[0]
        activity = self._activity(rows, spread(n_rows, MOST_ROWS), exposure or 1.0)
        pace = self.clock.pace(rows.stamps) if n_rows >= FEWEST_STAMPS else None
        if exposure is None:
            ratio = scale.ratio(Scale.measure(activity)) if scale and pace else None
            exposure = find_exposure(self.clock, pace, ratio, self.norms.screen.counts)
        else:
            check_pace(self.clock, pace, exposure)
        if scale:
            scale.check(activity, exposure)
        return float(exposure)

    def _mode(self, rows: Rows, steps: np.ndarray, exposure: float) -> Mode:
        """Rows are taken to be in order, unless their stamps or their activity show otherwise."""
        if not self._calibrates_order:
            return Mode(self.fitted.lag, exposure)
        if rows.stamps is not None:
            return timed_mode(steps, self.clock, self.lag, exposure)
        if self.lag is not None:
            return Mode(self.lag, exposure)
        if np.isinf(steps).all():
            return Mode(None, exposure, stride=np.inf)
        order = self.norms.order
        if order is None or self.prior or exposure != 1 or rows.trials.lengths is not None:
            return Mode(None, exposure)
        return Mode(None, exposure, stride=self._stride(rows, order))

    def _stride(self, rows: Rows, order: Order) -> float:
        first = spread(rows.X.shape[0] - 1, MOST_PAIRS)
        if not order.is_rough(self._activity(rows, first), self._activity(rows, first + 1)):
            return 1.0
        index, steps = order.sample(rows.X.shape[0])
        monitor = Monitor.start(self.norms, 1.0)
        bins = Screened.inspect(rows.X[index], steps, monitor, False, False).take(
            slice(0, len(index))
        )
        return find_stride(self.fitted, order, bins, steps, self.device)
