"""A kill or a full disk loses nothing, and leaves nothing half written that looks whole."""

import itertools
import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from slenderseg.io.folders import settle, text_writer, write_together, write_whole
from slenderseg.io.volumes import write_volume

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these fork, and limit the size of files")
OLD = {"a": "old", "b": "old", "gone": "old", "record": "old"}
NEW = {"a": "new", "b": "new", "added": "new", "record": "new"}


def visible(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def write(folder, texts):
    write_together(folder, {name: text_writer(text) for name, text in texts.items()}, outdated=["gone"])


def is_killed_at(step, folder):
    """A child that dies, with no chance to clean up, just before its n-th change to the disk."""
    if not (child := os.fork()):
        steps = itertools.count()
        changes = ("open", "os.rename", "os.remove", "os.rmdir", "os.mkdir")
        sys.addaudithook(lambda event, _: os._exit(9) if event in changes and next(steps) == step else None)
        try:
            write(folder, NEW)
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1] != 0


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_any_moment_leaves_one_whole_set(tmp_path):
    old, new = ({name: text.encode() for name, text in texts.items()} for texts in (OLD, NEW))
    ends = []
    for step in itertools.count():
        write(folder := tmp_path / str(step), OLD)
        if not is_killed_at(step, folder):
            break
        left = visible(folder)
        assert len(set(left.values())) <= 1
        assert "record" not in left or left in (old, new)
        settle(folder, "record")
        assert visible(folder) in (old, new)
        assert not list(folder.glob(".*"))
        ends.append(visible(folder) == new)
    assert (visible(folder), set(ends)) == (new, {False, True})


@contextmanager
def room_for(size):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_volume_that_does_not_fit_is_an_error(tmp_path):
    name = "labels.seg.nrrd"
    image = sitk.GetImageFromArray(np.random.default_rng(0).integers(0, 9, (30, 30, 30), np.uint8))
    write_volume(tmp_path / name, image)
    size = (tmp_path / name).stat().st_size
    for room in (100, size // 2, size - 1):
        with pytest.raises(OSError, match="could not be written"), room_for(room):
            write_volume(tmp_path / name, image)


def test_a_full_disk_leaves_the_earlier_file(tmp_path):
    write_whole(tmp_path / "model", text_writer("old"))
    with pytest.raises(OSError, match="too large"), room_for(10):
        write_whole(tmp_path / "model", text_writer("new" * 10))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model", "old")]


@pytest.mark.parametrize("last_to_fit", ["cartilage.seg.nrrd", "overview.png"])
def test_a_full_disk_leaves_the_earlier_result(command, stored, last_to_fit):
    folder, labels = stored / "result", shutil.copy(stored / "result/cartilage.seg.nrrd", stored)
    shutil.rmtree(folder / "plan")
    before = visible(folder)
    with room_for(len(before[last_to_fit]) * 3 // 4):
        status, _, errors = command("measure", stored / "ct.nrrd", Path(labels), "-o", folder)
    assert (status, visible(folder), list(folder.glob(".*"))) == (2, before, [])
    assert "free space" in errors


def test_a_full_disk_leaves_the_earlier_plan(command, stored):
    folder, ear = stored / "result/plan", ["--ear", "left", "--ear-height", 48, "--ear-width", 26]
    before, inputs = visible(folder), [stored / "ct.nrrd", stored / "result/cartilage.seg.nrrd"]
    with room_for(2 * len(before["plan.html"])):
        status = command("plan", *inputs, "-o", folder, "--technique", "nagata", *ear)[0]
    assert (status, visible(folder)) == (2, before)
