"""`auto` on a table, with or without text beside its columns: from its features to a ranking with verdicts."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fsspark import journal
from fsspark.data.dataset import Dataset
from fsspark.data.features import Candidates
from fsspark.maths.arrays import Array, rounded
from fsspark.maths.cutoffs import Cut
from fsspark.methods.additive.forward import AddedFeature, Forward
from fsspark.methods.additive.how_many import how_many, is_useful
from fsspark.methods.additive.inputs import Input, Inputs
from fsspark.methods.additive.questions import ONE_NUMBER, questions_of
from fsspark.methods.additive.rows import Coder, Rows
from fsspark.methods.additive.verdicts import VERDICTS, Judge, Verdict, with_verdicts
from fsspark.methods.method import Ranked
from fsspark.methods.space import candidates_of
from fsspark.mixed.features import Mixed
from fsspark.mixed.names import term_name
from fsspark.process_settings import ONE_BLAS_THREAD
from fsspark.table.columns import Columns
from fsspark.table.encoder import TableEncoder

MOST_WORDS = 20_000


def auto_columns(data: Dataset, features: Columns | Mixed, cut: Cut) -> Ranked:
    """Return the included features, any suspected leaks, and then the others as the model took them."""
    candidates = candidates_of(features, labels=True, size=data.options.candidates)
    with journal.stage("Coding the rows"):
        names, coder = _coder(
            data, candidates, max(MOST_WORDS, cut.most(features.count) * (cut != Cut(by_chance=True)))
        )
        rows = Rows(data.corpus, coder)
    if any(data.design.in_time):
        journal.note(
            "Each feature is judged within stretches of time, and by its changes between them. Series that only drift "
            "slowly beside the label cannot be told from chance, and are not confirmed."
        )
    place = {name: at for at, name in enumerate(names)}
    included = [place[name] for name in features.included]
    suspects = [place[name] for name in data.leaks if name in place and name not in features.included]
    suspects = suspects if len(suspects) < len(names) - len(included) else []
    family = rows.frame.family
    unit = family.score_of_a_nat / rows.frame.weight
    most = max(cut.most(features.count), len(included))
    with journal.stage("Adding features"), ONE_BLAS_THREAD:
        forward = Forward(rows, len(names), features.count - len(suspects))
        suspects = sorted(suspects, key=lambda feature: -forward.step_alone(feature).net)
        allowed = ~np.isin(np.arange(len(names)), suspects)
        suspects = suspects[: most - len(included)]
        order = _ordered(forward, allowed, included, cut, most - len(suspects), unit)
        curve = [step.net * unit for step in forward.steps]
        forward.go_back_to(len(order))
        judge = Judge(forward, forward.offers(), names, unit)
        steps = {step.feature: step for step in forward.steps}
        steps |= _beside_the_others(forward, suspects)
        order = [*included, *suspects, *order[len(included) :]]
        verdicts = {at: judge.of_selected(at, steps.get(at), at in included or not cut.by_chance) for at in order}
        others = sorted({column.feature for column in coder.inputs.columns}.difference(order))
        verdicts |= zip(others, judge.of_others(others, order), strict=True)
    scores = [steps[at].net * unit if at in steps else 0.0 for at in order]
    whole_score = family.whole(sum(fit.objective for fit in forward.alone.empty_model) / rows.frame.weight)
    gain = {
        "scores": scores + curve[len(order) - len(suspects) :],
        "whole": whole_score,
        "unit": family.unit,
    }
    details = {"weighed": len(names), "gain": gain}
    return _ranked(
        features, [names[at] for at in order], scores, {names[at]: verdict for at, verdict in verdicts.items()}, details
    )


def _coder(data: Dataset, features: Candidates, most_words: int) -> tuple[list[str], Coder]:
    """Return the names of the candidates, in order, and what codes their rows."""
    assert isinstance(features, Columns | Mixed)
    columns = features.columns if isinstance(features, Mixed) else features
    grids = columns.grids() if columns else {}
    texts = {}
    for text, terms in features.texts.items() if isinstance(features, Mixed) else ():
        leading_terms = terms.leading("ig", most_words)[0] if terms.count > most_words else None
        if leading_terms is not None:
            journal.note(f"Only the {most_words:,} terms of {text!r} that tell most alone were tried.")
        texts[text] = terms.encoder(leading_terms and sorted({*leading_terms, *terms.included}))[2]
    words = [term_name(text, term) for text, encoder in texts.items() for term in encoder.features.to_pylist()]
    names = sorted([*grids, *words])
    place = {name: at for at, name in enumerate(names)}
    inputs = Inputs(
        [Input.of(place[name], *grid) for name, column_grids in grids.items() for grid in column_grids],
        np.array([place[name] for name in words], np.int64),
    )
    encoder = TableEncoder(tuple(coding for column_grids in grids.values() for coding, _ in column_grids))
    questions = ONE_NUMBER if data.numeric else questions_of(features.totals.masses)
    return names, Coder(encoder, texts, inputs, features.totals, questions, data.corpus.target, data.design)


def _ordered(forward: Forward, allowed: Array, included: list[int], cut: Cut, most: int, unit: float) -> list[int]:
    """Return the features that the cut keeps. The model may have gone past them."""
    for feature in included:
        forward.add([feature])
    has_a_size = cut.k is not None or cut.percent is not None
    rounds = forward.rounds(allowed)
    while (len(forward.steps) < most or not has_a_size) and next(rounds, True) is None:
        journal.advance(len(forward.steps), most if has_a_size else None, f"{len(forward.steps):,} features")
        if not has_a_size and cut.clears(0.0) == cut.by_chance and not is_useful(forward, len(forward.steps) - 1):
            break
    steps = forward.steps
    if cut.by_chance:
        most = how_many(forward, len(included), allowed)
        while len(steps) < most and next(rounds, True) is None:
            journal.advance(len(steps), most)
    elif not cut.clears(0.0):
        most = max((at for at, step in enumerate(steps, 1) if cut.clears(step.net * unit)), default=0)
    taken_features = [step.feature for step in steps]
    rest = np.flatnonzero(allowed & ~np.isin(np.arange(len(allowed)), taken_features))
    by_evidence = rest[np.argsort(-rounded(forward.first_offers.evidence[rest]), kind="stable")]
    return [*taken_features, *by_evidence.tolist()][: max(most, len(included))]


def _beside_the_others(forward: Forward, suspects: Sequence[int]) -> dict[int, AddedFeature]:
    """Return each suspected leak's step after all the other selected features, so that the scores still add up."""
    steps = {}
    for feature in suspects:
        forward.add([feature])
        steps[feature] = forward.steps[-1]._replace(evidence=float(forward.first_offers.evidence[feature]))
    return steps


def _ranked(
    features: Columns | Mixed,
    names: list[str],
    scores: list[float],
    verdicts: dict[str, Verdict],
    details: dict[str, object],
) -> Ranked:
    """Return the ranking, with the verdicts in its details and in its table of columns."""
    columns = features.columns if isinstance(features, Mixed) else features
    details["verdicts"] = {name: verdicts[name].verdict for name in names}
    counts = Counter(judgement.verdict for judgement in verdicts.values())
    details["verdict_counts"] = {verdict: counts[verdict] for verdict in VERDICTS if counts[verdict]}
    details["alone"] = {name: verdicts[name].alone for name in names}
    table = with_verdicts(features.account(names), verdicts, names, columns.remarks() if columns else {})
    return Ranked(names, scores, {"details": details, "tables": {"columns": table}})
