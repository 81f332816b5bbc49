"""`symfactor inspect`, sources and the groups file."""

import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from data.logs import assert_same, run, saved, triples

from symfactor import InputError, Transitions, read
from symfactor.cli.sources import Source
from symfactor.data.groups import check_groups, read_groups
from symfactor.data.summary import summarise


def test_json_without_torch(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "symfactor", "inspect", "--json"]
    result = subprocess.run([*command, saved(tmp_path, **triples())], capture_output=True, text=True, check=True)
    summary, counts = json.loads(result.stdout), Counter(triples()["actions"].tolist())
    assert (summary["transitions"], summary["observation_shape"], summary["actions"]) == (48, [2], sorted(counts))
    assert summary["action_counts"] == [counts[label] for label in summary["actions"]]
    assert not {"torch", "scipy"} & {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


def test_labels_stay_text_and_columns_are_listed(tmp_path, capsys):
    (tmp_path / "log.csv").write_text("x,reward,move\n1,0,[red]\n2,0,\x1b[2J\n3,0,\n")
    status, output, _ = run(capsys, "inspect", tmp_path / "log.csv", "--actions", "move")
    assert status == 0
    assert "\x1b" not in output
    for line in ("[red]", "Read as observations: x", "Left out: reward"):
        assert line in output


def test_bad_sources_exit_with_2(tmp_path, capsys):
    path = saved(tmp_path, **triples())
    for arguments in (["absent.npz"], ["FLC", "--actions", "a"], [path, "--action-kind", "both"]):
        status, output, error = run(capsys, "inspect", *arguments)
        assert (status, output, error.count("\n")) == (2, "", 1)


@pytest.mark.parametrize(
    ("targets", "warning"),
    [
        ([1, 2, 0, 1, 2, 0], None),
        ([1, 2, 2, 1, 2, 2], "lead to the same one under: go"),
        ([1, 2, 0, 2, 0, 1], "leads to different ones under: go"),
        ([0, 1, 2, 0, 1, 2], "never changes under: go"),
    ],
)
def test_warnings(targets, warning):
    warnings = summarise(Transitions([0, 1, 2] * 4, ["go"] * 12, targets * 2)).warnings
    assert warning in " ".join(warnings) if warning else warnings == []


def test_a_large_log_is_sampled_and_says_so(tmp_path, capsys):
    states = np.arange(60_000) % 7
    path = saved(tmp_path, obs=states, acts=np.zeros(60_000), next_obs=(states + 1) % 7)
    assert "first 50,000 transitions" in run(capsys, "inspect", path)[1]


def test_a_source_opens_again_from_its_description(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = triples()
    saved(tmp_path, obs=log["observations"], u=log["actions"], next_obs=log["next_observations"])
    (tmp_path / "FLC").mkdir()  # an earlier run does not hide the world of its name
    file, world = (json.dumps(s.to_json()) for s in (Source.named("log.npz", actions="u"), Source.named("FLC")))
    monkeypatch.chdir(tmp_path / "FLC")
    assert_same(read(json.loads(file)["path"], **json.loads(file)["options"]), log)
    assert json.loads(world)["world"] == "FLC"


def test_groups_become_positions():
    assert check_groups([["10", np.int64(-1)], (2.0,)], [-1, 2, 7, 10]) == [[3, 0], [1]]
    assert check_groups([[1]], ["1", "a"]) == [[0]]
    assert check_groups([["1"], [1]], [1, "1"]) == [[1], [0]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_groups_file(tmp_path, encoding):
    (tmp_path / "groups.json").write_text('[["e\u0301", 1],\r\n ["b "]]', encoding)
    assert read_groups(tmp_path / "groups.json", ["1", "b", "é"]) == [["é", "1"], ["b"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[["a"], ["z"]]', "Group 2 names 'z', but the actions are 'a', 'b'"),
        ('[["a", "b"], ["a"]]', "'a' stands twice"),
        ('[["a"], []]', "Group 2 is empty"),
        ('["a", "b"]', "list of lists"),
        ('{"x": ["a"]}', "list of lists"),
        ("[]", "list of lists"),
        ("[[true]]", "no label"),
        ('[[["a"]]]', "no label"),
        ("[['a']]", "line 1 column 3"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
    ],
)
def test_bad_groups(tmp_path, text, message):
    (tmp_path / "groups.json").write_text(text)
    with pytest.raises(InputError, match=rf"groups\.json: .*{message}"):
        read_groups(tmp_path / "groups.json", ["a", "b"])
