"""The examples in the guides and the README run, and the references name everything."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
import typer
from known_maps import placed, textured
from rigged_tube import write_rigged_tube

import homolog
from homolog.cli import build_app, main
from homolog.demo import BODIES
from homolog.demo.frames import heap_of, write_frame
from homolog.demo.parts import bracket
from homolog.demo.views import views_around

ROOT = Path(__file__).parents[1]
GUIDES = "scans align locate characters rigs landmarks reports folders stages commands api"
RESEARCH_PAGES = {
    "reproduce": "evaluation",
    "train": "training",
    "calibrate": "training",
    "evaluate": "evaluation",
    "inspect": "evaluation attpos rgm",
    "import-weights": "attpos rgm",
}


def examples(page, language):
    return re.findall(rf"^```({language})\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.fixture
def files(tmp_path, monkeypatch):
    """What the examples speak of, made from small shapes."""
    monkeypatch.chdir(tmp_path)
    shape = textured()
    for name in ("cow.obj", "template.ply", "scan.ply", "scans/first.ply"):
        homolog.write(name, shape)
    for name in ("calf.ply", "part.stl", "specimens/s1.ply"):
        homolog.write(name, (placed(shape.vertices), shape.faces))
    np.savetxt("parts.txt", np.arange(200) % 4, "%d")
    np.save("weights.npy", np.full((200, 4), 0.25))
    homolog.write_landmarks("marks.csv", homolog.Landmarks(["a", "b"], shape.vertices[:2]))
    for number, stretch in ((2, (1.06, 1, 1)), (3, (1, 1.05, 1))):
        homolog.write(f"specimens/s{number}.ply", (shape.vertices * stretch, shape.faces))
    marked = homolog.Landmarks(list("abc"), placed(shape.vertices[[0, 70, 150]]))
    homolog.write_landmarks("marked/s1.mrk.json", marked)
    Path("groups.csv").write_text("name,group\ns1,a\ns2,a\ns3,b\n")
    rigged = write_rigged_tube(Path("hero.gltf"), mesh=(shape.vertices, shape.faces))
    homolog.write("hero.glb", homolog.read(rigged))
    for number, view in enumerate(views_around(homolog.read(BODIES[0]), 8)[0][:3]):
        homolog.write(f"views/view_{number}.ply", view)


@pytest.mark.slow
@pytest.mark.parametrize("guide", GUIDES.split())
def test_a_guide_s_examples_run(guide, files):
    blocks = examples(ROOT / "docs" / f"{guide}.md", "sh|python")
    assert blocks
    if guide == "locate":  # its part is the demo's
        homolog.write("part.stl", bracket())
        write_frame(Path("frames/frame_0.png"), heap_of(bracket())[0])
    for language, code in blocks:
        if language == "python":
            exec(code, {})
            continue
        for program, *arguments in map(shlex.split, code.splitlines()):
            with pytest.raises(SystemExit) as stop:
                main(arguments)
            assert (program, stop.value.code) == ("homolog", 0), arguments


@pytest.mark.slow
def test_the_readme_runs_as_typed_from_the_demo_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    installing, *blocks = examples(ROOT / "README.md", "sh|python")
    assert "pip install" in installing[1] and blocks[0][1].startswith("homolog demo")
    names = {}
    for language, code in blocks:
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if program == "cd":
                monkeypatch.chdir(*arguments)
                continue
            with pytest.raises(SystemExit) as stop:
                main(arguments)
            assert (program, stop.value.code) == ("homolog", 4 if "dent" in line else 0), line
    assert {value.verdict for value in names.values() if hasattr(value, "verdict")} == {"good"}


def test_the_references_name_every_option_and_export():
    def page(name):
        return (ROOT / "docs" / f"{name}.md").read_text("utf-8")

    for name, command in typer.main.get_command(build_app()).commands.items():
        text = "".join(map(page, RESEARCH_PAGES.get(name, "commands").split()))
        named = set(re.findall(r"(?<![\w-])--?\w[\w-]*", text))
        assert not [
            o.opts for o in command.params if o.opts[0][0] == "-" and not named & {*o.opts}
        ], name
    assert not [name for name in homolog.__all__ if not re.search(rf"[`.]{name}\b", page("api"))]


def test_links_lead_somewhere():
    for page in [
        *ROOT.glob("*.md"),
        *ROOT.glob("docs/*.md"),
        *ROOT.glob("src/homolog/models/*.md"),
    ]:
        for link, heading in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            target = page.parent / link if link else page
            assert target.exists(), (page.name, link)
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if heading else []
            slugs = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert not heading or heading in slugs, (page.name, link, heading)


def test_every_benchmark_finds_what_it_imports(monkeypatch):
    folder = Path(__file__).parents[1] / "benchmarks"
    monkeypatch.syspath_prepend(folder)
    assert all(runpy.run_path(str(script))["__doc__"] for script in folder.glob("*.py"))
