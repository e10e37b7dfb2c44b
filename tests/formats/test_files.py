"""What both formats share: wrong files, atomic saving, and checkpoints."""

import errno
import gzip
import os
import stat

import numpy as np
import pytest

import opsmith as mx

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
SYMBOL = mx.sym.BatchNorm(mx.sym.var("data"), name="bn")
SAVERS = [SYMBOL.save, lambda path: mx.nd.save(path, mx.nd.ones(3))]


@pytest.mark.parametrize("load", [mx.sym.load, mx.nd.load])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (LFS_POINTER, "Git LFS pointer"),
        (b"\n<!DOCTYPE html><title>Sign in</title>", "web page"),
        (b"PK\x03\x04" + bytes(40), "zip archive"),
        (gzip.compress(b"{}", mtime=0), "gzip"),
        (b"\x7fELF" + bytes(40), "mx.library.load"),
        (b"\x80\x04\x95 some pickle", "it is not"),
    ],
)
def test_foreign_files(load, content, cause, tmp_path):
    (tmp_path / "download").write_bytes(content)
    with pytest.raises(mx.MXNetError, match=f"download: .*{cause}"):
        load(tmp_path / "download")


@pytest.mark.parametrize("load", [mx.sym.load, mx.nd.load])
def test_paths_that_are_not_files(load, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in [("absent", "No such file"), ("", "folder"), ("pipe", "not a regular file")]:
        with pytest.raises(mx.MXNetError, match=f"{name}: .*{cause}"):
            load(tmp_path / name)


def test_swapped_files(tmp_path):
    mx.model.save_checkpoint(tmp_path / "net", 0, SYMBOL, {"bn_gamma": mx.nd.ones(2)}, {})
    with pytest.raises(mx.MXNetError, match="net-0000.params: .*swapped"):
        mx.gluon.SymbolBlock.imports(tmp_path / "net-0000.params", "data", tmp_path / "net-symbol.json")
    with pytest.raises(mx.MXNetError, match="net-symbol.json: .*swapped"):
        mx.nd.load(tmp_path / "net-symbol.json")


def fill_the_disk(monkeypatch, after_files):
    calls = iter(range(after_files))

    def fsync(descriptor):
        if next(calls, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("save", SAVERS)
def test_a_failed_save_leaves_the_old_file(save, tmp_path, monkeypatch):
    (tmp_path / "file").write_bytes(b"old")
    fill_the_disk(monkeypatch, after_files=0)
    with pytest.raises(mx.MXNetError, match="cannot write .*file: No space left"):
        save(tmp_path / "file")
    assert contents(tmp_path) == {"file": b"old"}


def test_a_failed_checkpoint_replaces_neither_file(tmp_path, monkeypatch):
    mx.model.save_checkpoint(tmp_path / "net", 0, mx.sym.var("old"), {}, {})
    before = contents(tmp_path)
    fill_the_disk(monkeypatch, after_files=1)
    with pytest.raises(mx.MXNetError, match="No space left"):
        mx.model.save_checkpoint(tmp_path / "net", 0, SYMBOL, {"bn_gamma": mx.nd.ones(2)}, {})
    assert contents(tmp_path) == before


@pytest.mark.parametrize("save", SAVERS)
def test_saving_keeps_links_and_permissions_and_replaces_only_files(save, tmp_path):
    real, link, pipe = tmp_path / "real", tmp_path / "link", tmp_path / "pipe"
    real.touch(mode=0o600)
    link.symlink_to(real)
    save(link)
    assert link.is_symlink()
    assert real.stat().st_size > 0
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
    os.mkfifo(pipe)
    with pytest.raises(mx.MXNetError, match="not a regular file"):
        save(pipe)
    assert pipe.is_fifo()


def test_a_read_only_file_is_not_replaced(tmp_path, monkeypatch):
    (tmp_path / "file").write_bytes(b"old")
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # chmod would not stop the superuser
    with pytest.raises(mx.MXNetError, match="file: it is read-only"):
        SYMBOL.save(tmp_path / "file")
    assert contents(tmp_path) == {"file": b"old"}


def test_a_checkpoint_runs_in_an_executor(tmp_path):
    arguments = {"bn_gamma": mx.nd.ones(2), "bn_beta": mx.nd.array([10, 20])}
    states = {"bn_moving_mean": mx.nd.array([1, 2]), "bn_moving_var": mx.nd.array([3.999, 0.999])}
    mx.model.save_checkpoint(tmp_path / "net", 12, SYMBOL, arguments, states)
    assert sorted(contents(tmp_path)) == ["net-0012.params", "net-symbol.json"]
    assert list(mx.nd.load(tmp_path / "net-0012.params"))[1:3] == ["arg:bn_beta", "aux:bn_moving_mean"]

    symbol, arguments, states = mx.model.load_checkpoint(tmp_path / "net", 12)
    executor = symbol.simple_bind(mx.cpu(), grad_req="null", data=(1, 2))
    executor.copy_params_from(arguments, states)
    np.testing.assert_allclose(executor.forward(data=np.array([[5, 5]]))[0].asnumpy(), [[12, 23]], rtol=1e-6)


def test_checkpoints_without_prefixes_or_names_or_arrays(tmp_path):
    mx.model.save_checkpoint(tmp_path / "net", 0, SYMBOL, {}, {})
    assert mx.model.load_checkpoint(tmp_path / "net", 0)[1:] == ({}, {})
    mx.nd.save(tmp_path / "net-0001.params", {"bn_beta": mx.nd.ones(2), "bn_moving_var": mx.nd.ones(2)})
    _, arguments, states = mx.model.load_checkpoint(tmp_path / "net", 1)
    assert (list(arguments), list(states)) == (["bn_beta"], ["bn_moving_var"])
    mx.nd.save(tmp_path / "net-0002.params", [mx.nd.ones(2)])
    with pytest.raises(mx.MXNetError, match="net-0002.params: its arrays have no names"):
        mx.model.load_checkpoint(tmp_path / "net", 2)
