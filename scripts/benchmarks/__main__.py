import argparse
import os
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Bench

ROOT = Path(__file__).resolve().parents[2]
SUITES = {
    "ranking": ("default", "warm", "connect", "cold", "nearest", "growing", "small", "scaling", "unicode", "formats"),
    "release": ("against_release", "tables_against_release", "commands_against_release"),
    "tables": ("tables", "plain_tables", "true_scores", "table_speed", "table_growth", "model_based", "relieff"),
    "scale": (
        "vocabulary",
        "shortlists",
        "many_categories",
        "long_factor",
        "categories",
        "tall",
        "wide",
        "very_tall",
        "very_wide",
        "sampled",
        "large_evaluations",
        "largest_embedded",
        "sizing",
        "one_file",
        "many_files",
        "pairs_x10",
        "genetic_x10",
    ),
    "pairs": ("methods", "rare_terms", "pair_peers"),
    "search": ("genetic", "costly", "sequential", "proofs", "hundred"),
    "quality": ("unlabelled", "terms", "together"),
    "mixed": ("mixed_quality", "mixed_speed", "weights", "information_value"),
    "nightly": ("rescore",),
    "guards": ("drift",),
    "cost": ("cost",),
    "serving": ("monotone", "spark_transform", "embeddings", "char_ngrams"),
    "chance": ("calibration", "error_rates", "later_rows"),
}
HOMES = {name: module for module, names in SUITES.items() for name in names}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("scripts/benchmark", description="Run nothing else on the machine meanwhile.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"what to run (default: all): {', '.join(HOMES)}")
    parser.add_argument("--rounds", type=int, default=3, help="turns of each contender (default: 3)")
    parser.add_argument("--data", type=Path, default=os.environ.get("FSSPARK_DATA", ROOT.parent / "shared" / "data"))
    parser.add_argument("--work", type=Path, default=ROOT / ".benchmark", help="where generated inputs are kept")
    parser.add_argument("--limit", type=float, help="seconds after which `sequential` stops a peer")
    parser.add_argument("--release", default="HEAD", help="the commit to compare with (default: HEAD)")
    arguments = parser.parse_args()
    for unknown in set(arguments.names) - set(HOMES):
        parser.error(f"there is no benchmark {unknown}")
    if not (arguments.data / "newsgroups").is_dir():
        parser.error(f"{arguments.data} does not hold the corpora: see docs/benchmarks.md")
    bench = Bench(arguments.data, arguments.work.resolve(), arguments.rounds, arguments.limit, arguments.release)
    for name in arguments.names or HOMES:
        run = getattr(import_module(f"benchmarks.{HOMES[name]}"), name)
        print(f"\n## {name}: {run.__doc__}", flush=True)
        run(bench)
