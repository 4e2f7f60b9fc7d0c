import optuna
import pytest
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from autotune.files.storage import open_storage
from hwmodel.support.errors import InputError

PIECE = b'{"op_code":4,"worker_id":"a'


def study(storage):
    return optuna.create_study(storage=storage, study_name="times", load_if_exists=True)


def values(storage):
    return [trial.value for trial in study(storage).trials]


def measure(storage, *times):
    for time_us in times:
        study(storage).tell(study(storage).ask(), time_us)


@pytest.mark.parametrize("piece", [PIECE, PIECE + b"\n", b"{\n", b"\0" * 50, PIECE + b"\xe4\n\n", PIECE * 2])
def test_every_whole_record_outlasts_a_torn_one(tmp_path, piece):
    path = tmp_path / "journal"
    path.write_bytes(piece if piece.startswith(PIECE) else b"")
    measure(running := open_storage(path), 1)
    path.write_bytes(path.read_bytes() + piece)
    measure(running, 2)
    path.write_bytes(path.read_bytes() + piece)
    measure(open_storage(path), 3)
    assert values(running) == values(JournalStorage(JournalFileBackend(str(path)))) == [1, 2, 3]


@pytest.mark.parametrize("piece", [PIECE, PIECE + b"\n"])
def test_records_behind_a_torn_one_are_kept(tmp_path, piece):
    measure(open_storage(path := tmp_path / "journal"), 1, 2)
    lines = path.read_bytes().splitlines(keepends=True)
    for place in range(len(lines)):
        path.write_bytes(b"".join([*lines[:place], piece, *lines[place:]]).rstrip())
        assert values(open_storage(path)) == values(JournalStorage(JournalFileBackend(str(path)))) == [1, 2]


def test_times_never_move_to_another_trial(tmp_path):
    measure(open_storage(path := tmp_path / "journal"), 1, 2)
    path.write_bytes(damaged := path.read_bytes().replace(b'{"op_code":4', b"#", 1))
    with pytest.raises(InputError, match="later ones depend on it"):
        open_storage(path)
    assert path.read_bytes() == damaged


@pytest.mark.parametrize("text", ['{\n  "a": 1\n}\n', "m,k,n\n", '{"a": 1}'])
def test_another_file_is_left_alone(tmp_path, text):
    (path := tmp_path / "mine").write_text(text)
    with pytest.raises(InputError, match="not an Optuna journal"):
        open_storage(path)
    assert path.read_text() == text
