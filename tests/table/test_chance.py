"""Chance is judged by the design of the sample: its weights, copies, subjects and time."""

import numpy as np
import pandas as pd
import pytest

import fsspark
from scripts.benchmarks import draws
from tests.support import CASES, read, rows_of

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")


def case(name, **options):
    return read(CASES / "chance" / name, table=True, **options)


def numbers(random, rows, columns):
    return pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")


@pytest.mark.parametrize("design", draws.DESIGNS)
def test_noise_seldom_gets_through(design):
    """The quick part of `scripts/benchmark calibration`."""
    ways = [(draws.by_default, False), (draws.by_p_value, False), (draws.by_p_value, True)]
    runs = [select(draws.drawn(draws.DESIGNS[design], seed, 0, text)) for select, text in ways for seed in range(6)]
    assert sum(map(bool, runs)) <= 2


@pytest.mark.parametrize("design", ["weights tied to the class", "copies", "subjects", "AR(0.8)"])
def test_what_is_real_is_still_found(design):
    assert set(draws.by_default(draws.drawn(draws.DESIGNS[design], 0, draws.REAL))) == set(draws.REAL_NAMES)


def test_evaluate_does_not_recommend_unrelated_series():
    assert not any(draws.by_advice(draws.drawn(draws.DESIGNS["AR(0.95)"], seed, 0)) for seed in range(3))


@pytest.mark.parametrize("method", ["auto", "ig", "iv", "chi2"])
def test_negatives_that_were_sampled_down_and_weighted_up(method):
    frame = numbers(np.random.default_rng(0), 4000, 10).assign(label=[0, 1] * 2000, w=[100, 1] * 2000)
    frame.iloc[1::2, :4] += [0.3, 0.45, 0.6, 0.8]
    found = fsspark.select(read(frame, table=True, weight_column="w"), method, "auto")
    assert found.features == ["x3", "x2", "x1", "x0"]
    assert fsspark.select(case("iv-weights.csv", weight_column="w"), method, 2).features == ["z", "seg"]


@pytest.mark.parametrize("method", ["auto", "chi2", "jmi"])
def test_counts_give_what_the_repeated_rows_give(method):
    frame = pd.read_csv(CASES / "chance" / "counts.csv")
    repeated = frame.loc[frame.index.repeat(frame["n"])].drop(columns="n")
    found = fsspark.select(case("counts.csv", count_column="n"), method, "auto")
    assert found == fsspark.select(read(repeated, table=True), method, "auto")
    assert set(found.features) == {"plan", "area"}


def test_counts_that_are_given_as_weights_draw_a_warning(cli):
    assert "--count-column" in cli("select", CASES / "chance" / "counts.csv", "--table", "--weight-column", "n").err


@pytest.mark.parametrize("cell", ["-1", "1.5", "", "many"])
def test_a_bad_count_is_refused(refused, tmp_path, cell):
    (path := tmp_path / "in.csv").write_text(f"x,n,label\na,2,yes\nb,{cell},no\n")
    assert "line 3: a count must be a whole number" in refused("select", path, "--table", "--count-column", "n")


@pytest.mark.parametrize("role", ["--count-column", "--weight-column"])
def test_transform_gives_one_vector_for_each_row(cli, tmp_path, role):
    frame = pd.read_csv(CASES / "chance" / "counts.csv")
    frame.loc[0, "n"] = 0
    frame.to_csv(path := tmp_path / "in.csv", index=False)
    fitted = cli("select", path, "--table", role, "n", "-k", 2).folder
    assert len(rows_of(cli("transform", path, "--selection", fitted).folder / "vectors.parquet", "label")) == len(frame)


def test_counts_of_counted_text_can_be_added():
    frame = pd.DataFrame({"text": ["goal win", "bank win", "goal", "bank"], "label": [*"abab"], "n": [3, 5, 7, 2]})
    halves = [fsspark.count(read(half, count_column="n")) for half in (frame[:2], frame[2:])]
    repeated = read(frame.loc[frame.index.repeat(frame["n"]), ["text", "label"]])
    assert fsspark.select(halves[0] + halves[1], "chi2") == fsspark.select(repeated, "chi2")


@pytest.mark.parametrize("method", ["auto", "chi2"])
def test_rows_and_classes_without_weight_change_nothing(method):
    random = np.random.default_rng(0)
    frame = numbers(random, 500, 3).assign(w=random.integers(1, 4, 500))
    frame["label"] = np.where(frame["x0"] + random.normal(size=500) > 0, "a", "b")
    weightless = (numbers(random, 300, 3) + 5).assign(w=0, label=[*"abc"] * 100)
    found = fsspark.select(read(pd.concat([frame, weightless]), table=True, weight_column="w"), method, 3)
    assert found == fsspark.select(read(frame, table=True, weight_column="w"), method, 3)


def test_a_fifth_of_the_rows_twice_with_new_numbers():
    selected = 0
    for seed in range(10):
        random = np.random.default_rng(seed)
        frame = numbers(random, 500, 30).assign(label=random.integers(2, size=500))
        selected += bool(fsspark.select(read(pd.concat([frame, frame[:100]]).assign(id=range(600)), table=True)))
    assert selected == 0


def test_copies_are_known_however_the_file_spells_them(tmp_path):
    random = np.random.default_rng(0)
    frame = numbers(random, 300, 6).round(3)
    frame = frame.assign(label=frame["x0"] + random.normal(size=300) > 0).loc[np.arange(300).repeat(3)]
    frame.to_csv(tmp_path / "in.csv", sep=";", decimal=",", index=False)
    assert (
        fsspark.select(read(tmp_path / "in.csv", table=True)).scores == fsspark.select(read(frame, table=True)).scores
    )


def test_rows_that_repeat_by_nature_count_in_full():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(2, size=(5000, 4)), columns=[*"abcd"])
    frame["label"] = random.random(5000) < 0.4 + 0.08 * frame["a"]
    assert fsspark.select(read(frame, table=True)).features == ["a"]


@pytest.mark.parametrize(
    ("name", "time", "kept"), [("walks.csv", "date", ["driver"]), ("season.csv", "date", ["month", "promo"])]
)
def test_what_predicts_later_rows_is_kept(name, time, kept):
    assert fsspark.select(case(name, time_column=time)).features == kept


def test_a_slow_cause_is_kept():
    assert fsspark.select(case("temperature.csv", time_column="t")).features[0] == "temp"


def test_a_skewed_season_is_kept_with_times_in_nanoseconds():
    random = np.random.default_rng(0)
    days = np.arange(300).repeat(10)
    price = np.exp(np.interp(days, np.linspace(0, 299, 12), random.normal(size=12)))
    frame = pd.DataFrame({"price": price, "junk": random.normal(size=3000), "t": 1_700 * 10**15 + days * 864 * 10**11})
    frame["label"] = price + random.normal(size=300)[days] / 2
    assert fsspark.select(read(frame, table=True, time_column="t")).features == ["price"]


def test_a_fold_that_learns_from_one_class_is_named():
    frame = pd.DataFrame({"x": np.arange(200) % 7, "t": np.arange(200), "label": np.arange(200) > 120})
    with pytest.raises(fsspark.InputError, match=r"training rows of fold \d have only one label"):
        fsspark.evaluate(read(frame, table=True, time_column="t"), ["ig"], [1])


def test_a_true_lag_of_a_persistent_series_is_kept():
    series = draws.autoregressive(0.95, np.random.default_rng(0), 4)
    frame = pd.DataFrame(series[1:], columns=["label", *"abc"]).assign(lag=series[:-1, 0], t=range(len(series) - 1))
    assert fsspark.select(read(frame, table=True, time_column="t")).features == ["lag"]


def test_the_run_says_why_a_slow_series_is_not_confirmed(cli):
    done = cli("select", CASES / "chance" / "walks.csv", "--table", "--time-column", "date")
    assert "drift slowly" in done.err


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.75, 1])
def test_hotel(data, share):
    rows = pd.read_parquet(data / "plain" / "hotel.parquet").sort_values("arrival_date")
    corpus = read(rows[: int(share * len(rows))], table=True, time_column="arrival_date")
    assert fsspark.select(corpus).features[0] == "historical_adr"


def test_an_undeclared_subject_draws_a_warning(cli):
    said = cli("select", CASES / "chance" / "undeclared-subject.csv", "--table").err
    assert "'subject' may name a subject" in said
    assert "--group-column" in said
    assert "leak" not in said


def test_nights_of_new_subjects_are_published(tmp_path):
    def subjects(seed, count):
        random = np.random.default_rng(seed)
        frame = numbers(random, count, 4).assign(who=np.arange(count) + 1000 * seed)
        frame = frame.assign(label=frame["x0"] + 2 * random.normal(size=count) > 0).loc[np.arange(count).repeat(25)]
        return frame.assign(x0=frame["x0"] + random.normal(size=len(frame)) / 2)

    (inbox := tmp_path / "in").mkdir()
    for night in range(8):
        subjects(night, 12 if night else 200).to_parquet(inbox / f"{night}.parquet", index=False)
        assert fsspark.rescore(inbox, tmp_path / "out", table=True, group_column="who", engine="embedded").is_latest


@pytest.mark.parametrize(("keeps_its_label", "published"), [(True, True), (False, False)])
def test_two_subjects_of_one_class_are_no_loss_where_a_subject_keeps_its_label(tmp_path, keeps_its_label, published):
    random = np.random.default_rng(0)
    who = np.arange(202).repeat(25)
    label = who % 2 if keeps_its_label else random.integers(2, size=len(who))
    frame = pd.DataFrame({"x": random.normal(size=len(who)) + label, "who": who, "label": label})
    (inbox := tmp_path / "in").mkdir()
    for night, rows in enumerate([frame[:-50], frame[-50:].assign(label=0)]):
        rows.to_parquet(inbox / f"{night}.parquet", index=False)
        run = fsspark.rescore(inbox, tmp_path / "out", table=True, group_column="who", max_drift=1, engine="embedded")
    assert run.is_latest == published


def test_permutation_honours_subjects_together_with_time():
    """A subject's trait names its label, which helps only where the model has seen that subject."""
    random = np.random.default_rng(0)
    who = np.arange(1200) % 60
    label = random.integers(2, size=60)[who]
    frame = pd.DataFrame({"trait": random.normal(size=60)[who], "sign": label + random.normal(size=1200)})
    frame = frame.assign(who=who, day=np.arange(1200), label=label)
    options = {"time_column": "day", "model": "forest"}
    assert fsspark.select(read(frame, table=True, exclude="who"), "permutation", 1, **options).features == ["trait"]
    assert fsspark.select(read(frame, table=True, group_column="who"), "permutation", 1, **options).features == ["sign"]


@pytest.mark.parametrize("strategy", ["greedy", "genetic"])
def test_a_search_takes_weights_and_counts(strategy):
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 3)), columns=[*"abc"])
    frame["n"] = [20, 1, 1, 1] * 100
    frame["label"] = np.where(frame["n"] > 1, frame["a"], frame["b"])
    for roles, best in (({"exclude": "n"}, "b"), ({"weight_column": "n"}, "a"), ({"count_column": "n"}, "a")):
        assert fsspark.search(read(frame, table=True, **roles), strategy=strategy, max_features=1).features == [best]


def test_a_search_takes_subjects_together_with_time():
    frame = numbers(np.random.default_rng(0), 900, 3).assign(who=np.arange(900) % 90, day=np.arange(900))
    corpus = read(frame.assign(label=frame["x1"] > 0), table=True, group_column="who", time_column="day")
    assert fsspark.search(corpus, strategy="greedy", max_features=1).features == ["x1"]


def test_the_false_discovery_rate_holds_for_cuts_that_the_label_chose():
    shares = []
    for seed in range(30):
        random = np.random.default_rng(seed)
        frame = numbers(random, 200, 60).assign(label=random.integers(2, size=200))
        frame.iloc[:, :4] += frame[["label"]].to_numpy()
        found = fsspark.select(read(frame, table=True), "chi2", p_value=0.05, correction="fdr").features
        shares.append(sum(int(name[1:]) >= 4 for name in found) / len(found))
    assert np.mean(shares) <= 0.05


def noise_text(seed, share):
    random = np.random.default_rng(seed)
    texts = [" ".join(f"w{at}" for at in random.zipf(1.3, 20) % 5000) for _ in range(1000)]
    return read(pd.DataFrame({"text": texts, "label": random.random(1000) < share}))


def test_the_level_holds_for_rare_terms_and_a_rare_class():
    found = [fsspark.select(noise_text(seed, 0.05), "chi2", p_value=0.05, correction="fwe") for seed in range(30)]
    assert sum(map(bool, found)) <= 3


def test_nothing_that_beats_chance_draws_a_warning():
    with pytest.warns(fsspark.FsSparkWarning, match="nothing is selected"):
        assert fsspark.select(noise_text(0, 0.5), "chi2", p_value=1e-9).features == []
    with pytest.warns(fsspark.FsSparkWarning, match="chance"):
        assert len(fsspark.select(noise_text(0, 0.5), k=100)) == 100


def test_stability_is_given_only_where_it_is_defined(cli):
    done = cli("select", CASES / "chance" / "unstable.csv", "--table", "--label-column", "y", "--stability", 5)
    assert done.manifest.get("stability", {"index": 0})["index"] < 0.9
    done = cli("select", CASES / "chance" / "walks.csv", "--table", "--stability", 2, "--percent", 100)
    assert "stability is not defined" in done.err
    assert "stability" not in done.manifest


@pytest.mark.slow
def test_a_symmetric_pair_beside_a_thousand_columns():
    frame = numbers(np.random.default_rng(0), 5000, 1002)
    frame["label"] = (frame["x17"].abs() > 0.674) ^ (frame["x900"].abs() > 0.674)
    assert set(fsspark.select(read(frame, table=True)).features) == {"x17", "x900"}


def test_a_group_of_numbers_scores_as_their_sum_tells():
    corpus = case("group-of-numbers.csv", feature_group=["sensors=s_*", "city=city_*"])
    found = fsspark.select(corpus, percent=100).features
    assert found.index("sensors") < found.index("city")
