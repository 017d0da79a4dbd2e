"""Train each variant of AttPos or RGM on the same budget, score it, and print the table.

    python benchmarks/ablations.py attpos FAUSTS_rem.mat --material MATERIAL
    python benchmarks/ablations.py rgm modelnet40 --material MATERIAL --steps 1500 --pairs 200

The same command resumes after a stop, and does not train a finished variant again. With more
--minutes or --steps, it continues each run. A figure after ± is half of its 95% interval.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from homolog.evaluation import Selection, evaluate, methods_for
from homolog.evaluation.results import markdown_table
from homolog.learning.recipe import load_recipe
from homolog.learning.trainer import Places, train
from homolog.models import load_model

VARIANTS = {
    "attpos": {
        "full": [],
        "no-pos": ["network.rotary=false"],
        "no-ra": ["network.residual_attention=false"],
        "no-bid": ["network.bidirectional=false"],
    },
    "rgm": {
        "full": [],
        "no-ais": ["network.ais=false"],
        "full-graph": ["network.graph=full"],
        "radius-graph": ["network.graph=radius"],
    },
}
PROTOCOLS = {"attpos": "f1k", "rgm": "modelnet-partial"}
RECIPES = {"attpos": "attpos-cpu", "rgm": "rgm-small"}
SHARED_POINTS = 256
HEADINGS = {
    "attpos": {"age": "AGE", "age±": "±", "age_back": "AGE back", "chamfer": "Chamfer"},
    "rgm": {"mie_r": "MIE(R)", "mie_r±": "±", "recall": "recall %", "recall±": "±"},
}


def trained(paper: str, variant: str, arguments: argparse.Namespace) -> Path:
    budget = [f"run.cpu_minutes={arguments.minutes}", f"run.steps={arguments.steps}"]
    changes = [*VARIANTS[paper][variant], *(budget if arguments.minutes or arguments.steps else [])]
    recipe = load_recipe(RECIPES[paper], [*changes, "run.validations=1"])
    file = arguments.output / f"{paper}-{variant}.onnx"
    if not file.is_file() or load_model(file, None).training["recipe"]["run"] != vars(recipe.run):
        places = Places(file, None, arguments.cache or arguments.output, arguments.material)
        train(recipe, places, lambda message: print(f"{variant}: {message}", file=sys.stderr))
    return file


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paper", choices=VARIANTS)
    parser.add_argument("data", type=Path, help="FAUST 1K, or ModelNet40")
    parser.add_argument("--material", type=Path, help="as for `homolog train`")
    parser.add_argument("--minutes", type=float, default=0, help="of CPU time a variant")
    parser.add_argument("--steps", type=int, default=0, help="a variant; default: the recipe's")
    parser.add_argument("--only", nargs="+", metavar="VARIANT", help="default: all")
    parser.add_argument("--pairs", type=int, help="to score; default: all of the protocol's")
    parser.add_argument("--output", type=Path, default=Path("runs/ablations"))
    parser.add_argument("--cache", type=Path, help="for synthesised data")
    arguments = parser.parse_args()
    paper, protocol = arguments.paper, PROTOCOLS[arguments.paper]

    variants = arguments.only or VARIANTS[paper]
    if not VARIANTS[paper].keys() >= set(variants):
        parser.error(f"the variants are {', '.join(VARIANTS[paper])}")
    files = [trained(paper, variant, arguments) for variant in variants]
    methods = methods_for(protocol, models=files)
    selection = Selection(arguments.pairs, shared_points=SHARED_POINTS)
    evaluation = evaluate(protocol, arguments.data, methods, selection)
    evaluation.write(arguments.output)

    rows, (key, name) = evaluation.figures, next(iter(HEADINGS[paper].items()))
    for method, scores in evaluation.scores.items():
        for figure in scores[0].figures:
            spread = np.std([score.figures[figure] for score in scores])
            rows[method][f"{figure}±"] = 1.96 * spread / len(scores) ** 0.5
    for file in files:
        record = load_model(file, None).training
        rows[file.stem] |= {"steps": record["steps"], "synthetic": record["validation"][key]}
    headings = {"steps": "steps", "synthetic": f"{name}, synthetic"} | HEADINGS[paper]
    print(markdown_table(f"{protocol}, {evaluation.pairs} pairs", headings, rows))


if __name__ == "__main__":
    main()
