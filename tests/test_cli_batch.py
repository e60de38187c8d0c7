"""The habits that all commands share, on a command that only inverts its images."""

import csv
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import click
import numpy as np
import pytest
from click.testing import CliRunner

import treemorph as tm
from treemorph.cli import _Subcommands
from treemorph.cli._batch import batch_options
from treemorph.cli._inputs import name_outputs


@click.command("invert")
@click.option("--offset", default=0)
@batch_options()
def invert(batch, offset):
    def work(job):
        image, metadata = job.read()
        job.write_image("_inverted.tif", ~image + offset, metadata)
        if image.max() == 13:
            raise ValueError("unlucky")
        job.write_table("_pixels.csv", {"value": image.ravel()})
        return {"value": image.max()}

    batch.run(work, summary="inverted.csv")


class OnlyInvert(_Subcommands):
    def get_command(self, ctx, cmd_name):
        return invert


def run(*arguments):
    return CliRunner().invoke(OnlyInvert(), ["invert", *arguments], catch_exceptions=False)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(name, value):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    tm.write_image(name, np.full((2, 5), value, np.uint8))


def listing(folder="out"):
    return sorted(name for name in os.listdir(folder) if not name.startswith(".treemorph-"))


def summary(folder="out"):
    with open(f"{folder}/inverted.csv", newline="", encoding="utf-8") as stream:
        return {row["output"]: int(row["value"]) for row in csv.DictReader(stream)}


def inverted(name):
    return 255 - int(tm.read_image(f"out/{name}_inverted.tif")[0, 0])


def snapshot(folder="out"):
    return {
        name: (Path(folder, name).read_bytes(), Path(folder, name).stat().st_mtime_ns)
        for name in listing(folder)
    }


def test_folders_give_their_images_once_and_nothing_else():
    put("in/a.png", 1), put("in/B.TIF", 2), put("in/deep/c.png", 3)
    Path("in/notes.txt").write_text("not an image")
    Path("in/._a.png").write_text("a resource fork")
    assert run("in", "in/a.png", "in/../in", "-o", "out").exit_code == 0
    assert summary() == {"a": 1, "B": 2}
    assert run("in", "-r", "-o", "all").exit_code == 0
    assert summary("all") == {"a": 1, "B": 2, "c": 3}


@pytest.mark.parametrize("jobs", ["1", "3"])
def test_bad_inputs_are_named_and_leave_nothing_behind(jobs):
    put("in/good.png", 1), put("in/half.png", 13)
    Path("in/cut.png").write_bytes(Path("in/good.png").read_bytes()[:40])
    Path("empty").mkdir()
    result = run("missing.png", "empty", "in", "-o", "out", "-q", "-j", jobs)
    assert result.exit_code == 1
    named = sorted(line.split(": ")[1] for line in result.stderr.splitlines())
    assert named == ["empty", "in/cut.png", "in/half.png", "missing.png"]
    assert listing() == ["good_inverted.tif", "good_pixels.csv", "inverted.csv"]


def test_inputs_with_one_stem_do_not_collide():
    put("x/a.png", 1), put("x/a.tif", 2), put("y/a.png", 3), put("y/a_tif.png", 4)
    assert run("x", "y", "-o", "out").exit_code == 0
    assert sorted(summary().values()) == [1, 2, 3, 4]
    assert all(inverted(name) == value for name, value in summary().items())


def test_names_are_unique_even_where_case_is_ignored(rng):
    parts = ["a", "A", "a_png", "a_a", "a_2", "a_1"]
    for _ in range(200):
        paths = {
            Path(*rng.choice(parts, rng.integers(1, 4))).with_suffix(rng.choice([".png", ".PNG"]))
            for _ in range(12)
        }
        names = name_outputs(paths, lambda stem, _: stem, {})
        assert len({name.lower() for name in names.values()}) == len(paths)


def test_nothing_is_replaced_without_overwrite():
    put("a.png", 1)
    run("a.png", "-o", "out")
    before = snapshot()
    put("other/a.png", 2)
    for arguments in (["a.png"], ["other/a.png"], ["other/a.png", "--resume"]):
        result = run(*arguments, "-o", "out")
        assert result.exit_code == 1
        assert "--overwrite" in result.stderr
        assert snapshot() == before
    assert run("other/a.png", "-o", "out", "--overwrite").exit_code == 0
    assert (inverted("a"), summary()) == (2, {"a": 2})


@pytest.mark.parametrize("name", ["a_pixels.csv", "inverted.csv"])
def test_a_users_own_file_is_not_taken_for_a_result(name):
    put("a.png", 1)
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    assert run("a.png", "-o", "out", "--resume").exit_code == 1
    assert listing() == [name]
    assert Path("out", name).read_text() == "mine"


def test_the_summary_grows_with_the_folder_until_it_is_edited():
    put("a.png", 1), put("b.png", 2), put("c.png", 3)
    assert run("a.png", "-o", "out").exit_code == run("b.png", "-o", "out").exit_code == 0
    assert summary() == {"a": 1, "b": 2}
    Path("out/inverted.csv").write_text("my notes")
    assert run("c.png", "-o", "out").exit_code == 1
    assert Path("out/inverted.csv").read_text() == "my notes"


def test_another_input_is_never_replaced():
    put("in/a.png", 1), put("in/a_inverted.tif", 2)
    assert run("in", "-o", "in", "--overwrite").exit_code == 1
    assert tm.read_image("in/a_inverted.tif").max() == 2


def test_resume_redoes_only_what_is_missing_new_or_changed():
    for value, stem in enumerate("abc"):
        put(f"in/{stem}.png", value)
    run("in", "-o", "out")
    before = snapshot()
    Path("out/b_pixels.csv").unlink()
    put("in/c.png", 7), put("in/a.tif", 8)
    os.utime("in/c.png", (1, 1))
    assert run("in", "-o", "out", "--resume").exit_code == 0
    assert snapshot()["a_inverted.tif"] == before["a_inverted.tif"]
    assert Path("out/b_pixels.csv").exists()
    assert summary() == {"a": 0, "b": 1, "c": 7, "a_tif": 8}


def test_resume_survives_a_move_and_a_cut_journal():
    put("old/in/a.png", 1)
    run("old/in", "-o", "old/out")
    shutil.move("old", "new")
    with open("new/out/.treemorph-invert.jsonl", "a") as journal:
        journal.write('\n{"name": "b", "sou')
    put("new/in/b.png", 2)
    assert "1 done, 1 done earlier" in run("new/in", "-o", "new/out", "--resume").stderr
    assert "2 done earlier" in run("new/in", "-o", "new/out", "--resume").stderr


def test_resume_does_not_mix_settings():
    put("a.png", 5)
    run("a.png", "-o", "out")
    result = run("a.png", "-o", "out", "--resume", "--offset", "1")
    assert result.exit_code == 1
    assert "offset" in result.stderr
    assert run("a.png", "-o", "out", "--resume", "--offset", "1", "--overwrite").exit_code == 0
    assert inverted("a") == 4


@pytest.mark.parametrize("output", ["in", "in/out"])
def test_results_among_the_inputs_are_not_taken_for_inputs(output):
    put("in/a.png", 1)
    for _ in range(2):
        assert run("in", "-r", "-o", output, "--resume").exit_code == 0
    assert summary(output) == {"a": 1}


def test_a_folder_of_results_can_be_the_next_input():
    put("a.png", 1)
    run("a.png", "-o", "out")
    assert run("out", "-o", "next").exit_code == 0
    assert summary("next") == {"a_inverted": 254}
    put("out/b.png", 2)
    for _ in range(2):
        assert run("out", "-o", "out", "--resume").exit_code == 0
    assert summary() == {"a": 1, "a_inverted": 254, "b": 2}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid such names")
def test_odd_names_stay_text():
    names = ["=1+1", "@x", "-2", 'a,"b"', "line\nbreak", "\u00b5 m", os.fsdecode(b"\xff")]
    for name in names:
        put(f"in/{name}.png", 1)
    assert run("in", "-o", "out").exit_code == 0
    expected = {"'=1+1", "'@x", "'-2", 'a,"b"', "line\\nbreak", "\u00b5 m", "\\udcff"}
    assert set(summary()) == expected
    assert all(inverted(name) == 1 for name in names)


STALLING = """
import sys, time, click, treemorph.cli as cli
from treemorph.cli._batch import batch_options

@click.command("stall")
@batch_options()
def stall(batch):
    def work(job):
        job.path(".txt").write_text("half")
        if job.name == "b" and not batch.resume:
            print("stalled", flush=True)
            time.sleep(60)
        job.path(".txt").write_text("whole")
    batch.run(work)

cli.treemorph.get_command = lambda *_: stall
cli.main()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_an_interruption_leaves_whole_files_and_can_be_resumed(name):
    put("in/a.png", 1), put("in/b.png", 2), put("in/c.png", 3)
    command = [sys.executable, "-c", STALLING, "stall", "in", "-o", "out", "-j", "1"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"stalled\n"
        start = time.monotonic()
        process.send_signal(getattr(signal, name))
        status = process.wait()
    assert time.monotonic() - start < 30, "it waited for the stalled job"
    if name != "SIGKILL":
        assert (status, listing()) == (130, ["a.txt"])
    first = snapshot_of("out/a.txt")
    subprocess.run([*command, "--resume"], check=True)
    assert [Path("out", name).read_text() for name in listing()] == ["whole"] * 3
    assert snapshot_of("out/a.txt") == first


def snapshot_of(path):
    return os.stat(path).st_ino, os.stat(path).st_mtime_ns


def test_help_imports_nothing_heavy():
    script = (
        "import sys, treemorph.cli as cli\n"
        "cli.treemorph(['--help'], standalone_mode=False)\n"
        "assert not {'numpy', 'tqdm', 'PIL'} & set(sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout
    assert b"info" in shown
