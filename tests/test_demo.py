import re

from PIL import Image

from skaam._cli import main


def test_the_demo_reports_and_draws_beside_an_earlier_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "skaam-demo.png").write_text("mine")
    assert main(["demo"]) == 0
    out = capsys.readouterr().out
    assert float(re.search(r"folds by person: ([\d.]+)%", out)[1]) > 60
    assert re.search(r"astronaut photo: .*; smiling \d+%, neutral", out)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["skaam-demo-2.png", "skaam-demo.png"]
    assert (tmp_path / "skaam-demo.png").read_text() == "mine"
    assert Image.open(tmp_path / "skaam-demo-2.png").convert("L").getextrema() == (0, 255)
