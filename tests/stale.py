"""The classic bug of mixture samplers (Del Negro and Primiceri 2015), planted in any sweep."""

from contextlib import contextmanager, suppress
from dataclasses import replace
from unittest.mock import patch

from cultivars.exceptions import NumericalError
from cultivars.kernels import drift_volatility, factor_sv, sv, tvp, ucsv, var_sv, volatility
from cultivars.kernels.mixture import draw_indicators

_SWEEPS = {
    sv.sv_loop: sv.sv_sweep,
    ucsv.ucsv_loop: ucsv.ucsv_sweep,
    var_sv.var_sv_loop: var_sv.var_sv_sweep,
    factor_sv.factor_loop: factor_sv.factor_sweep,
    tvp.tvp_loop: tvp.tvp_sweep,
}


class StaleIndicators:
    """Each path's indicators are drawn after it, and kept while the errors change."""

    def __init__(self):
        self.kept, self.calls = {}, 0

    def draw_volatility(self, rng, prior, mu_mean, squares, errors, at, h):
        logs, self.calls = volatility.log_squares(squares), self.calls + 1
        indicators = self.kept.get(self.calls, draw_indicators(rng, logs, h))
        data = volatility.Observed(squares, errors, logs, indicators)
        drawn = volatility.update_volatility(rng, prior, mu_mean, data, at, h)
        self.kept[self.calls] = draw_indicators(rng, logs, h)
        return drawn

    def draw_column(self, rng, prior, mu_mean, squares, at, paths, j):
        h = paths[:, j].copy()
        drawn = self.draw_volatility(rng, prior, mu_mean, squares, h[:0], at, h)
        paths[:, j] = h
        return drawn

    def __call__(self, sweep):
        """The same sweep, with its outer level interpreted so that it calls the above."""

        def loop(rng, state, arrays, out, span):
            self.kept = {}
            for _ in range(span.first, span.last):
                self.calls = 0
                with suppress(NumericalError):  # the bug can drive a variance to nothing
                    _SWEEPS[sweep.loop].py_func(rng, state, arrays)

        return replace(sweep, loop=loop)


@contextmanager
def stale_indicators():
    """Yields a function that plants the bug in a sweep."""
    bug, each = StaleIndicators(), drift_volatility.draw_each_path.py_func
    with (
        patch.object(sv, "draw_volatility", bug.draw_volatility),
        patch.object(ucsv, "draw_column", bug.draw_column),
        patch.object(var_sv, "draw_column", bug.draw_column),
        patch.object(factor_sv, "draw_column", bug.draw_column),
        patch.object(drift_volatility, "draw_column", bug.draw_column),
        patch.object(tvp, "draw_each_path", each),
    ):
        yield bug
