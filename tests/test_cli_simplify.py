"""``treemorph simplify``, and video files."""

import csv

import av
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image
from skimage import data as pictures

import treemorph as tm
from treemorph import video
from treemorph.cli import treemorph


def simplify(*arguments):
    return CliRunner().invoke(treemorph, ["simplify", *map(str, arguments)])


@pytest.fixture
def frames():
    return [np.roll(pictures.chelsea()[::4, ::4], 5 * step, axis=1) for step in range(3)]


def test_a_folder_gives_what_the_library_does(tmp_path, frames):
    (tmp_path / "in").mkdir()
    opacity = np.full(frames[0].shape[:2], 255, np.uint8)
    opacity[:10] = 0
    stack = np.stack(frames)[..., 1].astype(np.uint16) * 16
    tm.write_image(tmp_path / "in/cat.png", np.dstack([frames[0], opacity]))
    tifffile.imwrite(tmp_path / "in/stack.tif", stack, photometric="minisblack")
    out = tmp_path / "out"
    assert simplify(tmp_path / "in", "-o", out, "--regions", 6).exit_code == 0

    merger = tm.RegionMerger.pretrained()
    expected = merger.simplify(frames[0], opacity > 0, n_regions=6)
    assert np.array_equal(
        tm.read_image(out / "cat_painted.png"), np.dstack([expected.painted, opacity])
    )
    assert np.array_equal(tm.read_image(out / "cat_labels.tif"), expected.labels)
    assert np.array_equal(tm.read_mask(out / "cat_outlines.png"), expected.outlines)
    planes = [result.painted for result in merger.iter_simplify(stack, n_regions=6)]
    assert np.array_equal(tm.read_image(out / "stack_painted.tif"), planes)
    with (out / "regions.csv").open(encoding="utf-8-sig") as file:
        assert [row["regions"] for row in csv.DictReader(file)] == ["6"] * 4


def test_a_video_is_fitted_on_its_first_frame(tmp_path, frames):
    clip, out, mask = tmp_path / "rtp:cat.mkv", tmp_path / "out", frames[0][..., 0] > 150
    with video.writing(clip, rate=12) as write:
        for frame in frames:
            write(frame)
    tm.write_image(tmp_path / "mask.png", mask)
    assert simplify(clip, "-o", out, "--mask", tmp_path / "mask.png").exit_code == 0

    merger = tm.RegionMerger().fit(frames[0], mask)
    labels, painted = zip(*merger.iter_simplify(frames), strict=True)
    assert np.array_equal(list(video.read_frames(out / "rtp:cat_painted.mkv")), painted)
    assert np.array_equal(tm.read_image(out / "rtp:cat_labels.tif"), labels)
    assert video.frame_rate(out / "rtp:cat_outlines.mkv") == 12

    tm.save(merger, tmp_path / "model.npz")
    assert (
        simplify(clip, "-o", tmp_path / "again", "--model", tmp_path / "model.npz").exit_code == 0
    )
    assert np.array_equal(tm.read_image(tmp_path / "again/rtp:cat_labels.tif"), labels)


def test_a_mask_among_the_inputs_is_not_one_of_them(tmp_path, frames):
    mask = frames[0][..., 0] > 150
    tm.write_image(tmp_path / "a.png", mask)
    Image.fromarray(frames[0]).save(tmp_path / "b.jpg")
    assert simplify(tmp_path, "-o", tmp_path / "out", "--mask", tmp_path / "a.png").exit_code == 0
    expected = tm.RegionMerger().fit(tmp_path / "b.jpg", mask).transform(tmp_path / "b.jpg")
    assert np.array_equal(tm.read_image(tmp_path / "out/b_painted.png"), expected)
    assert not list(tmp_path.glob("out/a_*"))


@pytest.mark.parametrize(
    ("mask", "message"), [(np.eye(9) > 0, "--fit-on"), (np.zeros((75, 113), bool), "one class")]
)
def test_a_bad_mask_is_named(tmp_path, frames, mask, message):
    tm.write_image(tmp_path / "cat.png", frames[0])
    tm.write_image(tmp_path / "mask.png", mask)
    result = simplify(tmp_path / "cat.png", "-o", tmp_path / "out", "--mask", tmp_path / "mask.png")
    assert result.exit_code == 1
    assert message in result.output


def test_a_broken_video_leaves_nothing_behind(tmp_path):
    (tmp_path / "clip.mp4").write_bytes(b"not a video" * 99)
    result = simplify(tmp_path / "clip.mp4", "-o", tmp_path / "out")
    assert result.exit_code == 1
    assert "not a readable video" in result.output
    assert not list(tmp_path.glob("out/clip*"))


def test_sixteen_bits_survive(tmp_path, rng):
    frame = rng.integers(0, 2**16, (9, 11, 3), np.uint16)
    with video.writing(tmp_path / "deep.mkv") as write:
        write(frame)
        with pytest.raises(ValueError, match="like the first"):
            write(frame[1:])
    assert np.array_equal(list(video.read_frames(tmp_path / "deep.mkv")), [frame])


def test_a_phone_video_is_upright(tmp_path):
    frame = np.zeros((32, 64, 3), np.uint8)
    frame[:, 48:] = 255
    with av.open(tmp_path / "phone.mp4", "w") as container:
        stream = container.add_stream("mpeg4", rate=25, width=64, height=32)
        stream.set_display_rotation(90)  # Anticlockwise, so the right edge goes to the top.
        container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)) + stream.encode())
    (upright,) = video.read_frames(tmp_path / "phone.mp4")
    assert np.array_equal(upright > 128, np.rot90(frame) > 128)


def test_a_blank_plane_has_no_regions_and_a_blank_file_fails(tmp_path, frames):
    grey = frames[0][..., 1].astype(np.float32)
    np.save(tmp_path / "cube.npy", np.stack([grey * np.nan, grey]))
    np.save(tmp_path / "blank.npy", grey * np.nan)
    result = simplify(tmp_path, "-o", tmp_path / "out", "--regions", 4, "-q")
    assert result.stderr == f"Error: {tmp_path / 'blank.npy'}: it has no data: every pixel is NaN\n"
    assert np.load(tmp_path / "out/cube_labels.npy").max(axis=(1, 2)).tolist() == [-1, 3]
