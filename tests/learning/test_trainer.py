"""`homolog train` on a toy task: resuming, validation, export, several processes, refusals."""

import copy
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import toy_task

from homolog import InputError
from homolog.cli import main
from homolog.io.stored import StoredFormat
from homolog.learning.calibration import write_calibration
from homolog.learning.checkpoint import Checkpoint
from homolog.learning.export import _graph, export, load_network
from homolog.learning.recipe import OptimizerSettings, load_recipe, shipped_recipes
from homolog.learning.tasks import TASKS
from homolog.learning.trainer import Places, train
from homolog.models import load_model

GRAPHS = {}


def reused_graph(network, signature):
    """Compiling takes a second, so each kind of network is compiled once and given new weights."""
    if repr(network) not in GRAPHS:
        GRAPHS[repr(network)] = _graph(network, signature)
    model, tensors = copy.deepcopy(GRAPHS[repr(network)]), network.state_dict()
    for stored in model.graph.initializer:
        if stored.name in tensors:
            stored.CopyFrom(onnx.numpy_helper.from_array(tensors[stored.name].numpy(), stored.name))
    return model


@pytest.fixture(autouse=True)
def toy(monkeypatch, tmp_path):
    monkeypatch.setattr("homolog.learning.export._graph", reused_graph)
    monkeypatch.setitem(TASKS, "toy", "toy_task:ToyTask")
    monkeypatch.chdir(tmp_path)
    Path("toy.toml").write_text(toy_task.RECIPE)


def run(output, *overrides, **places):
    return train(load_recipe("toy.toml", overrides), Places(Path(output), **places))


def command(line, status=0):
    with pytest.raises(SystemExit, match=str(status)):
        main(line.split())


def weights(file):
    return load_network(file).network.state_dict()


def assert_same_weights(first, second):
    # Another number of threads rounds differently.
    torch.testing.assert_close(weights(first), weights(second), rtol=0, atol=1e-4)


@pytest.mark.slow
def test_the_command_learns_reports_and_logs(capsys):
    state = torch.get_rng_state()
    command("train toy.toml -o toy.onnx --set run.steps=120")
    printed = capsys.readouterr()
    result = json.loads(printed.out)
    assert result["steps"] == 120
    assert result["validation"]["error"] < 0.02
    assert printed.err.count("validation: error") == 4
    assert "100%  step 120" in printed.err
    assert any(Path("toy.run/logs").glob("events.out.tfevents*"))
    assert torch.equal(torch.get_rng_state(), state)


def test_the_model_file_stands_alone_and_loads_back_into_torch():
    run("toy.onnx")
    Path("elsewhere").mkdir()
    file = Path("toy.onnx").rename("elsewhere/toy.onnx")
    onnx.checker.check_model(file)
    torch.testing.assert_close(weights(file), Checkpoint.load(Path("toy.run")).kept_weights)
    points = np.random.default_rng(0).normal(size=(23, 3)).astype(np.float32)
    expected = load_network(file).network(torch.from_numpy(points)).detach()
    np.testing.assert_allclose(load_model(file, "match").run(points=points)[0], expected, atol=1e-5)
    assert load_model(file, "match").training["recipe"]["optimizer"]["rate"] == 0.05


def test_a_graph_that_disagrees_with_torch_is_not_written(monkeypatch):
    other = toy_task.Toy(8).eval()
    monkeypatch.setattr("homolog.learning.export._graph", lambda _, s: reused_graph(other, s))
    with pytest.raises(RuntimeError, match="disagree on the output 'moved'"):
        export(toy_task.Toy(8), "toy", toy_task.Network(), "toy.onnx")
    assert not Path("toy.onnx").exists()


def test_an_export_holds_at_other_sizes_and_keeps_equal_weights_apart():
    network, points = toy_task.Toy(8).eval(), torch.rand(9, 3)
    export(network, "toy", toy_task.Network(), "toy.onnx")
    found = load_model("toy.onnx", "match").run(points=points.numpy())[0]
    np.testing.assert_allclose(found, network(points).detach(), atol=1e-5)
    torch.testing.assert_close(weights("toy.onnx"), network.state_dict())


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(capsys):
    line = "train toy.toml -o killed.onnx --set run.checkpoint_seconds=0"
    # The run resumes on another machine, as it were.
    threads = "2" if torch.get_num_threads() == 1 else "1"
    environment = os.environ | {"DIE_AT": "17", "OMP_NUM_THREADS": threads}
    died = subprocess.run([sys.executable, toy_task.__file__, *line.split()], env=environment)
    assert died.returncode != 0
    assert not Path("killed.onnx").exists()
    command("train toy.toml -o early.onnx --run-dir killed.run --export-only")
    assert load_model("early.onnx", None).training["steps"] == 15
    command(line)
    assert "resuming at step 15" in capsys.readouterr().err
    run("unbroken.onnx")
    assert_same_weights("killed.onnx", "unbroken.onnx")


@pytest.mark.slow
def test_two_processes_train_one_network_on_different_data(tmp_path):
    torchrun = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    line = "train toy.toml -o toy.onnx --set run.steps=120 --set run.device=cpu"
    ended = subprocess.run(
        [sys.executable, *torchrun.split(), toy_task.__file__, *line.split()],
        env=os.environ | {"SEEN": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert ended.returncode == 0, ended.stderr
    assert json.loads(ended.stdout)["validation"]["error"] < 0.02
    first, second = (torch.load(f"{rank}.pt", weights_only=True) for rank in (0, 1))
    assert torch.equal(first["weights"], second["weights"])
    assert not torch.equal(first["points"], second["points"])
    assert load_model("toy.onnx", "match").training["steps"] == 120


def test_workers_and_a_resume_change_nothing_in_a_run_that_reuses_its_batches(monkeypatch):
    settings, seen = ("optimizer.reuse=2", "optimizer.schedule=constant", "optimizer.warmup=0"), []
    loss = toy_task.ToyTask.loss

    def watched(task, network, batch):
        seen.extend([float(batch["points"].sum())] * network.training)
        return loss(task, network, batch)

    monkeypatch.setattr(toy_task.ToyTask, "loss", watched)
    run("alone.onnx", *settings, "run.steps=140", "run.keep=last")
    assert seen[:64] == seen[64:128]
    assert len(set(seen)) == 76
    for steps in (70, 140):
        run("helped.onnx", *settings, f"run.steps={steps}", "run.keep=last", "run.workers=2")
    assert seen[:140] == seen[140:]
    assert_same_weights("alone.onnx", "helped.onnx")


def test_bad_data_in_a_worker_gets_its_own_message(monkeypatch):
    def refuse(task, rng):
        raise InputError("a.ply: no surface")

    monkeypatch.setattr(toy_task.ToyTask, "batch", refuse)
    with pytest.raises(InputError, match=r"^a\.ply: no surface$"):
        run("toy.onnx", "run.workers=1")


def test_the_first_budget_to_be_spent_ends_a_run():
    budgets = load_recipe("toy.toml", ["run.cpu_minutes=10", "run.minutes=2"]).run
    assert budgets.spent(steps=10, cpu_seconds=60, seconds=0) == 0.25
    assert budgets.spent(steps=10, cpu_seconds=300, seconds=0) == 0.5
    assert budgets.spent(steps=10, cpu_seconds=300, seconds=90) == 0.75
    assert run("toy.onnx", "run.minutes=1e-9")["steps"] == 2


def test_a_budget_can_be_extended_but_nothing_else_changed():
    run("toy.onnx")
    assert run("toy.onnx", "run.steps=50")["steps"] == 50
    with pytest.raises(InputError, match=r"toy\.run: holds a run with data\.noise = 0\.0, not 1"):
        run("toy.onnx", "data.noise=1")


def test_a_run_is_known_by_the_content_of_its_inputs():
    Path("before").mkdir()
    Path("before/a.xyz").write_text("1 2 3")
    run("before/toy.onnx", "run.steps=2", shapes=Path("before"))
    after = Path("before").rename("after")
    assert run("after/toy.onnx", "run.steps=3", shapes=after)["steps"] == 3
    Path("after/a.xyz").write_text("1 2 4")
    with pytest.raises(InputError, match="holds a run with other content in --shapes"):
        run("after/toy.onnx", shapes=after)


def test_a_checkpoint_that_holds_paths_resumes():
    run("toy.onnx", "run.steps=2", shapes=Path("toy.toml"))
    content = torch.load("toy.run/checkpoint.pt", weights_only=True) | {"format_version": 1}
    content["sources"]["shapes"] = str(Path("toy.toml").resolve())
    del content["skipped_steps"]
    torch.save(content, "toy.run/checkpoint.pt")
    assert run("toy.onnx", "run.steps=3", shapes=Path("toy.toml"))["steps"] == 3


def test_a_finished_run_leaves_its_calibrated_model_alone():
    run("toy.onnx")
    write_calibration(Path("toy.onnx"), {"fitted": 1})
    run("toy.onnx")
    assert load_model("toy.onnx", None).calibration == {"fitted": 1}


def test_a_run_ended_by_a_lower_budget_exports_its_last_weights(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        steps, batch = iter(range(15)), toy_task.ToyTask.batch
        patch.setattr(toy_task.ToyTask, "batch", lambda *given: (next(steps), batch(*given))[1])
        run("toy.onnx", "run.keep=last", "run.checkpoint_seconds=0")
    assert run("toy.onnx", "run.keep=last", "run.steps=12")["weights_from_step"] == 15


def test_preparation_is_left_out_of_the_budget(monkeypatch):
    clock, batch = [0.0], toy_task.ToyTask.batch

    def slow_batch(task, rng):
        clock[0] += 1
        with task.sources.preparation(), task.sources.preparation():
            clock[0] += 10
        return batch(task, rng)

    monkeypatch.setattr("time.process_time", lambda: clock[0])
    monkeypatch.setattr(toy_task.ToyTask, "batch", slow_batch)
    record = run("toy.onnx", "run.steps=4")
    assert (record["training_cpu_seconds"], record["cpu_seconds"]) == (3, 44)


def test_a_budget_of_cpu_time_ends_the_run():
    record = run("toy.onnx", "run.steps=0", "run.cpu_minutes=0.002")
    assert record["training_cpu_seconds"] >= 0.1
    assert record["weights_from_step"] > 0


@pytest.mark.parametrize(("keep", "step"), [("best", 20), ("last", 40)])
def test_keeps_the_best_or_the_last_weights(monkeypatch, keep, step):
    errors = iter([np.nan, 1, 3, 2])
    monkeypatch.setattr(toy_task.ToyTask, "validate", lambda *_: {"error": next(errors)})
    assert run("toy.onnx", f"run.keep={keep}")["weights_from_step"] == step


def test_fine_tuning_starts_from_the_model():
    first = run("first.onnx")
    record = run("second.onnx", "optimizer.rate=1e-9", "run.steps=1", init=Path("first.onnx"))
    assert record["started_from"] == first
    for name in ("layers.0.weight", "gain"):
        torch.testing.assert_close(weights("second.onnx")[name], weights("first.onnx")[name])
    harmed = run("harmed.onnx", "optimizer.rate=50", "run.steps=4", init=Path("first.onnx"))
    assert (harmed["weights_from_step"], harmed["validation"]) == (0, first["validation"])
    with pytest.raises(InputError, match=r"first\.onnx: does not fit.*network\.width = 8"):
        run("third.onnx", "network.width=9", init=Path("first.onnx"))
    with pytest.raises(InputError, match=r"first\.onnx: its architecture is toy, not attpos"):
        train(load_recipe("attpos-cpu"), Places(Path("fourth.onnx"), init=Path("first.onnx")))


@pytest.mark.parametrize("kind", ["adam", "sgd", "muon"])
def test_each_optimiser_learns(kind):
    record = run("toy.onnx", f"optimizer.kind={kind}", "network.width=32")
    assert record["validation"]["error"] < 0.1


def test_schedules():
    linear = OptimizerSettings(rate=2, warmup=0.2)
    assert [linear.rate_at(spent) for spent in (0.1, 0.2, 0.6)] == pytest.approx([1, 2, 1])
    steps = replace(linear, schedule="milestones", milestones=(0.5, 0.75), factor=0.5)
    assert [steps.rate_at(spent) for spent in (0.4, 0.5, 0.9)] == [2, 1, 0.5]


def test_a_run_that_diverges_stops(monkeypatch):
    loss = toy_task.ToyTask.loss
    monkeypatch.setattr(toy_task.ToyTask, "loss", lambda *given: loss(*given) * np.inf)
    with pytest.raises(InputError, match="the gradient is not finite at step 25"):
        run("toy.onnx")
    with pytest.raises(InputError, match="not finite in any of 3 steps"):
        run("toy.onnx", "run.steps=3", run_dir=Path("short"))
    assert not Path("toy.onnx").exists()


def test_a_recipe_lies_over_its_base():
    Path("sub").mkdir()
    Path("sub/mine.toml").write_text('\ufeffbase = "../toy.toml"\n[optimizer]\nrate = 1\n', "utf-8")
    recipe = load_recipe("sub/mine.toml", ["seed=3", "run.keep=last"])
    assert (recipe.optimizer.rate, recipe.optimizer.average) == (1, 0.9)
    assert (recipe.seed, recipe.run.keep) == (3, "last")


@pytest.mark.parametrize("name", shipped_recipes())
def test_a_shipped_recipe_loads(name):
    assert name.startswith(load_recipe(name).architecture)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("toy.toml --set optimizer.rte=1", "toy.toml: unknown key optimizer.rte"),
        ("toy.toml --set epochs=1", "unknown key epochs"),
        ("toy.toml --set network.width=1.5", "network.width must be of type int"),
        ("toy.toml --set optimizer.kind=lion", "optimizer.kind must be one of"),
        ("toy.toml --set optimizer.rate=nan", "optimizer.rate must be finite"),
        ("toy.toml --set run.steps=0", "set run.steps, cpu_minutes or minutes"),
        ("toy.toml --set run", "must read table.key=value"),
        ("toy.toml --set architecture=unet", "unknown architecture 'unet'"),
        ("absent.toml", "absent.toml: no such recipe file"),
        ("loop.toml", "its own base"),
        ("broken.toml", "broken.toml: not a readable TOML file"),
        ("toy.toml --shapes absent", "absent: no such folder"),
        ("toy.toml --init toy.toml -o out.onnx", "toy.toml: not a readable ONNX model"),
        ("toy.toml --init mine.onnx -o mine.onnx", "mine.onnx"),
        ("toy.toml -o toy.toml", "toy.toml: the name of a model file must end in"),
        ("toy.toml --export-only", "checkpoint.pt: no such file"),
        ("toy.toml -o damaged.onnx", "checkpoint.pt: not a checkpoint of plain tensors"),
    ],
)
def test_bad_input_is_refused_by_name(capsys, arguments, message):
    Path("loop.toml").write_text('base = "loop.toml"')
    Path("broken.toml").write_text("[run")
    Path("mine.onnx").write_text("mine")
    Path("damaged.run").mkdir()
    Path("damaged.run/checkpoint.pt").write_bytes(b"PK\3\4")
    command(f"train {arguments}", 2)
    assert message in capsys.readouterr().err
    assert Path("mine.onnx").read_text() == "mine"


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr("homolog.learning.export.STORED", StoredFormat("model", 99))
        newer.setattr("homolog.learning.checkpoint.STORED", StoredFormat("checkpoint", 99))
        run("toy.onnx", "run.steps=1")
    with pytest.raises(InputError, match=r"toy\.onnx: model format 99 needs a newer homolog"):
        load_model("toy.onnx", None)
    with pytest.raises(InputError, match="checkpoint format 99 needs a newer homolog"):
        Checkpoint.load(Path("toy.run"))
