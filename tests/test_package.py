import ast
import configparser
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from cxrmate.configuration_cxrmate import save_code

ROOT = Path(__file__).parents[1]


def test_the_wheel_has_every_source_file_and_nothing_else(tmp_path):
    settings = configparser.ConfigParser()
    settings.read(ROOT / "setup.cfg")
    folders = [path.parent.name for path in ROOT.glob("*/__init__.py")]
    assert sorted(settings["options"]["packages"].split()) == [
        "cxrmate",
        *sorted(f"cxrmate.{name}" for name in folders),
    ]

    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "runs")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)
    expected = [*source.glob("*.py"), source / "py.typed", *(p for name in folders for p in (source / name).rglob("*"))]
    expected = {f"cxrmate/{path.relative_to(source).as_posix()}" for path in expected if path.is_file()}
    subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", tmp_path, source], check=True, capture_output=True)
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {name for name in names if ".dist-info/" not in name} == expected


def test_the_code_that_is_saved_with_a_model_is_flat_and_needs_no_package(tmp_path):
    save_code(tmp_path)
    assert (tmp_path / "decoding_loop.py").exists()
    for path in tmp_path.iterdir():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                assert (tmp_path / f"{node.module}.py").exists(), path
            elif isinstance(node, ast.Import | ast.ImportFrom):
                assert "cxrmate" not in (getattr(node, "module", None) or node.names[0].name).split("."), path


def test_help_imports_no_heavy_library():
    code = "import sys, cxrmate.cli.main as m; m.build_parser(); print({'torch', 'numpy', 'PIL'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_only_a_programs_first_import_is_kept_from_the_collector():
    code = """
import gc, sys
from cxrmate.files.libraries import importing_torch
for _ in range(2):
    gc.unfreeze()
    with importing_torch():
        sys.modules["torch"] = sys
    print(gc.isenabled(), gc.get_freeze_count() > 0)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True", "True", "True", "False"]
