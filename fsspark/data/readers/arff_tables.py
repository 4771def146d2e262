"""Weka's ARFF, dense or sparse, by liac-arff. The declared types hold, and the last attribute is the default label."""

import re
from collections.abc import Iterable, Iterator

import pyarrow as pa

from fsspark.data.names import Header
from fsspark.data.readers.streams import decoded, short_lines
from fsspark.data.records import BATCH_BYTES, Reading, Records
from fsspark.maths.arrays import gathered


def read_arff(chunks: Iterable[bytes], reading: Reading) -> Iterator[Records]:
    import arff

    lines = (line.removeprefix("\ufeff") for line in decoded(short_lines(chunks, reading), reading))
    try:
        content = arff.load(map(_dates_as_strings, lines), return_type=arff.DENSE_GEN)
        names = [name for name, _ in content["attributes"]]
        kinds = [pa.float64() if kind in ("NUMERIC", "REAL") else pa.string() for _, kind in content["attributes"]]
        nominal = {name for name, kind in content["attributes"] if isinstance(kind, list)}
        label = Header(names).label(reading.options) or (None if reading.options.label_column else names[-1])
        for rows in gathered(content["data"], lambda row: 8 * len(row) + len(str(row[0])), BATCH_BYTES):
            reading.log.categorical |= nominal
            columns = [pa.array(cells).cast(kind) for cells, kind in zip(zip(*rows, strict=True), kinds, strict=True)]
            yield reading.batch(pa.table(columns, names=names))._replace(label=label)
    except UnicodeError as error:
        raise reading.undecodable(error, 0) from None
    except arff.ArffException as error:
        raise reading.refuse(None, f"this is not valid ARFF: {error} Correct it.") from None


def _dates_as_strings(line: str) -> str:
    """liac-arff knows no date type. As strings, the dates are read as those of any other table."""
    return re.sub(r"""(?i)^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)date\b.*""", r"\1string", line)
