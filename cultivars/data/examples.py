"""The data sets that ship with the package. `bundled/README.md` gives their sources."""

from pathlib import Path

import pandas as pd

from cultivars.arguments import choice
from cultivars.data.files import read_table

EXAMPLES = ("us_macro", "nelson_plosser")


def load_example(name: str) -> pd.DataFrame:
    """A bundled data set, indexed by date.

    "us_macro": US GDP growth, inflation, unemployment and the T-bill rate, in percent, 1959Q2
    to 2009Q3. "nelson_plosser": 14 annual US series to 1988, in logs except `int.rate`; most
    start after 1860.
    """
    return read_table(Path(__file__).parent / "bundled" / f"{choice('name', name, EXAMPLES)}.csv")
