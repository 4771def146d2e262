"""A selection's SQL gives the values of `vectorise`, on real engines."""

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from psycopg import sql

import fsspark
from tests.servers import postgres
from tests.support import read, reviews

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")
NAMES = ['say "hi"', "it's", "a`b", "x.y", "select", "Größe", "a\\b", "-- ; /*", "two  spaces", "%s {0}", "from", "?"]
WORDS = [
    "gold",
    "O'Brien",
    'a"b',
    "back\\slash",
    "Straße",
    "ΟΔΟΣ",
    "Émile",
    "A",
    "a",
    "Inc.",
    "${env:HOME}",
    "x\ny",
    "%",
]
SOURCE = 'my "table`'


def drawn(random, rows, serving):
    """Return a column of each kind. Those to be served have other spellings, and values that were never seen."""

    def among(values, more=()):
        values = [*values, None, *(more if serving else ())]
        return [values[at] for at in random.integers(len(values), size=rows)]

    amounts = random.normal(size=rows).round(2)
    spellings = [*(word.upper() for word in WORDS), "straße", " gold\t", "\u00a0Gold.", "inc", "E\u0301mile", "", "new"]
    return [
        pa.array(np.where(random.random(rows) < 0.1, np.nan, amounts), pa.float64()),
        pa.array(
            np.where(random.random(rows) < 0.1, random.choice([-999, -998], rows), random.integers(60, size=rows))
        ),
        pa.array(np.where(random.random(rows) < 0.05, np.inf * np.sign(amounts + 0.001), amounts * 1e300)),
        pa.array(among([0.0, 0.1, 1.0, 2.5e-9], [7.0, float(np.float32(0.1)), 1.00000001, 0.1000001]), pa.float64()),
        pa.array(among(WORDS, spellings), pa.string()),
        pa.array(among([True, False]), pa.bool_()),
        pa.array(among(["007", "12", "1.5", "none of these"], ["7", "12.0", "1.50", "13", "unknown"]), pa.string()),
        pa.array(among([10, 20, 2**53 + 1, 2**53 + 2], [30]), pa.int64()),
        pa.array(among([0, 1]), pa.int64()),
        pa.array(among(["p", "q"], ["r"]), pa.string()),
    ]


def fitted(seed):
    """Return a selection of every column of a table with awkward names and values, and rows to serve."""
    random = np.random.default_rng(seed)
    names = [*random.permutation(NAMES)[:8].tolist(), "g1", "g2"]
    table = pa.table(drawn(random, 600, serving=False), names=names)
    label = np.nan_to_num(table[0].to_numpy()) + random.normal(size=600) > 0
    corpus = read(table.append_column("label", [label]), table=True, missing="unknown", feature_group="both=g1,g2")
    selection = fsspark.select(corpus, ["auto", "iv", "jmi"][seed % 3], percent=100)
    served = pa.table(drawn(random, 400, serving=True), names=names)
    cuts = next(own.cuts for own in selection.bins if own.name == names[0])
    served = served.set_column(0, names[0], [np.append(cuts, served[0].to_numpy()[len(cuts) :])])
    return selection, served.append_column("key", [np.arange(400)])


def on_duckdb(table, query, request):
    with duckdb.connect() as connection:
        connection.register(SOURCE, table)
        found = connection.execute(query)
        return [column[0] for column in found.description], found.fetchall()


def on_spark(table, query, request):
    spark = request.getfixturevalue("spark")
    pq.write_table(table, path := request.getfixturevalue("tmp_path") / "served.parquet")
    spark.read.parquet(str(path)).createOrReplaceTempView("`" + SOURCE.replace("`", "``") + "`")
    found = spark.sql(query)
    return found.columns, found.collect()


@pytest.fixture(scope="module")
def server():
    with postgres() as settings:
        yield settings


def on_postgres(table, query, request):
    kinds = {"double": "float8", "int64": "bigint", "string": "text", "bool": "boolean"}
    with psycopg.connect(**request.getfixturevalue("server")) as connection, connection.cursor() as cursor:
        columns = [sql.Identifier(field.name) + sql.SQL(" " + kinds[str(field.type)]) for field in table.schema]
        name = sql.Identifier(SOURCE)
        cursor.execute(sql.SQL("CREATE TEMPORARY TABLE {} ({})").format(name, sql.SQL(", ").join(columns)))
        with cursor.copy(sql.SQL("COPY {} FROM STDIN").format(name)) as copy:
            for row in zip(*table.to_pydict().values(), strict=True):
                copy.write_row(row)
        cursor.execute(query)
        return [column.name for column in cursor.description], cursor.fetchall()


ENGINES = {"duckdb": on_duckdb, "postgres": on_postgres, "spark": on_spark}


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", pytest.param("spark", marks=pytest.mark.slow)])
@pytest.mark.parametrize("seed", range(3))
def test_the_query_gives_the_values_of_vectorise(request, seed, dialect):
    selection, table = fitted(seed)
    assert len(selection) == 9
    for values in ("codes", "woe", "raw"):
        names, rows = ENGINES[dialect](table, selection.to_sql(SOURCE, dialect, values, keep="key"), request)
        assert names == ["key", *selection.features]
        found = pd.DataFrame(
            np.array(sorted(map(tuple, rows), key=lambda row: row[0]), float)[:, 1:], columns=names[1:]
        )
        expected = pd.DataFrame(selection.vectorise(table, values).toarray(), columns=names[1:])
        for name in selection.features:
            wrong = np.flatnonzero(~((found[name] == expected[name]) | (found[name].isna() & expected[name].isna())))
            assert [table.take([at]).to_pylist()[0].get(name) for at in wrong[:5]] == [], (name, values)


def test_a_number_just_at_a_long_cut_is_below_it(request):
    cuts = np.sort(np.random.default_rng(0).normal(size=200))
    table = pa.table({"x": np.repeat(cuts, 2), "label": [0, 1] * 200})
    selection = fsspark.select(read(table, table=True), "ig", 1, cuts=f"x={','.join(map(repr, cuts.tolist()))}")
    _, rows = on_duckdb(table, selection.to_sql(SOURCE), request)
    assert [code for (code,) in rows] == np.arange(200).repeat(2).tolist()


def test_the_command(cli, tmp_path, capsys):
    reviews(0).to_parquet(path := tmp_path / "in.parquet")
    run = cli("select", path, "--table", "--exclude", "title,review", "-k", 2).folder
    capsys.readouterr()
    assert fsspark.cli.main(["sql", str(run), "--from", "main.reviews", "--keep-columns", "label,title"]) == 0
    with duckdb.connect() as connection:
        connection.execute("CREATE TABLE reviews AS FROM read_parquet($path)", {"path": str(path)})
        found = connection.execute(capsys.readouterr().out).df()
    selection = fsspark.load(run).selection
    assert list(found) == ["label", "title", *selection.features]
    assert found[selection.features].to_numpy().tolist() == selection.vectorise(reviews(0)).toarray().tolist()
    assert fsspark.cli.main(["sql", str(run), "--from", "reviews", "--dialect", "postgress"]) == 2
    assert "no dialect 'postgress'. Did you mean 'postgres'?" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        ([f"${at}.50" for at in range(40)], "is spelt with a unit, a currency"),
        ([f"2024-01-{1 + at % 28:02}" for at in range(40)], "is a date"),
        ([{"y": at} for at in range(40)], "comes from a nested column"),
    ],
)
def test_what_sql_cannot_reproduce_is_refused_by_name(cells, why):
    frame = pd.DataFrame({"x": cells, "label": [*"ab"] * 20})
    selection = fsspark.select(read(frame, table=True, include="x.y" if "nested" in why else "x"), "ig", 1)
    with pytest.raises(fsspark.InputError, match=f"cannot reproduce 'x(.y)?' exactly: it {why}"):
        selection.to_sql("t")


def test_names_that_differ_in_case_are_one_where_the_engine_ignores_case():
    selection = fsspark.select(read(pd.DataFrame({"age": [1, 2] * 20, "label": [*"ab"] * 20}), table=True))
    assert '"Age"' in selection.to_sql("people", "postgres", keep="Age")
    with pytest.raises(fsspark.InputError, match="two columns named 'age'"):
        selection.to_sql("people", "duckdb", keep="Age")


def test_a_term_is_refused_and_so_is_a_name_that_would_be_changed():
    with pytest.raises(fsspark.InputError, match="'review:love' exactly: it is a term"):
        fsspark.select(read(reviews(0), table=True, text="review", include="review:love"), k=2).to_sql("t")
    selection = fsspark.select(read(reviews(0)[["stars", "label"]], table=True))
    for source, dialect in (("x" * 64, "postgres"), ("${env:HOME}", "spark")):
        with pytest.raises(fsspark.InputError, match="cannot be written"):
            selection.to_sql(source, dialect)
