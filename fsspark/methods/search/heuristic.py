"""Strategies that follow the measure: greedy, best-first, beam and eliminate."""

import heapq

from fsspark.methods.search.archive import Archive, Key
from fsspark.methods.search.plan import Outcome, Patience, Plan, Walk


def greedy(archive: Archive, plan: Plan, forward: bool) -> Walk:
    """Take the best move. A floating search then steps back while that beats all it has stood on at that size."""
    lattice = archive.lattice
    path = [lattice.start(forward)]
    archive.visit(path)
    records: dict[int, Key] = {}
    while not (forward and archive.meets(path[-1])):
        choice = archive.best_of(lattice.moves(path[-1], forward, plan.look_ahead))
        must_move = archive.goal.smallest if forward else path[-1].bit_count() > lattice.cap
        if plan.blind_start and choice and not path[-1] and archive.entries[choice].loss >= archive.entries[0].loss:
            choice = lattice.of(plan.ranking[:1])
            must_move = True
        if choice is None or not (must_move or archive.key(choice) < archive.key(path[-1])):
            break
        while choice is not None:
            path.append(choice)
            records[choice.bit_count()] = min(archive.key(choice), records.get(choice.bit_count(), archive.key(choice)))
            choice = archive.best_of(lattice.moves(choice, not forward)) if plan.floating else None
            if choice is not None and not archive.key(choice) < records.get(choice.bit_count(), ()):
                choice = None
        yield
    return Outcome(path=path if forward else ())


def best_first(archive: Archive, plan: Plan, forward: bool) -> Walk:
    """Expand the best open subset, wherever it lies."""
    lattice = archive.lattice
    patience = Patience(archive, plan.patience)
    start = lattice.start(forward)
    archive.visit([start])
    heap = [(0, archive.key(start), start)]
    seen_subsets = {start}
    while heap:
        children = [child for child in lattice.moves(heapq.heappop(heap)[2], forward) if child not in seen_subsets]
        seen_subsets.update(children)
        if patience.runs_out(archive.best_of(children)):
            return Outcome(stopped_by="patience")
        for child in children:  # a subset over the cap is no answer, so the way down to the cap comes first
            heapq.heappush(heap, (max(child.bit_count() - lattice.cap, 0), archive.key(child), child))
        yield
    return Outcome(optimal=True)


def beam(archive: Archive, plan: Plan, forward: bool) -> Walk:
    """Expand the best few subsets of each layer."""
    lattice = archive.lattice
    patience = Patience(archive, plan.patience)
    front = [lattice.start(forward)]
    archive.visit(front)
    while not (forward and archive.meets(front[0])):
        layer = sorted({child for subset in front for child in lattice.moves(subset, forward)}, reverse=True)
        if not layer:
            break
        if patience.runs_out(archive.best_of(layer)) and not (forward and archive.goal.smallest):
            return Outcome(stopped_by="patience")
        front = heapq.nsmallest(plan.width, layer, key=archive.key)
        yield
    return Outcome()


def eliminate(archive: Archive, plan: Plan, forward: bool) -> Walk:
    """One pass, weakest feature first: drop each if the rest still meet the bound."""
    subset = archive.lattice.full
    archive.visit([subset])
    for feature in reversed(plan.ranking):
        smaller_subset = subset ^ archive.lattice.of([feature])
        archive.visit([smaller_subset])
        subset = smaller_subset if archive.meets(smaller_subset) else subset
        yield
    return Outcome()
