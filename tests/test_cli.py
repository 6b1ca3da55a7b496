import json
import re
import subprocess
import sys

import pytest

from mvtut.experiments import digit_settings


def test_run_digits_prints_the_table_and_writes_its_files(
    mvtut, tmp_path, monkeypatch
):
    small = {"judge_steps": 2, "likelihood_size": 4, "probe_size": 200}
    monkeypatch.setitem(digit_settings.SCALES, "quick", small)
    matrices = json.dumps({"MNIST": digit_settings.swaps_at(0.5)[1]})
    (tmp_path / "t.json").write_text(matrices, "utf-8-sig")  # as Notepad does
    status, out = mvtut("run digits --steps 2 --transitions t.json")
    folder = tmp_path / "runs" / "digits-quick-0-steps=2-transitions=t"
    results = json.loads((folder / "results.json").read_text())
    assert status == 0
    assert f"{results['metrics']['robust']['average']:.3f}" in out
    assert list(results["metrics"]) == [
        "cm1",
        "cm2",
        "robust",
        "best",
        "supervised",
    ]
    assert results["settings"]["transitions"][0][1][7] == 0.5
    figures = {path.stem for path in folder.glob("*.png")}
    assert figures == {"confusion", "swapped-mnist", "transitions"}


@pytest.mark.parametrize(
    "line, message",
    [
        ("run digits --device cuda:99", "'cuda:99' is not available"),
        ("run digits --rate 30", "from 0 to 1"),
        ("run digits --steps 0", "from 1 up, not 0"),
        ("run digits --seed -1", "seed must be"),
        ("run digits --recipe fast", "paper, short"),
        ("run digits --transitions rows.json", "class 0 .* sums to 2"),
        ("run digits --transitions cut.json", "not valid JSON.*line 1"),
        ("run digits --transitions absent.json", "No such file"),
        ("run digits --out rows.json", "rows.json"),
        ("data cifar", "mnist, svhn, bsds500"),
    ],
)
def test_bad_input_gets_one_message(mvtut, tmp_path, line, message):
    (tmp_path / "rows.json").write_text(
        json.dumps({"svhn": [[0.2] * 10] * 10})
    )
    (tmp_path / "cut.json").write_text('{"svhn": [[')
    status, _ = mvtut(line)
    assert re.fullmatch(f"Error: .*{message}.*", status)


def test_data_lists_what_is_on_disk(mvtut, small_digits):
    (small_digits / "svhn" / "test_32x32.mat").unlink()
    status, out = mvtut("data")
    assert status == 0 and "4 of 4 files" in out and "1 of 2 files" in out


def python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_truncated_file_gives_no_traceback(small_digits):
    path = small_digits / "svhn" / "train_32x32.mat"
    path.write_bytes(path.read_bytes()[:5000])
    done = python("-m", "mvtut", "run", "digits")
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
    assert f"{path} is damaged" in done.stderr


def test_help_needs_no_torch_and_training_no_jupyter():
    done = python(
        "-c",
        "import sys, mvtut.cli; assert 'torch' not in sys.modules\n"
        "sys.modules.update(IPython=None, ipywidgets=None, pooch=None)\n"
        "import mvtut.experiments.digits, mvtut.display.digits",
    )
    assert done.returncode == 0, done.stderr
