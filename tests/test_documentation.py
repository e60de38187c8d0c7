"""Every example in the README and the docstrings runs."""

import doctest
import importlib
import pkgutil
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from skimage import data as samples

import treemorph as tm

ROOT = Path(__file__).parents[1]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(tm.__path__, "treemorph.")
    if "__main__" not in module.name
]


def readme_blocks(language):
    blocks = re.findall(
        rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL
    )
    assert blocks
    return blocks


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_docstrings():
    options = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    results = [
        doctest.testmod(importlib.import_module(name), optionflags=options) for name in MODULES
    ]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 100


def test_readme_python():
    exec("\n".join(readme_blocks("python")), {})


def test_readme_commands():
    for folder, image in {
        "cells": samples.coins(),
        "fundus": samples.retina()[::3, ::3],
        "photos": samples.coffee(),
    }.items():
        Path(folder).mkdir()
        tm.write_image(f"{folder}/image.png", image)
    tm.write_image("frame.fits", samples.hubble_deep_field()[:300, :300].sum(axis=-1, dtype="f4"))
    commands = re.findall(r"^treemorph .*", "\n".join(readme_blocks("sh")), re.MULTILINE)
    assert commands
    for command in commands:
        subprocess.run([sys.executable, "-m", *shlex.split(command, comments=True)], check=True)


def test_api_reference_lists_every_public_name():
    listed = set(re.findall(r"\w+", (ROOT / "docs/api.md").read_text("utf-8")))
    assert set(tm.__all__) - {"__version__"} <= listed
