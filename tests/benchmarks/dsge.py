"""The New Keynesian model on US data, by each sampler, and a medium-scale model.

python tests/benchmarks/dsge.py DATA_FOLDER
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measures import keynesian_data, read, seconds
from scipy import io, signal

import cultivars as cv
from cultivars.sampling.diagnostics import ess_bulk

sys.path.append(str(Path(__file__).parents[1]))
import dsge_models

DYNARE_DRAWS = 20_000
DYNARE_FAMILIES = {
    "gamma": "gamma_pdf",
    "beta": "beta_pdf",
    "normal": "normal_pdf",
    "invgamma": "inv_gamma2_pdf",
}


def keynesian_model(folder):
    data, priors = keynesian_data(folder).loc["1984":"2007"], dsge_models.new_keynesian_priors()
    return cv.PerturbationDSGE(**dsge_models.new_keynesian(), priors=priors, data=data)


def densities_per_second(folder, calls=2000):
    model = keynesian_model(folder).with_data(keynesian_data(folder)[:200])

    return calls / seconds(lambda _: [model.log_posterior({"tau": 2.1}) for _ in range(calls)])


def dynare_text(model):
    """The same model, with a random-walk scale that was tuned by hand. `growth` is a keyword."""
    spec, priors = model.system.spec, []
    for name, prior in model.priors.items():
        moments = f"{DYNARE_FAMILIES[prior.family]}, {prior._whole.mean()}, {prior._whole.std()}"
        priors.append(f"{name.replace('sig_', 'stderr e_')}, {spec.calibration[name]},,, {moments}")
    fixed = {name: value for name, value in spec.calibration.items() if "sig_" not in name}
    common = "datafile='rows.mat', prior_trunc=0, nograph, nodiagnostic"
    sampling = f"mh_replic={DYNARE_DRAWS}, mh_nblocks=1, mh_jscale=0.55"
    statements = [
        f"var {' '.join(spec.variables)}",
        f"varexo {' '.join(spec.shocks)}",
        f"parameters {' '.join(fixed)}",
        *(f"{name} = {value}" for name, value in fixed.items()),
        *("model(linear)", "#beta = 1/(1 + r_a/400)", *spec.texts, "end"),
        *("estimated_params", *priors, "end"),
        f"varobs {' '.join(model.names)}",
        f"estimation({common}, mh_replic=0)",
        "began = cputime",
        f"estimation({common}, mode_file='nk/Output/nk_mode', mode_compute=0, {sampling})",
        "elapsed = cputime - began",
        "save('-mat', 'elapsed.mat', 'elapsed')",
    ]
    return "".join(f"{statement};\n" for statement in statements).replace("growth", "dy")


def dynare_speed(dynare, folder):
    """The least ESS a second of Dynare's sampler, without its search for the mode."""
    model = keynesian_model(folder)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        (work / "nk.mod").write_text(dynare_text(model))
        columns = model.data.to_frame().rename(columns={"growth": "dy"}).to_dict("list")
        io.savemat(work / "rows.mat", columns, oned_as="column")
        command = ["octave-cli", "--path", dynare, "--eval", "dynare nk"]
        subprocess.run(
            command,
            cwd=work,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            stdout=sys.stderr,
            check=True,
        )
        parts = sorted(work.glob("nk/metropolis/nk_mh*_blck1.mat"))
        draws = np.vstack([io.loadmat(part)["x2"] for part in parts])[DYNARE_DRAWS // 10 :]
        return ess_bulk(draws[None]).min() / io.loadmat(work / "elapsed.mat")["elapsed"].item()


def medium_data(folder):
    """Per head, for a population that grows 0.37% a quarter."""
    us = read(folder, "us_growth.csv").loc["1966":"2004"] / 4
    real = us[["GDPC1", "PCECC96", "GPDIC1"]] - 0.37
    hours = pd.Series(signal.detrend(us["HOANBS"].cumsum()), us.index)
    columns = [real, us["COMPRNFB"], hours, us["GDPCTPI"], us["FEDFUNDS"]]
    return pd.concat(columns, axis=1).set_axis(dsge_models.SEVEN_OBSERVED, axis=1)


def report(label, model, **options):
    began = time.process_time()
    fit = model.fit(seed=0, **options)
    elapsed, least = time.process_time() - began, fit.summary()["ess_bulk"].min()
    print(f"{label}: {elapsed:.1f} s, least ESS {least:.0f}, {least / elapsed:.1f} a second")
    return fit


def main(folder):
    model = keynesian_model(folder)
    print(f"Log likelihood {model.log_likelihood():.6f}, log prior {model.log_prior():.6f}")
    for sampler in ("nuts", "auto"):
        model.fit(20, n_burn=10, sampler=sampler)
        fit = report(f"New Keynesian, {sampler}", model, sampler=sampler)
    print(fit.summary(), *(fit.marginal_likelihood(m, seed=0) for m in ("mhm", "bridge")), sep="\n")
    began, priors = time.process_time(), dsge_models.smets_wouters_priors()
    medium = cv.PerturbationDSGE(
        **dsge_models.smets_wouters(), priors=priors, data=medium_data(folder)
    )
    print(f"Smets-Wouters: {medium.log_likelihood():.1f} after {time.process_time() - began:.1f} s")
    fit = report("Smets-Wouters", medium, n_draws=500, n_burn=0, n_chains=4)
    print(fit.convergence(), fit.summary(), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1])
