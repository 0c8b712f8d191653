"""The package as it is shipped, and the way that its imports point."""

import ast
import runpy
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
#: A module imports only from its own part and from the layers after its own.
LAYERS = [
    {"plotting", "datasets", "compose"},
    {"replay", "latent", "inspection"},
    {"decoder", "nef"},
    {"model_selection", "preprocessing"},
    {"metrics"},
    {"posteriors", "monitor"},
    {"emissions", "priors"},
    {"inference", "tuning", "inputs"},
    {"likelihoods", "manifolds"},
    {"neighbours", "backend", "routing"},
    {"memo", "options", "persistence", "rows", "tables", "threads"},
]


def imports():
    """Each module's name, with those of the package's modules that it imports."""
    found = {}
    for path in (ROOT / "skmanifold").glob("**/*.py"):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        nodes = (n for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.ImportFrom))
        found[name] = [n for n in nodes if n.module.startswith("skmanifold")]
    return {
        name: {
            part if (part := f"{node.module}.{alias.name}") in found else node.module
            for node in nodes
            for alias in node.names
        }
        for name, nodes in found.items()
    }


def test_imports_point_down_and_never_in_a_circle():
    depth, graph = {part: i for i, layer in enumerate(LAYERS) for part in layer}, imports()
    TopologicalSorter(graph).prepare()
    del graph["skmanifold"]
    for name, targets in graph.items():
        for part, target in ((name.split(".")[1], each.split(".")[1]) for each in targets):
            assert target == part or depth[target] > depth[part], f"{name} imports {target}"


def test_no_folder_is_crowded():
    folders = Counter(path.parent for path in (ROOT / "skmanifold").glob("**/*.py"))
    assert max(folders.values()) <= 16


def test_a_wheel_works_outside_the_checkout_and_loads_no_extras(tmp_path):
    shutil.copytree(ROOT / "skmanifold", tmp_path / "source/skmanifold")
    for name in ("setup.cfg", "pyproject.toml", "README.rst", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path / "source")
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"],
        cwd=tmp_path / "source",
        check=True,
    )
    zipfile.ZipFile(next(tmp_path.glob("source/dist/*.whl"))).extractall(tmp_path / "site")
    assert (tmp_path / "site/skmanifold/py.typed").exists()
    script = (
        "import sys, skmanifold; X, y = skmanifold.datasets.make_population(); "
        "skmanifold.ManifoldGPDecoder('circle').fit(X, y); "
        "print(skmanifold.__file__, {'nengo', 'matplotlib', 'pynapple'} & set(sys.modules))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path / "site", text=True
    )
    assert output.split() == [str(tmp_path / "site/skmanifold/__init__.py"), "set()"]


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("examples/plot_*.py")), ids=lambda path: path.stem
)
def test_examples_run_and_draw(path):
    plt.close("all")
    runpy.run_path(path)
    assert plt.get_fignums()
    plt.close("all")


@pytest.mark.parametrize("source", ["recorded", "simulated"])
def test_the_demo_beats_ridge_and_names_its_data(source, data_file, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv(
        "SKMANIFOLD_DATA", str(data_file("dataHD.mat").parent if source == "recorded" else tmp_path)
    )
    monkeypatch.setattr(sys, "argv", ["demo.py", str(tmp_path / "demo.png")])
    runpy.run_path(ROOT / "examples/demo.py")
    plt.close("all")
    lines = capsys.readouterr().out.splitlines()
    ridge, ours = (float(line.split()[1]) for line in lines if line.endswith("degrees"))
    assert lines[0].startswith(f"Data: {source}")
    assert ours < 0.8 * ridge
    assert (tmp_path / "demo.png").exists()
