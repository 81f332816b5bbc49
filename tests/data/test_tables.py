"""CSV and Parquet, written by pandas and Arrow."""

import re
import struct
import unicodedata
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data.logs import MOVES, assert_refused, assert_same, pictures, steps, triples
from PIL import Image

import symfactor
from symfactor.data.notes import Caution
from symfactor.data.read import read_start


def step_table():
    log = steps()
    x, y = log["observations"].T
    columns = {"episode": log["episode"], "step": log["step"], "time": log["step"] * 0.02, "x": x, "y": y}
    return pd.DataFrame(columns | {"action": log["actions"], "reward": x / 7, "done": log["terminals"]})


def transition_table():
    log = triples()
    (x, y), (next_x, next_y) = log["observations"].T, log["next_observations"].T
    return pd.DataFrame({"x": x, "y": y, "action": log["actions"], "reward": x, "next_y": next_y, "next_x": next_x})


def text_file(folder, text, encoding="utf-8"):
    (folder / "log.csv").write_bytes(text.encode(encoding))
    return folder / "log.csv"


@pytest.mark.parametrize("table", [step_table, transition_table])
@pytest.mark.parametrize("name", ["log.csv", "log [1].TSV", "log [1].parquet"])
def test_one_world_in_each_format(tmp_path, table, name):
    frame, path = table(), tmp_path / name
    frame.index = np.random.default_rng(0).permutation(len(frame))
    frame.to_parquet(path) if "parquet" in name else frame.to_csv(path, sep="," if "csv" in name else "\t")
    data = symfactor.read(path)
    assert_same(data, triples())
    assert data.fields["observations"] == ["x", "y"]
    assert "reward" in data.fields["left_out"]


CLEAN = step_table().to_csv(index=False, lineterminator="\n")
GERMAN = step_table().to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
HEADER, BODY = CLEAN.split("\n", 1)
SAVED = {
    "byte-order mark": ("\ufeff" + CLEAN, "utf-8"),
    "utf-16": (CLEAN.replace(",", "\t"), "utf-16"),
    "windows": (GERMAN, "cp1252"),
    "thousands": (re.sub(r"-(\d)(\d{3}),", r"−\1.\2,", GERMAN), "utf-8"),
    "title": ('Action log, run 2, "final\n\nactions;4;;;;;;\n' + GERMAN, "utf-8"),
    "sep line": ("sep=;\r\n" + GERMAN + ";;;;;;;\r\n", "utf-8"),
    "capitals": (HEADER.upper() + "\n" + BODY.replace("True", "TRUE"), "utf-8"),
    "spaces": (CLEAN.replace(",", ", "), "utf-8"),
    "empty rows": (CLEAN.replace("\n", "\n\n", 9).replace("\n", "\r\n", 5) + "  \n", "utf-8"),
    "trailing separator": (CLEAN.replace("\n", ",\r"), "utf-8"),
    "quotes": (step_table().to_csv(index=False, quoting=1, decimal=","), "utf-8"),
    "split accents": (unicodedata.normalize("NFD", CLEAN), "utf-8"),
    "spaces apart": ("The action log of run 2\n" + CLEAN.replace(",", " "), "utf-8"),
    "aligned": (step_table().to_string(), "utf-8"),
    "comment mark": (
        "# written by a script, version 2\n# " + CLEAN.replace("\n2,", "\n# next, please\n2,", 1),
        "utf-8",
    ),
    "savetxt": (f"# {HEADER}\n" + BODY.replace(",", " "), "utf-8"),
    "matlab": (f"%{HEADER.replace(',', ' ')}\n" + BODY, "utf-8"),
    "units": (f"{HEADER}\n,,s,m,m/s^2,,,\n{BODY}", "utf-8"),
    "numbered": (step_table().to_csv(index_label="#"), "utf-8"),
    "remarks": (step_table().assign(remark='a, "b"\nc').to_csv(index=False), "utf-8"),
}


@pytest.mark.parametrize(("text", "encoding"), SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it(tmp_path, text, encoding):
    assert_same(symfactor.read(text_file(tmp_path, text, encoding)), triples())


def test_other_scripts(tmp_path):
    for label in ("влево", "左", "👈", "Ã©"):
        assert symfactor.read(text_file(tmp_path, f"x,action\n1,{label}\n2,\n")).labels == [label]
    path = text_file(tmp_path, "x,action\n1,влево\n2,\n", "cp1251")
    assert "--encoding" in symfactor.read(path).notes[0]
    assert symfactor.read(path, encoding="cp1251").labels == ["влево"]
    assert_refused(path, "--encoding", encoding="utf-8")
    assert_refused(path, "--encoding", encoding="no such")


def test_a_comma_that_may_group_thousands_is_not_guessed(tmp_path):
    path = text_file(tmp_path, "x;action\n12;a\n1,250;a\n")
    assert_refused(path, "'1,250'", "line 3", "--decimal")
    assert symfactor.read(path, decimal=",").next_observations.item() == 1.25
    assert symfactor.read(path, decimal=".").next_observations.item() == 1250
    settled = symfactor.read(text_file(tmp_path, "x;y;action\n1.250;0,5;a\n7;1,250;a\n"))
    assert (settled.observations.tolist(), settled.next_observations.tolist()) == ([[1250, 0.5]], [[7, 1.25]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Title\n\nx,y,action\n1,2,a\n\n3,#DIV/0!,a\n", ["y has '#DIV/0!' in line 6"]),
        ("x,y,action\n1,2,a\n3,,a\n", ["y is empty in line 3"]),
        ("x,y,action\n1,NaN,a\n3,4,a\n", ["y has", "line 2"]),
        ("x,y,action\n1,2,a\n3,inf,a\n", ["y has inf in line 3"]),
        ("x,action\n1,a\n2,\n3,a\n4,a\n", ["action is empty", "line 3"]),
        ("x,action\n1,0.5\n2,oops\n3,0.7\n4,0.1\n", ["'oops' in line 3"]),
        ("x,action\n1,a\n2,5,a\n", ["Line 3", "decimal comma"]),
        ('x,action\n1,"a\n2,b\n', ["quote"]),
        ("x,x,action\n1,2,a\n", ["2 columns are named 'x'"]),
        ("x,y,move\n1,2,a\n", ["x, y, move", "--actions"]),
        ("1,2,3\n4,5,6\n", ["no header", "--columns"]),
        ("1 2 left\n4 5 up\n", ["no header", "--columns"]),
        ("x,action\n1,0\n2,NA\n3,1\n4,1\n", ["action is empty", "line 3"]),
        ("x,y,action\n1,2,a\n3,N/A,a\n", ["y has 'N/A' in line 3", "--ignore"]),
        ("reward,action\n1,a\n2,a\n", ["--observations"]),
        ("x,action\n", ["no rows"]),
        ("\n\n", ["empty"]),
        ("x,action,done\n1,a,maybe\n2,a,no\n", ["done has maybe in line 2"]),
        ("episode,x,action\n1,1,a\n,2,a\n", ["episode is empty in line 3"]),
        ("episode,x,action\n1,1,a\n2,2,a\n", ["no episode has two rows"]),
    ],
)
def test_a_bad_table_gets_its_place_named(tmp_path, text, words):
    assert_refused(text_file(tmp_path, text), *words)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ("-1 10 2", [-1, 2, 10]),
        ("1.0 2.0", [1, 2]),
        ("+1 -1 007", ["+1", "-1", "007"]),
        ("NA None null #1", ["#1", "NA", "None", "null"]),
        ("9007199254740993 1", [1, 9007199254740993]),
    ],
)
def test_labels_keep_their_spelling(tmp_path, cells, labels):
    text = "action,x\n" + "".join(f"{cell},0\n" for cell in [*cells.split(), ""])
    assert symfactor.read(text_file(tmp_path, text)).labels == labels


def test_action_columns(tmp_path):
    table = transition_table()
    pd.get_dummies(table, columns=["action"]).to_csv(tmp_path / "log.csv")
    assert_same(symfactor.read(tmp_path / "log.csv"), triples())
    moves = np.random.default_rng(0).normal(size=(len(table), 2))
    table.drop(columns="action").assign(action_0=moves[:, 0], action_1=moves[:, 1]).to_csv(tmp_path / "log.csv")
    assert_same(symfactor.read(tmp_path / "log.csv"), triples() | {"actions": moves})


def test_options_name_the_columns(tmp_path):
    table = step_table().rename(columns={"episode": "Run", "action": "Move", "x": "p 1", "y": "p 2"})
    table.drop(columns=["done", "step"]).assign(battery=1).to_csv(tmp_path / "log.csv", sep=";")
    for choice in ({"observations": "p*"}, {"observations": ["p 1", "p 2"]}, {"ignore": "battery"}):
        assert_same(symfactor.read(tmp_path / "log.csv", actions="move", episode="run", **choice), triples())


@pytest.mark.parametrize("kept", [["episode"], ["done"], ["step"]])
def test_any_one_mark_keeps_episodes_apart(tmp_path, kept):
    step_table()[["x", "y", "action", *kept]].to_csv(tmp_path / "log.csv")
    assert_same(symfactor.read(tmp_path / "log.csv"), triples())


def test_rows_out_of_order_or_missing(tmp_path):
    step_table().sort_values(["step", "episode"]).to_csv(tmp_path / "log.csv")
    assert_same(symfactor.read(tmp_path / "log.csv"), triples())
    step_table().drop(index=5).to_csv(tmp_path / "log.csv")
    assert_same(symfactor.read(tmp_path / "log.csv"), {k: np.delete(v, [4, 5], 0) for k, v in triples().items()})


@pytest.mark.parametrize("shift", [0, 1])
def test_the_empty_action_shows_which_row_an_action_belongs_to(tmp_path, shift):
    table = step_table()
    table["action"] = table["action"].mask(table["done"]).shift(shift)
    table["done"] = table["step"] == 11 + shift
    table.to_csv(tmp_path / "log.csv")
    assert_same(symfactor.read(tmp_path / "log.csv"), triples())


def test_lists_and_structs(tmp_path):
    log = triples()
    lists = {name: values.tolist() for name, values in log.items()}
    pd.DataFrame(lists).to_csv(tmp_path / "log.csv")
    assert_same(symfactor.read(tmp_path / "log.csv"), log)
    for name in ("observations", "next_observations"):
        lists[name] = [{"position": [[x], [y]], "mission": "go"} for x, y in lists[name]]
    pq.write_table(pa.table(lists), tmp_path / "log.parquet")
    data = symfactor.read(tmp_path / "log.parquet")
    assert_same(data, log | {name: log[name][..., None] for name in ("observations", "next_observations")})


def test_parquet_with_nulls_and_other_types(tmp_path):
    table = step_table().assign(time=pd.Timestamp("2024-01-01", tz="UTC"), blob=b"\xff")
    table["action"] = table["action"].astype("category").cat.codes.astype("Int64").mask(table["done"])
    table.to_parquet(tmp_path / "log.parquet")
    assert symfactor.read(tmp_path / "log.parquet").labels == [0, 1, 2, 3]
    table.loc[20, "x"] = None
    table.to_parquet(tmp_path / "log.parquet")
    assert_refused(tmp_path / "log.parquet", "x has nan in row 20")
    (tmp_path / "log.parquet").write_bytes((tmp_path / "log.parquet").read_bytes()[:-20])
    assert_refused(tmp_path / "log.parquet", "cut short")


def test_a_factor_grid_in_a_table(tmp_path):
    path = text_file(tmp_path, "hue,size,v\n" + "".join(f"{n % 3},{n // 3},{n}\n" for n in range(6)))
    data = symfactor.read(path, factors="hue,size")
    assert (data.labels, data.observation_shape, len(data)) == (["hue+1", "hue-1", "size+1"], (1,), 18)


@pytest.fixture
def image_table(tmp_path):
    (tmp_path / "frames").mkdir()
    for number, picture in enumerate(steps(pictures)["observations"]):
        Image.fromarray(picture).quantize().save(tmp_path / "frames" / f"{number}.png")
    table = step_table().assign(image=[f"frames/{number}.png" for number in range(52)])
    table.to_csv(tmp_path / "log.csv", index=False)
    return table


def test_paths_of_images(tmp_path, image_table):
    assert_same(symfactor.read(tmp_path / "log.csv"), triples(pictures))
    pairs = image_table.assign(next_image=image_table["image"].shift(-1).str.replace("/", "\\"))
    pairs[~pairs["done"]].to_parquet(tmp_path / "log.parquet")
    assert_same(symfactor.read(tmp_path / "log.parquet"), triples(pictures))


@pytest.mark.usefixtures("image_table")
def test_bad_images(tmp_path):
    image, table = tmp_path / "frames" / "7.png", tmp_path / "log.csv"
    content = image.read_bytes()
    header = b"IHDR" + struct.pack(">II", 9000, 9000) + content[24:29]
    image.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    assert_refused(table, "line 9", "limit")
    image.write_bytes(content[:60])
    assert_refused(table, "frames/7.png", "line 9")
    Image.new("RGB", (3, 3)).save(image)
    assert_refused(table, "line 9", "size is (3, 3)")
    image.unlink()
    assert_refused(table, "line 9", "no such file")


def test_a_flag_on_the_last_action_keeps_the_final_observation(tmp_path):
    table = step_table().drop(columns=["episode", "step"])
    table.assign(action=table["action"].mask(table["done"]), done=table["done"].shift(-1)).to_csv(tmp_path / "log.csv")
    assert_same(symfactor.read(tmp_path / "log.csv"), triples())


def test_parallel_environments_are_not_joined(tmp_path):
    step_table().rename(columns={"episode": "robot"}).sort_values(["step", "robot"]).to_csv(tmp_path / "log.csv")
    assert_refused(tmp_path / "log.csv", "several environments", "--episode")
    assert_same(symfactor.read(tmp_path / "log.csv", episode="robot"), triples())


def test_a_column_named_row_is_a_position_unless_it_counts(tmp_path):
    step_table().rename(columns={"x": "row"}).to_csv(tmp_path / "log.csv")
    assert_same(symfactor.read(tmp_path / "log.csv"), triples())
    step_table().to_csv(tmp_path / "log.csv", index_label="Row")
    assert_same(symfactor.read(tmp_path / "log.csv"), triples())


def test_a_column_t_that_wanders_is_part_of_the_state(tmp_path):
    actions = np.random.default_rng(0).choice([-1, 1], 200)
    pd.DataFrame({"s": 1, "t": actions.cumsum() % 7, "action": actions}).to_csv(tmp_path / "log.csv", index=False)
    data = symfactor.read(tmp_path / "log.csv")
    assert (len(data), data.fields["observations"]) == (199, ["s", "t"])


@pytest.mark.parametrize("separator", [",", " ", ";"])
def test_a_table_without_a_header(tmp_path, separator):
    path = text_file(tmp_path, "Run A\n" + BODY.replace(",", separator))
    assert_refused(path, "--columns")
    assert_same(symfactor.read(path, columns=HEADER), triples())
    assert_refused(path, "3 columns", columns="x,y,action")


@pytest.mark.parametrize("name", [" ", "space"])
def test_the_separator_may_be_given_as_a_space(tmp_path, name):
    assert_same(symfactor.read(text_file(tmp_path, CLEAN.replace(",", "  ")), separator=name), triples())


@pytest.mark.parametrize(
    "cell",
    [
        '"({}, {})"',
        "({}, {})",
        "[{} {}]",
        "[{},{}]",
        '"{}, {}"',
        "{} {}",
        '"(np.float64({}), np.float64({}))"',
        '"array([{}, {}], dtype=float32)"',
        "\"tensor([{}, {}], device='cuda:0')\"",
    ],
)
def test_a_cell_of_several_numbers(tmp_path, cell):
    rows = (f"{row.episode},{cell.format(row.x, row.y)},{row.action}\n" for row in step_table().itertuples())
    assert_same(symfactor.read(text_file(tmp_path, "episode,position,action\n" + "".join(rows))), triples())


@pytest.mark.parametrize("word", ["NA", "n/a", "null", "None", "NaN", "-", "?", "#N/A"])
@pytest.mark.parametrize("shift", [0, 1])
@pytest.mark.parametrize("numbered", [False, True])
def test_spellings_of_a_missing_action(tmp_path, word, shift, numbered):
    table, expected = step_table(), triples()
    if numbered:
        table["action"], expected["actions"] = table["action"].str.len(), np.char.str_len(expected["actions"])
    table["action"] = table["action"].astype(object).mask(table["done"]).shift(shift)
    table.to_csv(tmp_path / "log.csv", na_rep=word)
    assert_same(symfactor.read(tmp_path / "log.csv"), expected)


def test_a_column_that_may_be_observed_is_used_or_named(tmp_path, image_table):
    def warned(table, **options):
        table.to_csv(tmp_path / "log.csv", index=False)
        data = symfactor.read(tmp_path / "log.csv", **options)
        return data, " ".join(note for note in data.notes if isinstance(note, Caution) and "Left out" in note)

    table = step_table().assign(colour=np.where(step_table()["x"] > 1, "red", "blue"), robot="arm")
    assert ": colour." in warned(table)[1]
    data, warning = warned(table, observations="y,colour")
    assert (warning, data.observations[:, 2].tolist()) == ("", (triples()["observations"][:, 0] > 1).tolist())
    assert warned(table.drop(columns=["x", "y"]))[0].observation_shape == (2,)
    assert ": x, y." in warned(image_table)[1]
    assert warned(step_table().rename(columns={"y": "index"}))[0].column_names == ["x", "index"]
    assert ": z." in warned(transition_table().assign(z=lambda table: 2 * table["x"]))[1]


def test_environments_that_take_turns(tmp_path):
    table = step_table().assign(env_id=step_table()["episode"] > 2, turn=np.arange(52) % 26)
    table.sort_values(["turn", "env_id"]).drop(columns=["turn", "episode"]).to_csv(tmp_path / "log.csv", index=False)
    assert_same(symfactor.read(tmp_path / "log.csv"), triples())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_start_of_a_long_table_is_read_alone(tmp_path, monkeypatch, encoding):
    path = text_file(tmp_path, step_table().assign(remark="a\nb").to_csv(index=False), encoding)
    for size in range(2000, 2100, 7):
        monkeypatch.setattr("symfactor.data.limits.PREVIEW_BYTES", size)
        data, share = read_start(path)
        assert_same(data, {name: values[: len(data)] for name, values in triples().items()})
        assert len(data) < 30 and 35 < len(data) / share < 55


def test_other_habits_of_a_logging_script(tmp_path):
    table = step_table().drop(columns=["done", "step"]).rename(columns={"episode": "trial"}).assign(epsilon=0.1)
    parts = (part.to_csv(index=False) for _, part in table.groupby("trial"))
    assert_same(symfactor.read(text_file(tmp_path, "".join(parts))), triples())
    table.assign(action=table["action"].map(MOVES)).to_csv(tmp_path / "log.csv", index=False)
    assert symfactor.read(tmp_path / "log.csv").labels == ["(-1, 0)", "(0, -1)", "(0, 1)", "(1, 0)"]


def test_a_next_column_of_an_unusual_name_is_pointed_out(tmp_path):
    actions = np.random.default_rng(0).choice([-1, 1], 200)
    table = pd.DataFrame({"x": (actions.cumsum() - actions) % 7, "action": actions, "x2": actions.cumsum() % 7})
    table.to_csv(tmp_path / "log.csv", index=False)
    assert "x2 shows the next row's x" in symfactor.read(tmp_path / "log.csv").notes[0]
