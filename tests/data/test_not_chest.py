import json
import shutil

import pytest
from PIL import ImageOps

from cxrmate.cli.main import main
from cxrmate.data.manifest import read_manifest

pytest.importorskip("datasets")


@pytest.mark.parametrize("folder, options", [("in", []), ("in", ["--shrink", "64"]), ("in.zip", [])])
def test_prepare_counts_and_lists_wrong_pictures_and_keeps_them(make_chest, tmp_path, capsys, folder, options):
    (tmp_path / "in").mkdir()
    make_chest(0).save(tmp_path / "in/a.png")
    ImageOps.invert(make_chest(1)).save(tmp_path / "in/b.png")
    shutil.make_archive(tmp_path / "in", "zip", tmp_path / "in")
    study = {"study_id": "s", "images": [f"{folder}/a.png", f"{folder}/b.png"], "findings": "Clear.", "split": "train"}
    (tmp_path / "m.jsonl").write_text(json.dumps(study))
    assert main(["prepare", "manifest", str(tmp_path / "m.jsonl"), str(tmp_path / "out"), *options]) == 0
    assert "kept 1 image(s) that `generate` would refuse: it looks like a negative" in capsys.readouterr().out
    [row], [kept] = (tmp_path / "out/not-chest.jsonl").read_text().splitlines(), read_manifest(tmp_path / "out")
    assert json.loads(row).items() >= {"study_id": "s", "source": str(tmp_path / folder / "b.png")}.items()
    assert tmp_path / "out" / json.loads(row)["image"] == kept.images[1]
