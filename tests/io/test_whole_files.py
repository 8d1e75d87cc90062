import errno
import os
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skaam._files import check_output, guard_cell, unguard_cell, whole_file

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def earlier(tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    return tmp_path / "out.csv"


def test_ctrl_c_leaves_the_earlier_file_and_no_draft(earlier):
    with pytest.raises(KeyboardInterrupt), whole_file(earlier) as file:
        file.write("half")
        file.flush()
        raise KeyboardInterrupt
    assert earlier.read_text() == "earlier"
    assert list(earlier.parent.iterdir()) == [earlier]


def test_a_full_disk_leaves_the_earlier_file_and_is_named(earlier, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space.*out\.csv"), whole_file(earlier, "wb") as file:
        file.write(b"new")
    assert earlier.read_text() == "earlier"
    assert list(earlier.parent.iterdir()) == [earlier]


@posix
def test_permissions_are_ordinary_for_a_new_file_and_kept_for_an_old_one(earlier):
    new, ordinary = earlier.with_name("new"), earlier.stat().st_mode
    earlier.chmod(0o600)
    for path in (new, earlier):
        with whole_file(path) as file:
            file.write("é\n")
        assert path.read_bytes() == "é\n".encode()
    assert (new.stat().st_mode, stat.S_IMODE(earlier.stat().st_mode)) == (ordinary, 0o600)


@posix
def test_a_link_is_followed_but_never_onto_an_input(earlier):
    link = earlier.with_name("link")
    link.symlink_to(earlier)
    with pytest.raises(ValueError, match="one of the inputs"), whole_file(link, inputs=["absent", earlier]):
        pass
    with whole_file(link) as file:
        file.write("new")
    assert link.is_symlink() and earlier.read_text() == "new"


@posix
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with whole_file(tmp_path / "pipe") as file:
        file.write("row")
    assert os.read(reader, 10) == b"row"
    os.close(reader)


def test_impossible_outputs_are_refused_before_any_work(tmp_path):
    with pytest.raises(IsADirectoryError):
        check_output(tmp_path)
    with pytest.raises(FileNotFoundError, match="folder"):
        check_output(tmp_path / "absent" / "out.csv")


@given(st.text("'=+-@\t\r a1", max_size=5))
def test_guarded_cells_are_no_formulas_and_read_back(text):
    assert not guard_cell(text).startswith(tuple("=+-@\t\r "))
    assert unguard_cell(guard_cell(text)) == text
