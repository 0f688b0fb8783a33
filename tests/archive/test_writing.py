import errno
import os
import stat

import pytest

from streamkde.archive.writing import replacing, write


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    return path


def test_a_full_disk_leaves_the_old_file_and_is_named(path):
    with pytest.raises(OSError, match=r"No space left.*out'"), replacing(path) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_a_file_that_windows_holds_for_a_reader_is_replaced_once_it_is_free(path, monkeypatch):
    refusals, replace = [PermissionError(errno.EACCES, "in use")] * 3, os.replace

    def as_on_windows(draft, target):
        if refusals:
            raise refusals.pop()
        replace(draft, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    write(path, b"new")
    assert (path.read_bytes(), refusals) == (b"new", [])


def refuse_to_sync_folders(monkeypatch, number):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, "fsync", fsync)


def test_a_share_need_not_sync_folders(path, monkeypatch):
    refuse_to_sync_folders(monkeypatch, errno.EINVAL)
    write(path, b"new")
    assert path.read_bytes() == b"new"


def test_a_failing_disk_is_not_taken_for_a_share(path, monkeypatch):
    refuse_to_sync_folders(monkeypatch, errno.EIO)
    with pytest.raises(OSError, match="Input/output"):
        write(path, b"new")


def test_a_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as other_end:
        write(pipe, b"new")
        assert other_end.read() == b"new"
    assert pipe.is_fifo()
