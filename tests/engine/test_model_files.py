import json
import os
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest
from contract import TEXTURE, as_drawn_by, assert_finds_only_the_object, assert_same_model, busy, masks_of, scene
from processes import output_of
from stored_models import FOLDER, path_of

import clbgs
from clbgs.engine.storage import FORMAT_VERSION

HEADER = "clbgs-model.json"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(members.pop(HEADER)), members


def rewrite(path, header_changes=(), member_changes=(), compression=zipfile.ZIP_STORED):
    header, members = members_of(path)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in {
            HEADER: json.dumps(header | dict(header_changes)),
            **members,
            **dict(member_changes),
        }.items():
            archive.writestr(name, content)


@pytest.fixture
def saved(tmp_path):
    subtractor = clbgs.createBackgroundSubtractorMOG2()
    masks_of(subtractor, busy(9, (2, 3)))
    subtractor.saveModel(tmp_path / "model")
    return tmp_path / "model"


def test_a_stored_file_of_every_version_loads_whole_and_resumes(kind, tmp_path):
    assert path_of(kind).exists(), "run: python tests/fixtures/stored_models.py"
    for path in FOLDER.glob(path_of(kind, "*").name):
        subtractor = clbgs.loadModel(path)
        assert type(subtractor) is kind
        subtractor.saveModel(tmp_path / "again")
        (header, planes), (header_again, planes_again) = members_of(path), members_of(tmp_path / "again")
        assert path.name.startswith(path_of(kind, header["version"]).stem)
        assert header["parameters"].items() <= header_again["parameters"].items()
        assert subtractor.getModelAge() == 200
        if header.get("algorithmVersion", 1) == header_again["algorithmVersion"]:
            assert (planes, header["counters"]) == (planes_again, header_again["counters"])

        side = header["frames"][0]
        frames = scene(4, seed=1)[:, :side, :side]
        frames[-1, side // 2 :] = scene(1, with_object=True)[0, 30, 30]
        assert np.abs(subtractor.getBackgroundImage() - as_drawn_by(kind, TEXTURE[:side, :side])).mean() < 2.5
        masks = masks_of(subtractor, frames)
        assert (masks[:-1] != 0).mean() < 0.15
        assert (masks[-1, side // 2 :] == 255).mean() > 0.75


def test_a_file_does_not_depend_on_the_vector_width(saved, device, tmp_path):
    subtractor = clbgs.loadModel(saved, device=device)
    subtractor.getBackgroundImage()  # puts the model on the device
    subtractor.saveModel(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_a_truncated_file_is_refused(saved):
    whole = saved.read_bytes()
    for length in range(0, len(whole), 13):
        saved.write_bytes(whole[:length])
        with pytest.raises(clbgs.FileError, match="truncated"):
            clbgs.loadModel(saved)


def test_a_flipped_bit_is_refused_or_harmless(saved):
    whole, intact = saved.read_bytes(), clbgs.loadModel(saved)
    for position in range(len(whole)):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << position % 8
        saved.write_bytes(damaged)
        try:
            loaded = clbgs.loadModel(saved)
        except clbgs.FileError:
            continue
        assert_same_model(loaded, intact)


def test_foreign_and_absent_files_are_refused(tmp_path):
    np.savez(tmp_path / "arrays.npz", np.eye(2))
    (tmp_path / "pickle").write_bytes(pickle.dumps(clbgs.createBackgroundSubtractorMOG2))
    (tmp_path / "parameters.yml").write_text("%YAML:1.0\n")
    for path in list(tmp_path.iterdir()):
        with pytest.raises(clbgs.FileError, match=f"{path.name} is not a clbgs model file"):
            clbgs.loadModel(path)
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(clbgs.FileError, match="Cannot read"):
            clbgs.loadModel(path)


@pytest.mark.parametrize(
    ("cause", "changes"),
    [
        ("newer clbgs", {"header_changes": {"version": FORMAT_VERSION + 1}}),
        ("MOG2 version 9, from a newer clbgs", {"header_changes": {"algorithmVersion": 9}}),
        ("shape that its algorithm gives", {"header_changes": {"planes": {"mode_counts": ["uint8", 1, 1, 3, 2]}}}),
        ("no algorithm named 'MOG3'", {"header_changes": {"algorithm": "MOG3"}}),
        ("history must be", {"header_changes": {"parameters": {"history": 0}}}),
        ("no parameter named 'novelty'", {"header_changes": {"parameters": {"novelty": 1}}}),
        ("counter", {"header_changes": {"counters": {"frames": -1}}}),
        ("counter", {"header_changes": {"counters": {}}}),
        ("past the limit", {"header_changes": {"frames": [10**6, 10**6, 3, "uint8"]}}),
        ("size that the header implies", {"header_changes": {"frames": [16_000, 16_000, 3, "uint8"]}}),
        ("real numbers", {"header_changes": {"frames": [2, 3, 3, "object"]}}),
        ("header is too large", {"header_changes": {"padding": " " * 100_000}}),
        ("outside 0..5", {"member_changes": {"mode_counts": bytes([6] * 6)}}),
        ("compressed", {"member_changes": {"weights": bytes(10**7)}, "compression": zipfile.ZIP_DEFLATED}),
    ],
)
def test_a_file_with_false_claims_is_refused_before_much_is_allocated(saved, cause, changes):
    rewrite(saved, **changes)
    tracemalloc.start()
    try:
        with pytest.raises(clbgs.FileError, match=cause):
            clbgs.loadModel(saved)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


def test_a_pose_that_is_not_a_number_is_refused(tmp_path):
    subtractor = clbgs.createBackgroundSubtractor()
    subtractor.apply(scene(1)[0])
    subtractor.saveModel(path := tmp_path / "model")
    rewrite(path, member_changes={"pose": b"\xff" * len(members_of(path)[1]["pose"])})
    with pytest.raises(clbgs.FileError, match="pose holds values that are not finite"):
        clbgs.loadModel(path)


@posix_only
def test_a_save_that_runs_out_of_room_leaves_the_old_file_whole(saved):
    before = saved.read_bytes()
    code = f"""
        import resource, numpy, clbgs
        subtractor = clbgs.createBackgroundSubtractorMOG2()
        subtractor.setROI(numpy.ones((500, 500)))
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        try:
            subtractor.saveModel({str(saved)!r})
        except clbgs.FileError as failure:
            print(failure)
    """
    assert output_of(code) == f"Cannot write {saved}: File too large"
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@posix_only
def test_a_save_keeps_links_and_permissions_and_replaces_only_files(saved, tmp_path):
    subtractor, link = clbgs.createBackgroundSubtractorKNN(), tmp_path / "link"
    saved.chmod(0o600)
    link.symlink_to(saved)
    subtractor.saveModel(link)
    assert link.is_symlink() and saved.stat().st_mode & 0o777 == 0o600
    assert_same_model(clbgs.loadModel(saved), subtractor)
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "pipe", tmp_path / "absent" / "model"):
        with pytest.raises(clbgs.FileError, match="Cannot write"):
            subtractor.saveModel(path)


def test_a_released_asilk_pickle_keeps_its_settings_region_background_and_held_object():
    """Version 0.1.0 pickled it beside its background image, when the object had stood for 40 frames."""
    subtractor, background = pickle.loads((FOLDER / "holding-asilk-v1.pickle").read_bytes())
    assert repr(subtractor) == repr(clbgs.createBackgroundSubtractor(holdFrames=90, sensitivity=1.25, downscale=2))
    np.testing.assert_array_equal(subtractor.getBackgroundImage(), background)
    frames = scene(70, 2, with_object=True)
    frames[:, :, 56:] = 255
    masks = masks_of(subtractor, frames)
    for mask in masks[:45]:
        assert_finds_only_the_object(mask)
    assert not masks[-1].any()
