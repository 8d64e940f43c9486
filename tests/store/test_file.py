"""A model file that is damaged, that leads to other files, or that cannot be written."""

import errno
import os
import stat
import tarfile
from pathlib import Path

import anndata
import h5py
import numpy as np
import pytest

import cellmentor_sc as cms
from cellmentor_sc._store import container
from cellmentor_sc._transfer.adata.format import MODEL_FORMAT
from cellmentor_sc._tree.adata.format import TREE_FORMAT

TESTS = Path(__file__).parents[2]
MODEL_1, TREE_1 = (next(TESTS.rglob(f"{kind}_format_1.h5")) for kind in ("model", "tree"))

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


@pytest.fixture(scope="module")
def tree():
    return cms.read_model(TREE_1)


@pytest.fixture
def path(tree, tmp_path):
    cms.write_model(tree, tmp_path / "tree.h5")
    return tmp_path / "tree.h5"


@pytest.mark.parametrize(("old", "newest"), [(MODEL_1, MODEL_FORMAT), (TREE_1, TREE_FORMAT)], ids=["model", "tree"])
def test_a_file_of_the_first_release_is_written_again_in_the_newest_format(old, newest, tmp_path):
    first = cms.read_model(old)
    cms.write_model(first, tmp_path / "new.h5")
    entry = cms.read_model(tmp_path / "new.h5").content
    encoded = newest.encode(newest.decode(first.content))
    np.testing.assert_equal({key: entry[key] for key in encoded}, encoded)
    assert set(entry) - set(encoded) <= {"class_sizes", "doubted_share", "loss", "params", "rank", "tuning"}
    assert "params" in entry
    assert (tmp_path / "new.h5").stat().st_size < old.stat().st_size


def test_other_readers_see_hdf5_in_anndatas_encoding(path):
    with h5py.File(path) as file:
        assert list(anndata.io.read_elem(file["model"])["features"]) == ["a", "b", "c", "d"]


def test_damage_anywhere_is_refused_before_hdf5_sees_it(path, seed, monkeypatch):
    whole, rng = path.read_bytes(), np.random.default_rng(seed)
    monkeypatch.setattr(h5py, "File", lambda *_: pytest.fail("a damaged file was parsed"))
    for start in [0, 30, 500, 512, len(whole) - 1, *rng.integers(len(whole), size=100)]:
        flipped = whole[:start] + bytes([whole[start] ^ 0x10]) + whole[start + 1 :]
        zeroed = whole[:start] + bytes(len(whole[start : start + 512])) + whole[start + 512 :]
        for content in {flipped, zeroed, whole[:start], whole + b"\0"} - {whole}:
            path.write_bytes(content)
            with pytest.raises(ValueError, match="damaged"):
                cms.read_model(path)


def test_a_file_with_no_checksum_cannot_hang(tmp_path):
    """HDF5 never gets past an object of no size in its heap of text."""
    content = bytearray(TREE_1.read_bytes())
    start = content.index(b"GCOL") + 16
    content[start : start + 512] = bytes(512)
    (tmp_path / "tree.h5").write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        cms.read_model(tmp_path / "tree.h5")


def virtual(group, other):
    layout = h5py.VirtualLayout((4,), "f8")
    layout[:] = h5py.VirtualSource(other, "secret", (4,))
    group.create_virtual_dataset("note", layout)


LEADS_AWAY = {
    "external link": (lambda group, other: group.update(note=h5py.ExternalLink(other, "secret")), "never followed"),
    "soft link": (lambda group, _: group.update(note=h5py.SoftLink("/model/id")), "never followed"),
    "circle": (lambda group, _: group.update(note=group), "never followed"),
    "external storage": (lambda group, other: group.create_dataset("note", 8, "u1", external=other), "never followed"),
    "virtual": (virtual, "never followed"),
    "filter": (lambda group, _: group.create_dataset("note", 8, "u1", compression="lzf"), "plugin"),
    "huge": (lambda group, _: group.create_dataset("note", 10**12, "f8", chunks=(10,)), "more than 1 GB"),
}


@pytest.mark.parametrize(
    ("name", "has_checksum"), [*((name, True) for name in LEADS_AWAY), ("external link", False), ("virtual", False)]
)
def test_nothing_outside_the_file_is_read(path, tmp_path, name, has_checksum):
    change, message = LEADS_AWAY[name]
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["secret"] = np.arange(4.0)
    if not has_checksum:
        path.write_bytes(TREE_1.read_bytes())
    with h5py.File(path, "r+") as file:
        change(file["model"], str(tmp_path / "other.h5"))
    if has_checksum:
        body = path.read_bytes()[512:]
        path.write_bytes(container._user_block(body) + body)
    with pytest.raises(ValueError, match=message):
        cms.read_model(path)


@posix_only
def test_a_file_that_is_open_elsewhere(path):
    with h5py.File(path, "r"):
        assert cms.read_model(path).kind == "vis_split"
    with h5py.File(path, "r+"), pytest.raises(ValueError, match="locked by a program"):
        cms.read_model(path)
    assert cms.read_model(path).kind == "vis_split"


def test_another_kind_of_file_is_neither_read_nor_overwritten(tree, tmp_path):
    anndata.AnnData(np.ones((2, 2)), uns={"vis_split": dict(tree.content)}).write_h5ad(tmp_path / "cells.h5ad")
    (tmp_path / "genes.csv").write_text("gene,weight\nINS,1\n")
    with tarfile.open(tmp_path / "trees.tar", "w", format=tarfile.USTAR_FORMAT) as archive:
        archive.add(TREE_1, "tree.h5")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for file in [*before, tmp_path]:
        advice = (
            r"another kind of HDF5 file.*`anndata\.read_h5ad`" if file.suffix == ".h5ad" else "another kind of file"
        )
        with pytest.raises(ValueError, match=advice):
            cms.read_model(file)
        with pytest.raises(FileExistsError, match="not a model file"):
            cms.write_model(tree, file)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_what_is_absent_is_named(tree, tmp_path):
    with pytest.raises(FileNotFoundError, match="There is no file"):
        cms.read_model(tmp_path / "model.h5")
    with pytest.raises(KeyError, match="no model or tree"):
        cms.write_model(anndata.AnnData(np.ones((2, 2))), tmp_path / "model.h5")
    with pytest.raises(FileNotFoundError, match=r"folder .* does not exist"):
        cms.write_model(tree, tmp_path / "missing" / "model.h5")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kept", [0, 5, 100, 900, 2000, -1])
def test_a_truncated_model_can_be_written_over(tree, path, kept):
    for whole in (path.read_bytes(), TREE_1.read_bytes()):
        path.write_bytes(whole[:kept])
        cms.write_model(tree, path)
        assert cms.read_model(path).kind == "vis_split"


@posix_only
def test_permissions_and_links_stay(tree, path, tmp_path):
    (tmp_path / "plain").touch()
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode
    path.write_bytes(b"")
    path.chmod(0o600)
    (link := tmp_path / "latest.h5").symlink_to(path.name)
    cms.write_model(tree, link)
    assert (link.is_symlink(), stat.S_IMODE(path.stat().st_mode)) == (True, 0o600)
    assert cms.read_model(path).kind == "vis_split"


@pytest.mark.parametrize(("step", "code"), [("fsync", errno.ENOSPC), ("replace", errno.EACCES)])
def test_a_failed_write_names_its_cause_and_leaves_the_earlier_file(tree, path, monkeypatch, step, code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    before = path.read_bytes()
    monkeypatch.setattr(os, step, fail)
    with pytest.raises(OSError, match=rf"tree\.h5' could not be written.*{os.strerror(code)}") as caught:
        cms.write_model(cms.StoredModel(tree.kind, "other", tree.content), path)
    assert (caught.value.errno, path.read_bytes(), list(path.parent.iterdir())) == (code, before, [path])
