"""How the selected features, and the best of the others, fare from period to period."""

from collections.abc import Sequence

import pyarrow as pa

from fsspark.data.checks import has_classes
from fsspark.data.dataset import Dataset
from fsspark.data.features import Candidates
from fsspark.maths.arrays import positions
from fsspark.maths.cutoffs import Cut
from fsspark.table.periods import count_periods

OTHERS = 1000


def by_period(data: Dataset, features: Candidates, selected: Sequence[str]) -> dict[str, pa.Table]:
    """Return the table of periods.parquet under its name, or nothing where the rows have no times."""
    if data.options.time_column is None:
        return {}
    best_features = features.top("ig" if has_classes(data.totals) else "df", Cut(k=min(OTHERS, features.count)))
    wanted_names = list(dict.fromkeys([*selected, *best_features["feature"].to_pylist()]))
    names, _, encoder = features.encoder(wanted_names)
    order = positions(pa.array(wanted_names, pa.string()), names).tolist()
    return {"periods": count_periods(data.corpus, encoder, data.totals).table(names.to_pylist(), order)}
