"""Literal, dense, step-by-step versions of the definitions. Nothing here imports fsspark."""

import math
import unicodedata
from collections import Counter
from functools import cache
from itertools import combinations, groupby

import numpy as np
import regex
from scipy.stats import chi2_contingency, norm
from sklearn.metrics import mutual_info_score

UNSPACED = (
    "CJK UNIFIED",
    "HIRAGANA LETTER",
    "KATAKANA LETTER",
    "THAI",
    "LAO",
    "KHMER",
    "MYANMAR",
    "KATAKANA-HIRAGANA PROLONGED",
    "IDEOGRAPHIC ITER",
)


def tokens(text):
    def kind(char):
        return unicodedata.category(char)[0] in "LMN" and 1 + unicodedata.name(char, "").startswith(UNSPACED)

    found = []
    text = regex.sub(r"(?!\u200b)\p{Default_Ignorable_Code_Point}", "", text)
    for own, run in groupby(unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i"), kind):
        run = "".join(run)
        if own:
            found += [run[at : at + 2] for at in range(len(run) - 1)] if own == 2 and len(run) > 1 else [run]
    return [token for token in found if len(token) <= 255]


def dense(rows, min_df=2):
    """Terms, their frequencies, categories and membership flags."""
    bags = [Counter(text.split()) for _, text in rows]
    terms = sorted(term for term, df in Counter(term for bag in bags for term in bag).items() if df >= min_df)
    categories = sorted({label for labels, _ in rows for label in labels})
    members = np.array([[category in labels for category in categories] for labels, _ in rows])
    return terms, np.array([[bag[term] for term in terms] for bag in bags]), categories, members


def mi(*variables):
    """I(all the others together; the last), in bits."""
    pairs = list(zip(zip(*(own.tolist() for own in variables[:-1]), strict=True), variables[-1].tolist(), strict=True))
    left = Counter(x for x, _ in pairs)
    right = Counter(y for _, y in pairs)
    n = len(pairs)
    return math.fsum(c / n * math.log2(c * n / (left[x] * right[y])) for (x, y), c in Counter(pairs).items())


def table_mi(table):
    return mutual_info_score(None, None, contingency=np.array(table)) / math.log(2)


def table_chi2(table):
    table = np.array(table)
    table = table[table.sum(axis=1) > 0][:, table.sum(axis=0) > 0]
    return chi2_contingency(table, correction=False)[0]


@cache
def cell(a, b, c, d):
    rates = np.clip([a / (a + c), b / (b + d or 1)], 0.0005, 0.9995)
    return {
        "chi2": table_chi2([[a, b], [c, d]]),
        "pmi": math.log2(a * (a + b + c + d) / ((a + c) * (a + b))) if a else None,
        "ig": table_mi([[a, b], [c, d]]),
        "bns": abs(norm.ppf(rates[0]) - norm.ppf(rates[1])) if b + d else 0,
    }


def cells(present, members):
    return [cell(*(int((t & c).sum()) for t in (present, ~present) for c in (own, ~own))) for own in members.T]


def scores(present, members):
    sizes = members.sum(axis=0)
    a = members[present].sum(axis=0)
    split = table_mi(np.diag([a.sum(), (sizes - a).sum()]))
    found = {"df": present.sum(), "ig": table_mi([a, sizes - a]), "chi2": table_chi2([a, sizes - a])}
    found["gain_ratio"] = found["ig"] / split if split > 1e-12 else 0
    for name in ("chi2", "pmi", "ig", "bns"):
        own = [
            (each[name], size)
            for each, size in zip(cells(present, members), sizes, strict=True)
            if each[name] is not None
        ]
        found |= {f"{name}_max": max(own)[0], f"{name}_avg": sum(value * size for value, size in own) / sizes.sum()}
    return found


def best(values, k=None):
    return sorted(values, key=lambda name: (-round(values[name], 10), name))[:k]


def round_robin(rows, name):
    terms, counts, categories, members = dense(rows)
    table = {term: cells(counts[:, at] > 0, members) for at, term in enumerate(terms)}
    taken = {}
    while len(taken) < len(terms):
        for at in sorted(range(len(categories)), key=lambda at: (-members[:, at].sum(), categories[at])):
            left = {t: own[at][name] for t, own in table.items() if t not in taken and own[at][name] is not None}
            taken |= {term: left[term] for term in best(left, 1)}
    return taken


def pair_weights(columns, weight):
    """{(i, j): weight} for i < j; a pair with no edge is absent."""
    edges = {}
    for i, j in combinations(range(columns.shape[1]), 2):
        x = columns[:, i]
        y = columns[:, j]
        if weight == "mi":
            edges[i, j] = mi(x, y)
        elif (x & y).any():
            edges[i, j] = math.log2((x & y).sum() * len(x) / (x.sum() * y.sum()))
    return edges


def kruskal(edges, n):
    group = list(range(n))
    tree = {}
    for i, j in best(edges):
        if group[i] != group[j]:
            group = [group[i] if own == group[j] else own for own in group]
            tree[i, j] = edges[i, j]
    return tree


def mst_selection(edges, n, k):
    tree = kruskal(edges, n)
    left = set(range(n))
    while len(left) > k:
        if alone := left - {end for edge in tree for end in edge}:
            left.remove(max(alone))
        else:
            lightest = min(round(weight, 10) for weight in tree.values())
            tree = {edge: weight for edge, weight in tree.items() if round(weight, 10) > lightest}
    return left


def pil_selection(edges, n, k):
    left = set(range(n))
    while True:
        sums = {i: math.fsum(edges.get((min(i, j), max(i, j)), 0) for j in left - {i}) for i in left}
        if len(left) <= k:
            return sums
        left.remove(best(sums)[-1])


def term_strength(counts, similarity=None, related=10):
    n = len(counts)
    present = counts > 0
    vectors = np.where(present, 1 + np.log(np.maximum(counts, 1)), 0) * np.log(n / present.sum(axis=0))
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
    cosines = {(x, y): round(float(vectors[x] @ vectors[y]), 10) for x, y in combinations(range(n), 2)}
    threshold = similarity or sorted(cosines.values())[-math.ceil(related * n / 2)]
    pairs = [pair for (x, y), cosine in cosines.items() if cosine >= threshold for pair in ((x, y), (y, x))]
    return [sum(t[x] & t[y] for x, y in pairs) / (sum(t[x] for x, _ in pairs) or 1) for t in present.T.astype(int)]


def greedy(criterion, n, k, first=()):
    chosen = {}
    while len(chosen) < min(k, n):
        values = {j: criterion(j, list(chosen)) for j in range(n) if j not in chosen}
        chosen |= {j: values[j] for j in first[len(chosen) :][:1] or best(values, 1)}
    return chosen


def informative(name, columns, members, k, first=()):
    rows, label = members.nonzero()
    x = columns[rows].T

    def criterion(j, chosen):
        if not chosen:
            return mi(x[j], label)
        if name == "mrmr":
            return mi(x[j], label) - np.mean([mi(x[j], x[s]) for s in chosen])
        if name == "jmi":
            return sum(mi(x[j], x[s], label) for s in chosen)
        return min(mi(x[j], x[s], label) - mi(x[s], label) for s in chosen)

    return greedy(criterion, len(x), k, first)


def least_squares(columns, members, k, ridge=1.0, balance=0.0, first=()):
    x = columns - columns.mean(axis=0)
    y = members - members.mean(axis=0)
    weights = (y.var(axis=0).mean() / y.var(axis=0)) ** balance

    def criterion(j, chosen):
        rest = x[:, j] - x[:, chosen] @ np.linalg.lstsq(x[:, chosen], x[:, j], rcond=1e-10)[0] if chosen else x[:, j]
        return float((rest @ y) ** 2 @ weights / (rest @ rest + ridge))

    return greedy(criterion, x.shape[1], k, first)


def inconsistency(columns, label, subset):
    groups = {}
    for row, own in zip(columns, label, strict=True):
        groups.setdefault(tuple(row[at] for at in subset), Counter())[own] += 1
    return 1 - sum(max(group.values()) for group in groups.values()) / len(label)


def mdl_cuts(values, labels):
    def entropy(part):
        return -sum(c / len(part) * math.log2(c / len(part)) for c in Counter(part.tolist()).values())

    distinct = np.unique(values)
    n = len(values)
    halves = {
        cut: (labels[values <= cut], labels[values > cut]) for cut in (distinct[1:] / 2 + distinct[:-1] / 2).tolist()
    }
    gains = {cut: entropy(labels) - sum(len(part) * entropy(part) for part in two) / n for cut, two in halves.items()}
    for cut in best(gains, 1):
        delta = math.log2(3 ** len(set(labels)) - 2) - len(set(labels)) * entropy(labels)
        delta += sum(len(set(part)) * entropy(part) for part in halves[cut])
        if gains[cut] > (math.log2(n - 1) + delta) / n:
            low, high = (mdl_cuts(values[side], labels[side]) for side in (values <= cut, values > cut))
            return [*low, cut, *high]
    return []
