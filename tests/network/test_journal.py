import sqlite3

import msgspec
import pytest
from sklearn.base import clone

from evifuse.network.journal import Journal


def test_a_restart_keeps_state_times_and_undelivered_decisions(site, tmp_path):
    before = site()
    journal = Journal(tmp_path / "journal", before.centre, 0)
    before.all_send(0, entity="sent"), before.all_send(0, entity="unsent")
    before.send("radar", 0, entity="open")
    sent, unsent = journal.commit(before.centre.decisions())
    journal.delivered([sent[0]])
    journal.commit([])
    journal.close()

    after = site()
    journal = Journal(tmp_path / "journal", after.centre, 20)
    assert journal.undelivered() == [unsent]
    assert after.send("radar", 0, entity="sent", now=20) == "duplicate"
    after.send("camera", 0, entity="open", now=20), after.send("sound", 0, entity="open", now=20)
    assert [(d.entity, d.missing) for d in after.centre.decisions()] == [("open", ())]
    journal.commit(silence := after.at(60))
    assert [d.label for d in silence] == [None] * 3
    journal.close()

    Journal(tmp_path / "journal", (last := site()).centre, 61).close()
    assert not last.centre.entities


def test_a_format_1_journal_that_holds_booleans_opens(site, tmp_path):
    Journal(tmp_path / "journal", site().centre, 0).close()
    held = [[0.0, None, 1, [True, False], 1.0], None, None]
    state = msgspec.msgpack.encode({"name": "e", "held": held, "clock": 0.0, "due": 1.0})
    with sqlite3.connect(tmp_path / "journal") as database:
        database.executescript(
            "DROP TABLE additions; DROP TABLE receipts; ALTER TABLE model DROP COLUMN legend;"
            "PRAGMA user_version = 1"
        )
        database.execute("INSERT INTO entities VALUES ('e', ?)", [state])
    database.close()
    Journal(tmp_path / "journal", (after := site()).centre, 0).close()
    (plain := site()).send("radar", 0, values=[1, 0])
    assert after.at(2) == plain.at(2) != []


def test_commits_reach_the_disk_itself(site, tmp_path):
    journal = Journal(tmp_path / "journal", site().centre, 0)
    asked = [journal._database.execute(f"PRAGMA {name}") for name in ("fullfsync", "synchronous")]
    assert [answer.fetchone() for answer in asked] == [(1,), (2,)]
    journal.close()


def test_a_wrong_journal_is_refused_and_left_alone(site, tmp_path):
    journal = Journal(tmp_path / "journal", site().centre, 0)
    with pytest.raises(ValueError, match="another centre"):
        Journal(tmp_path / "journal", site().centre, 0)
    journal.close()
    sqlite3.connect(tmp_path / "shop").executescript("CREATE TABLE orders (n)").connection.close()
    (tmp_path / "notes").write_text("Not a database, but long enough to be taken for one. " * 9)
    for path in (tmp_path / "shop", tmp_path / "notes"):
        content = path.read_bytes()
        with pytest.raises(ValueError, match="database"):
            Journal(path, site().centre, 0)
        assert path.read_bytes() == content


def test_messages_dropped_while_the_centre_was_down_are_counted(site, tmp_path):
    journal = Journal(tmp_path / "journal", (before := site()).centre, 0)
    before.send("radar", 0, label="car", seq=4)
    journal.commit([])
    journal.close()
    Journal(tmp_path / "journal", (after := site()).centre, 5).close()
    after.send("radar", 5, label="car", seq=8)
    assert after.centre.numbering.lost == 3


def test_an_open_round_gets_its_decision_after_a_long_outage(site, tmp_path):
    journal = Journal(tmp_path / "journal", (before := site()).centre, 0)
    before.send("radar", 0)
    journal.commit([])
    journal.close()
    Journal(tmp_path / "journal", (after := site()).centre, 900).close()
    assert [(d.label, d.time) for d in after.at(900)] == [("car", 0), (None, 60)]


def test_a_refitted_model_takes_over_the_readings_and_the_outbox(site, model, traffic, tmp_path):
    journal = Journal(tmp_path / "journal", (before := site()).centre, 0)
    before.all_send(0, entity="unsent"), before.send("radar", 0, "van", entity="open")
    (unsent,) = journal.commit(before.centre.decisions())
    journal.close()
    other = clone(model).set_params(random_state=1).fit(*traffic)
    journal = Journal(tmp_path / "journal", (after := site(other)).centre, 1)
    assert journal.undelivered()[0] == unsent
    assert [(d.entity, d.label, d.sensors) for d in after.at(3)] == [("open", "van", ("radar",))]
    journal.close()
