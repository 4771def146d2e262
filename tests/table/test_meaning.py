"""Labels and cells are read for what they mean, and the screens judge by evidence."""

import io
import pickle
import warnings
import zipfile
from itertools import groupby

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.sparse import csr_matrix
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import mutual_info_score

import fsspark
from fsspark.sklearn import ColumnSelector
from tests.support import ROOT, read, rows_of, write_csv

CASES = ROOT / "tests" / "cases"


def select(source, method="ig", k=None, **options):
    """The selection, which must draw no warning but of leaks and of chance."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", fsspark.FsSparkWarning)
        source = CASES / source if isinstance(source, str) else source
        selection = fsspark.select(read(source, table=True, **options), method, k)
    said = [str(each.message) for each in caught if each.category is fsspark.FsSparkWarning]
    assert [line for line in said if "leak" not in line and "chance" not in line] == []
    return selection


def result(selection):
    return selection.features, selection.scores, selection.bins, selection.about["categories"]


def served(selection, frame, values="codes"):
    return selection.vectorise(frame, values).toarray().ravel().tolist()


def reasons(selection):
    return {row["feature"]: row["reason"] for row in selection.tables["columns"].to_pylist()}


def bits(one, other):
    return mutual_info_score(one, other) / np.log(2)


@pytest.fixture
def clean():
    return pd.read_csv(CASES / "labels" / "clean.csv")


@pytest.mark.parametrize("name", ["labels/letter-case.csv", "cells/letter-case.csv"])
@pytest.mark.parametrize("method", ["ig", "auto"])
def test_letter_case_gives_the_clean_result(name, method):
    found = select(name, method)
    expected = select("labels/clean.csv", method)
    assert result(found) == result(expected)
    assert served(found, pd.read_csv(CASES / name)) == served(expected, pd.read_csv(CASES / "labels" / "clean.csv"))


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        ("1 1 1.0 0 0.0 0", {}, {"0": 3, "1": 3}),
        ("a. ab ab. ab Spam SPAM Spam", {}, {"a.": 1, "ab": 3, "Spam": 3}),
        ("Spam spam ham", {"fold_labels": False}, {"Spam": 1, "ham": 1, "spam": 1}),
        ("A a b", {}, {"A": 1, "a": 1, "b": 1}),
        ("yes no NA n/a", {}, {"no": 1, "yes": 1}),
        ("0 1 NA", {}, {"0": 1, "1": 1}),
        ("EU NA", {}, {"EU": 1, "NA": 1}),
    ],
)
def test_the_classes_of_labels(labels, options, expected):
    frame = pd.DataFrame({"label": labels.split(), "text": "some words"})
    assert fsspark.count(read(frame, **options)).totals.sizes == expected


def test_a_test_set_takes_the_training_sets_spellings(clean):
    train = read(clean, table=True)
    plain, shouted = (
        fsspark.evaluate(train, ["ig"], [1], read(test, table=True))
        for test in (clean, clean.assign(label=clean.label.str.upper()))
    )
    assert plain == shouted


def test_a_night_in_another_spelling_gives_what_a_full_run_does(cli, tmp_path):
    for night, spelling in enumerate(["spam", "SPAM", "spam", "SPAM"]):
        write_csv(tmp_path / "in" / f"{night}.csv", [(spelling, "buy now"), ("ham", "see you")] * (2 + night))
        done = cli("rescore", tmp_path / "in", "--max-vanished", 1)
        full = cli("select", tmp_path / "in", out=tmp_path / "full")
        assert done.manifest["categories"] == full.manifest["categories"]
        assert len(done.manifest["categories"]) == 2
        assert rows_of(done.folder / "scores.parquet") == rows_of(full.folder / "scores.parquet")


def test_amounts_are_a_numeric_target_and_class_numbers_are_not(cli, clean):
    assert sorted(select("labels/amount-target-as-classes.csv", "auto", "auto").features) == ["hour", "temp"]
    assert select(clean.assign(label=18 + clean.index % 60)).about["target"] == "numeric"
    assert len(cli("select", CASES / "labels" / "class-numbers.csv", "--table").manifest["categories"]) == 26


def test_matrices_as_targets():
    frame = pd.read_csv(CASES / "labels" / "several-numeric-targets.csv")
    X = frame[list("abcd")]
    signs = np.sign(frame[["a", "b"]].to_numpy() + 0.001)
    assert ColumnSelector("ig", 2).fit(X, signs).get_feature_names_out().tolist() == ["a", "b"]
    for y, kind in ((frame[["u", "v"]], "continuous-multioutput"), (X.round().astype(int), "multiclass-multioutput")):
        with pytest.raises(ValueError, match=kind):
            ColumnSelector().fit(X, y)


def test_indexes_in_another_order():
    frame = pd.read_csv(CASES / "labels" / "misaligned-x-and-y.csv")
    with pytest.warns(fsspark.FsSparkWarning, match="differ in order"):
        ColumnSelector().fit(frame.drop(columns="y").sort_values("a"), frame.y)


def test_genotypes_stay_apart(cli):
    folder = cli("select", CASES / "cells" / "genotypes.csv", "--table", "-k", 1).folder
    assert fsspark.Selection.load(folder / "selection.json").bins[0].words == ("AA", "Aa", "aa")


@pytest.mark.parametrize("spelling", ["{}", "{} bhp", "{},5"])
def test_words_among_numbers_are_values_of_their_own(spelling):
    cells = [spelling.format(at) for at in range(40)] + ["A"] * 10 + ["13 15"] * 10 + [None] * 10
    groups = np.repeat([0, 1, 2, 3, 4], [20, 20, 10, 10, 10])
    frame = pd.DataFrame({"boat": cells, "label": np.array(list("pqrst"))[groups]})
    selection = select(frame)
    assert selection.scores == pytest.approx([bits(groups, groups)])
    assert selection.df == [60]
    new = pd.DataFrame({"boat": [spelling.format(3), spelling.format(77), "13 15", "A", None, "never seen"]})
    reloaded = fsspark.Selection.from_json(selection.to_json())
    assert served(reloaded, new) == [0, 1, 2, 3, 4, 5]


def test_a_word_in_a_numeric_target_is_refused_by_name():
    with pytest.raises(fsspark.InputError, match="'1 or 2'"):
        select("cells/words-among-numbers.csv", label="x", target="numeric")


@pytest.mark.parametrize("method", ["ig", "auto"])
@pytest.mark.parametrize(
    ("name", "best"),
    [
        ("words-among-numbers.csv", "x"),
        ("two-date-spellings.csv", "day"),
        ("durations.xlsx", None),
        ("named-time-zones.csv", "opened"),
        ("local-amounts.csv", "income"),
    ],
)
def test_quantities_in_many_spellings_rank_first(name, best, method):
    selection = select(f"cells/{name}", method)
    assert selection.bins[0].cuts
    assert selection.features[0] == best if best else selection.features[0] not in ("weak", "noise")


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["2h 50m", "19h", "45m", "1 day, 2:03:04"], [10200, 68400, 2700, 93784]),
        (["1970-01-01 20:00 EDT", "1970-01-01 01:00:00 CET", "1970-01-01 00:01 UTC"], [86400, 0, 60]),
        (["R$ 1.234,50", "US$ 3,25", "EUR 7,00"], [1234.5, 3.25, 7]),
        (["02 Jan 1970", "1970-01-03", "14/01/1970"], [86400, 172800, 1123200]),
    ],
)
def test_what_a_spelling_is_worth(cells, numbers):
    frame = pd.DataFrame({"x": cells * 2, "label": ["a", "b"] * len(cells)})
    assert served(select(frame), frame[: len(cells)], "raw") == numbers


def test_days_and_months_in_both_orders_are_refused():
    with pytest.raises(fsspark.InputError, match="'01/02/2020' the day or the month"):
        select(pd.DataFrame({"x": ["13/01/2020", "01/14/2020", "01/02/2020"], "label": list("aba")}))


def test_a_typed_number_has_no_locale(cli, tmp_path):
    folder = CASES / "cells" / "typed-number-read-as-thousands"
    cli("select", folder / "train.csv", "--table", out=tmp_path / "fitted")
    pd.DataFrame({"weight": [52.125, 52.12]}).to_excel(tmp_path / "new.xlsx", index=False)
    for new in (folder / "new.jsonl", tmp_path / "new.xlsx"):
        done = cli("transform", new, "--selection", tmp_path / "fitted", "--values", "raw")
        found = pd.read_parquet(done.folder / "vectors.parquet").features
        assert [row["values"][0] for row in found] == [52.125, 52.12]


def test_a_point_that_may_mark_thousands():
    with pytest.raises(fsspark.InputError, match="decimals or thousands"):
        select("cells/dot-thousands.csv")
    assert min(select("cells/dot-thousands.csv", decimal=",").bins[0].cuts) > 100


def test_zero_padded_codes_are_words():
    frame = pd.read_csv(CASES / "cells" / "codes-merged-as-numbers.csv", dtype=str)
    assert select("cells/codes-merged-as-numbers.csv", k=1).scores == pytest.approx([bits(frame.code, frame.label)])


def test_zero_padded_amounts_are_numbers(clean):
    padded = clean.assign(x=[f"{100 * (x + 5) + at / 1000:09.3f}" for at, x in enumerate(clean.x)])
    assert result(select(padded)) == result(select(padded.astype({"x": float})))


@pytest.mark.parametrize("method", ["relieff", "f-test", "least-squares", "rfe"])
def test_infinities_hide_no_column(method):
    assert select("cells/infinities.csv", method).features[0] == "ratio"


def test_infinities_in_an_evaluation():
    found = fsspark.evaluate(read(CASES / "cells" / "infinities.csv", table=True), ["ig"], [1])
    assert found.recommendation["features"] == ["ratio"]


def test_intervals_are_categories():
    frame = pd.read_csv(CASES / "cells" / "interval-categories.csv")
    frame["age"] = pd.cut(frame.age, 4)
    assert select(frame, k=1).scores == pytest.approx([bits(frame.age.cat.codes, frame.label)])


def test_columns_whose_names_are_numbers():
    frame = pd.read_csv(CASES / "cells" / "non-string-names-reordered.csv")
    X = frame.drop(columns="y").set_axis([10, 20, 30, 40], axis=1)
    selector = ColumnSelector(k=1).fit(X, frame.y)
    assert selector.transform(X[[40, 30, 20, 10]]).ravel().tolist() == frame.c.tolist()


def test_merged_cells():
    found, expected = (select(f"cells/merged-cells/{name}", label="sales") for name in ("data.xlsx", "same.csv"))
    assert result(found) == result(expected)


def test_a_row_of_totals(cli, tmp_path):
    path = CASES / "cells" / "totals-row.xlsx"
    pd.read_excel(path).to_csv(tmp_path / "totals.csv", index=False)
    for file in (path, tmp_path / "totals.csv"):
        done = cli(
            "select", file, "--table", "--label-column", "sales", "--exclude", "shop", "-m", "f-test", "--p-value", 0.01
        )
        assert fsspark.load(tmp_path / "out").selection.features == ["staff"]
        assert "sums the others" in done.err


def test_a_record_named_total_stays(tmp_path):
    rows = [("Shell", 5, "a"), ("BP", 7, "b"), ("Eni", 2, "a"), ("Total", 9, "b")]
    assert select(write_csv(tmp_path / "oil.csv", rows, ("firm", "wells", "label"))).documents == 4


@pytest.mark.parametrize(
    ("name", "cause"), [("formulas-without-values.xlsx", "formula in"), ("extra-header-rows.tab", "lines 2 and 3")]
)
def test_the_cause_is_named(refused, name, cause):
    assert cause in refused("select", CASES / "cells" / name, "--table")


def test_a_far_cell_matters_only_on_the_sheet_that_is_read(tmp_path, clean):
    with pd.ExcelWriter(book := io.BytesIO()) as writer:
        clean.to_excel(writer, sheet_name="near", index=False)
        clean.to_excel(writer, sheet_name="far", index=False)
        writer.sheets["far"]["ZZ900000"] = 1
    with zipfile.ZipFile(book) as old, zipfile.ZipFile(tmp_path / "book.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'<dimension ref="A1:ZZ900000"', b"<unknown"))
    assert result(select(tmp_path / "book.xlsx")) == result(select(clean))
    with pytest.raises(fsspark.InputError, match="over the limit"):
        select(tmp_path / "book.xlsx", sheet="far")


def test_a_bad_row_of_arff_can_be_skipped(cli, refused):
    words = ("select", CASES / "cells" / "arff-refusals.arff", "--table")
    done = cli(*words, "--on-bad-record", "skip")
    assert done.manifest["documents"] == 21
    assert '"at": 25' in (done.folder / "rejected.json").read_text()
    assert "line 25:" in refused(*words)


def test_fractions_and_dates_in_arff(tmp_path):
    header = "@relation r\n@attribute n integer\n@attribute d date \"yyyyMMdd'T'HHmm\"\n@attribute class {a,b}\n@data\n"
    (tmp_path / "in.arff").write_text(header + "1.5,19700102T0000,a\n2,19700101T0001,b\n1.5,19700101T0001,b\n")
    assert {coding.name: coding.numbers for coding in select(tmp_path / "in.arff").bins} == {
        "n": (1.5, 2),
        "d": (60, 86400),
    }


def test_negations_are_no_stop_words():
    corpus = read(CASES / "cells" / "stop-words-and-ngrams.csv", stop_words="english", ngrams=2)
    assert {"not", "not clean"} <= set(fsspark.score(corpus).feature)


@pytest.mark.parametrize("words", [["select", "-m", "ig"], ["select", "-m", "jmi"], ["search", "--strategy", "greedy"]])
def test_an_identifier_is_screened_out_unless_it_is_included(cli, tmp_path, words):
    for more, expected in (([], False), (["--include", "customer"], True)):
        cli(words[0], CASES / "screens" / "identifier.csv", "--table", *words[1:], *more)
        assert ("customer" in fsspark.load(tmp_path / "out").selection.features) == expected


def test_a_number_is_an_identifier_by_its_name_and_its_values():
    assert select("screens/identifier-screen.csv").features[0] == "year"
    assert reasons(select("screens/index-that-restarts.csv"))["index"].startswith("identifier")


def test_why_a_column_of_lone_values_is_left_out(clean):
    rows = clean.index
    found = reasons(
        select(
            clean.assign(
                app=[f"App {at // 2 if at < 100 else at}" for at in rows],
                note=[f"The parcel came on day {at} and it was wet" for at in rows],
                place=[f"{10 + at // 50}°{10 + at % 50}'N" for at in rows],
            )
        )
    )
    assert [found[name].partition(":")[0] for name in ("app", "note", "place")] == ["identifier", "free text", "unread"]
    assert "text-column" in found["note"]
    assert "99°99'N" in found["place"]


def test_a_constant_but_for_rounding():
    assert reasons(select("screens/constant-but-for-rounding.csv"))["k"].startswith("constant")


@pytest.mark.parametrize("method", ["auto", "jmi", "cmim", "mrmr", "relieff", "least-squares"])
def test_a_suspect_changes_nothing_about_the_other_columns(method):
    found = select("screens/two-leaks.csv", method)
    expected = select("screens/two-leaks.csv", method, exclude=["closed", "paid"])
    assert found.features[0] == "closed"
    assert found.features[2:] == expected.features
    assert found.scores[2:] == expected.scores


@pytest.mark.parametrize(
    ("path", "label", "suspects"),
    [
        ("screens/leak-of-numeric-target.csv", "label", ["invoiced"]),
        ("screens/leak-by-being-filled.csv", "label", ["filled"]),
        ("business/crashes.csv", "dead", ["injSeverity"]),
        ("business/telco.csv", "Churn", []),
        ("business/ames.csv", "SalePrice", []),
    ],
)
def test_the_suspects(request, path, label, suspects):
    folder = request.getfixturevalue("data") if path.startswith("business") else CASES
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = reasons(fsspark.select(read(folder / path, table=True, label=label), "ig"))
    assert [name for name, reason in found.items() if "leak" in reason] == suspects


def dressed(frame, random):
    def each(cells, *spellings):
        chosen = random.choice(
            len(spellings), len(cells), p=[0.7, *[0.3 / (len(spellings) - 1)] * (len(spellings) - 1)]
        )
        return [spellings[at](cell) for at, cell in zip(chosen, cells, strict=True)]

    cases = (str, str.upper, str.title, " {} ".format)
    return frame.assign(
        label=each(frame.label, *cases),
        plan=each(frame.plan, *cases),
        paid=each(frame.paid, lambda cell: str(cell).lower(), str, lambda cell: str(cell).upper()),
        day=each(frame.day, *(f"{{:{form}}}".format for form in ("%Y-%m-%d", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d"))),
        amount=each(frame.amount, str, "{:,.2f}".format, "${:.2f}".format, " {} ".format),
    )


def save_as_a_report(frame, path):
    """With each run of equal plans merged, and a row of totals."""
    frame = frame.sort_values("plan", kind="stable")
    totals = {frame.columns[0]: "Total"} | frame.select_dtypes("number").sum().to_dict()
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.concat([frame, pd.DataFrame([totals])]).to_excel(book, index=False)
        column = frame.columns.get_loc("plan") + 1
        row = 2
        for _, run in groupby(frame.plan):
            last = row + len(list(run)) - 1
            book.sheets["Sheet1"].merge_cells(start_row=row, end_row=last, start_column=column, end_column=column)
            row = last + 1


@pytest.mark.parametrize("seed", range(12))
def test_a_dressed_table_gives_the_clean_ones_result(tmp_path, clean, seed):
    random = np.random.default_rng(seed)
    yes = clean.label == "yes"
    frame = clean.assign(
        paid=random.random(400) < 0.3 + 0.3 * yes,
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(90, size=400) + 40 * yes, "D"),
        amount=(random.integers(90_000, 300_000, 400) + 50_000 * yes) / 100,
    )
    varied = dressed(frame, random)
    path = tmp_path / f"varied.{('csv', 'jsonl', 'xlsx')[seed % 3]}"
    if seed > 5 and path.suffix == ".xlsx":
        save_as_a_report(varied[["paid", *varied.columns.drop("paid")]], path)
    elif seed > 5:
        numbers = frame.select_dtypes("number")
        frame = varied = numbers.mask(random.random(numbers.shape) < 0.4, 0).set_axis(
            map(str, range(numbers.shape[1])), axis=1
        )
        dump_svmlight_file(frame.to_numpy(), yes, str(path := tmp_path / "varied.libsvm"))
        frame = frame.assign(label=yes.astype(int))
    elif path.suffix == ".jsonl":
        varied.to_json(path, orient="records", lines=True)
    else:
        (varied.to_csv if path.suffix == ".csv" else varied.to_excel)(path, index=False)
    found, expected = (select(source, ("ig", "auto")[seed % 2]) for source in (path, frame))
    assert found.features == expected.features
    assert found.scores == expected.scores
    assert served(found, varied) == served(expected, frame)


def test_a_word_in_one_row_is_not_stored_and_stops_no_fold(clean):
    frame = clean.astype({"x": str})
    frame.loc[[3, 7], "x"] = ["ask Kim", "call Ali"]
    selection = select(frame)
    assert selection.features[0] == "x"
    assert selection.df[0] == 400
    assert "Kim" not in selection.to_text()
    assert fsspark.evaluate(read(frame[4:], table=True), ["jmi"], [1]).recommendation["features"] == ["x"]


ZEROS = CASES / "labels" / "all-zero-label-rows.csv"


@pytest.mark.parametrize("form", ["columns", "lists"])
@pytest.mark.parametrize("method", ["ig-round-robin", "ig-max"])
def test_a_row_of_zeros_is_a_negative_for_every_label(form, method):
    frame = pd.read_csv(ZEROS)
    lists = frame[["text"]].assign(label=frame[["rude", "insult"]].to_numpy().tolist())
    corpus = read(ZEROS, label_columns=["rude", "insult"]) if form == "columns" else read(lists)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fsspark.FsSparkWarning)  # of `fool` as a leak
        found = fsspark.select(corpus, method, 1)
    assert found.documents == 300
    assert found.features == ["fool"]
    assert found.scores == pytest.approx([bits(frame.rude, frame.text.str.contains("fool"))])
    assert list(found.about["categories"].values()) in (
        frame[pair].sum().tolist() for pair in (["rude", "insult"], ["insult", "rude"])
    )


def test_blank_indicators_are_no_label():
    frame = pd.DataFrame({"text": ["a b", "a", "b", "a"], "x": ["1", "0", "0", ""], "y": ["1", "1", "0", ""]})
    with pytest.warns(fsspark.FsSparkWarning, match="Left out 1 "):
        assert fsspark.select(read(frame, label_columns=["x", "y"]), "ig", 1).documents == 3


@pytest.mark.parametrize(("count", "labels"), [("2", {"happy", "loud"}), ("-1", {"key"})])
def test_the_labels_that_meka_declares(tmp_path, count, labels):
    path = tmp_path / "songs.arff"
    path.write_text((CASES / "labels" / "arff-meka-labels.arff").read_text().replace("-C 2", f"-C {count}"))
    found = select(path, k=5 - len(labels))
    assert set(found.features) == {"happy", "loud", "tempo", "volume", "key"} - labels
    assert set(found.about["categories"]) - {"(none)"} == labels


def test_sparse_amounts_give_what_the_dense_table_does(cli, tmp_path):
    frame = pd.read_csv(CASES / "cells" / "sparse-values-ignored.csv")
    X = frame.drop(columns="y").to_numpy()
    y = frame.y
    dense, sparse = (ColumnSelector("ig", 3).fit(form(X), y).selection_ for form in (np.asarray, csr_matrix))
    assert sparse.features[0] == "2"
    assert sparse.scores == dense.scores
    dump_svmlight_file(X, y, str(path := tmp_path / "dense.libsvm"))
    for command in ("select", "rescore"):
        run = cli(command, path, "-m", "ig", "-k", 3, out=tmp_path / command).folder
        assert fsspark.load(run).selection.scores == dense.scores
    assert cli("select", path, "-m", "ig", "--no-table").manifest["kind"] == "sparse"
    assert cli("evaluate", path, "-m", "ig", "-k", 1).manifest["evaluation"]["recommendation"]["features"] == ["2"]


@pytest.mark.parametrize(
    ("form", "kind"), [("counts", "sparse"), ("tf-idf", "sparse"), ("unscaled", "sparse"), ("dummies", "table")]
)
def test_counts_and_weights_of_terms_are_judged_by_presence(form, kind):
    random = np.random.default_rng(0)
    counts = csr_matrix(random.poisson(2 / np.arange(1, 201), (300, 200)))
    y = random.integers(2, size=300)
    X = {
        "counts": counts,
        "tf-idf": TfidfTransformer().fit_transform(counts),
        "unscaled": TfidfTransformer(norm=None).fit_transform(counts),
        "dummies": csr_matrix(np.column_stack([counts.toarray() > 0, random.integers(18, 90, 300)])),
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fsspark.FsSparkWarning)
        assert ColumnSelector("chi2", 3).fit(X[form], y).selection_.kind == kind


def terms(source, **options):
    found = fsspark.select(read(source, min_df=1, **options), "df", percent=100)
    return dict(zip(found.features, found.df, strict=True))


def test_markup_is_no_term():
    found = terms(CASES / "cells" / "html-and-urls.csv")
    assert found["café"] == 8
    assert {"br", "amp", "eacute", "p"} & set(found) == set()


@pytest.mark.parametrize("ngrams", [1, 2])
@pytest.mark.parametrize(
    ("text", "strip", "words"),
    [
        ('<div class="a>b">one</div><STYLE>p {x: y}</STYLE><!-- no -->two', (), "one two"),
        ("fish &amp; chips &#x41;&#66; &copying;", (), "fish chips ab copying"),
        ("<p>&amp;lt;</p>", (), "lt"),
        ("vector<int> if a <b and c> d", (), "vector int if a b and c d"),
        ("&lt;IBM> rose", (), "lt ibm rose"),
        ("see https://x.org/a?b=1 or kim@x.org @kim", ("urls", "emails", "handles"), "see or"),
        ("kim@x.org @ali", ("handles",), "kim x org"),
    ],
)
def test_what_is_left_of_a_text(text, strip, words, ngrams):
    corpus = read(pd.DataFrame({"text": [text]}), min_df=1, strip=strip, ngrams=ngrams)
    found = pickle.loads(pickle.dumps(fsspark.select(corpus, "df", percent=100)))
    assert {term for term in found.features if " " not in term} == set(words.split())
    assert found.vectorise([text], "binary").sum() == len(found)


def test_no_ngram_spans_two_columns():
    frame = pd.DataFrame({"title": ["late parcel", None], "body": ["no refund", "no\nrefund"]})
    found = terms(frame, text=["title", "body"], ngrams=2)
    assert {term: df for term, df in found.items() if " " in term} == {"late parcel": 1, "no refund": 2}


@pytest.mark.parametrize(("ngrams", "left"), [(2, {"on", "the", "on time"}), (3, {"on", "the", "on the", "on time"})])
def test_a_banned_phrase_takes_the_pieces_that_occur_only_in_it(ngrams, left):
    frame = pd.DataFrame({"text": ["on the fleet", "on the fleet", "on the", "on time"]})
    assert set(terms(frame, ngrams=ngrams, ban=["on the fleet"])) == left | {"time"}


def test_a_label_in_the_text_is_a_suspect_and_changes_nothing_else():
    corpus = read(CASES / "screens" / "label-in-text.csv")
    with pytest.warns(fsspark.FsSparkWarning, match="'billing', 'network' may be a leak"):
        found = fsspark.select(corpus, "jmi", 6)
    others = fsspark.select(corpus, "jmi", 4, ban=["billing", "network"])
    assert found.features == ["billing", "network", *others.features]
    assert found.scores[2:] == others.scores


@pytest.mark.parametrize("name", ["reuters", "intents", "films"])
def test_honest_words_are_no_suspects(data, name):
    assert fsspark.select(read(data / name / "train.parquet"), "ig", 5).about["warnings"] == []


def test_text_that_parquet_stores_once_is_read_a_little_at_a_time(tmp_path):
    text = pa.DictionaryArray.from_arrays([0, 1] * 100, ["late " * 200_000, "fine"])
    pq.write_table(pa.table({"text": text}), path := tmp_path / "repeated.parquet", store_schema=False)
    sizes = read(path).scan(lambda batches: ((len(batch), batch.content.nbytes) for batch in batches)).collect()
    assert sum(rows for rows, _ in sizes) == 200
    assert max(size for _, size in sizes) < 40e6


def test_a_row_of_units_and_wide_digits_change_nothing(tmp_path, clean):
    varied = clean.astype(str)
    varied.loc[0, "x"] = varied.x[0].translate({code: code + 0xFEE0 for code in b"0123456789"})
    pd.concat([pd.DataFrame({"x": ["(kg)"]}), varied])[clean.columns].to_csv(tmp_path / "in.csv", index=False)
    found = select(tmp_path / "in.csv")
    expected = select(clean)
    assert result(found) == result(expected)
    assert found.df == expected.df


@pytest.mark.parametrize(
    ("path", "label", "measure"),
    [
        ("business/telco.csv", "Churn", "f1-micro"),
        ("tables/madelon_valid.csv", None, "f1-micro"),
        ("tables/vote.csv", None, "inconsistency"),
        ("tables/parity.csv", None, "inconsistency"),
    ],
)
def test_a_search_takes_a_measure_that_shows_something(data, path, label, measure):
    found = fsspark.search(read(data / path, label=label, table=True), "greedy")
    assert found.details["search"]["measure"] == [measure]
    assert found.about["warnings"] == []
