"""Tables as people save them give the clean result, or name the trouble."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from mvtut.data.joining import join_files
from mvtut.errors import InputError

A = pd.DataFrame(
    {
        "id": ["s1", "s2", "s3"],
        "größe": [1.5, None, -3.25],
        "kind": list("xyx"),
    }
)
B = "id,b\ns3,30\ns1,10\ns2,20\n"


@pytest.fixture
def join(tmp_path):
    def call(*contents, **options):
        paths = []
        for n, content in enumerate(contents):
            if isinstance(content, str):
                (path := tmp_path / f"{'abc'[n]}.csv").write_text(
                    content, "utf-8"
                )
            paths.append(path if isinstance(content, str) else content)
        return join_files(paths, **options)

    return call


@pytest.mark.parametrize(
    "name, how",
    [
        ("a.csv", {}),
        ("a.csv", {"index": True}),
        ("a.csv", {"encoding": "utf-8-sig", "lineterminator": "\r\n"}),
        ("a.csv", {"encoding": "cp1252", "sep": ";", "decimal": ","}),
        ("a.csv", {"quoting": 1, "na_rep": "NA", "lineterminator": "\r"}),
        ("a.txt", {"encoding": "utf-16", "sep": "\t"}),
        ("a.TSV", {"sep": "\t", "na_rep": "#N/A"}),
        ("a.xlsx", {}),
        ("a.xlsx", {"startrow": 2, "startcol": 1}),
    ],
)
def test_ways_of_saving_give_one_result(join, tmp_path, name, how):
    write = A.to_excel if name.endswith("xlsx") else A.to_csv
    write(tmp_path / name, **{"index": False} | how)
    joined = join(tmp_path / name, B)
    a, b = joined.views
    assert joined.items.tolist() == ["s1", "s2", "s3"]
    assert list(a) == ["größe", "kind"] and b["b"].tolist() == [10, 20, 30]
    np.testing.assert_array_equal(a["größe"], A["größe"])


def test_unmatched_ids_are_kept_and_reported(join, caplog):
    joined = join("ID,a\n007,1\n8,2\n9,3\n", "ID,b\n9,6\n7.0,4\n\n10,7\n")
    assert joined.items.tolist() == ["007", "8", "9", "10"]
    np.testing.assert_array_equal(joined.views[0]["a"], [1, 2, 3, np.nan])
    np.testing.assert_array_equal(joined.views[1]["b"], [4, np.nan, 6, 7])
    assert "b.csv lacks 1" in caplog.text and ": 10" in caplog.text


def test_an_id_is_found_by_its_values_or_named(join):
    tables = "tube,a\nx,1\ny,2\n", "b,tube\n4,y\n3,x\n"
    assert join(*tables).views[1]["b"].tolist() == [3, 4]
    assert join("Tube No,a\nx,1\ny,2\n", tables[1]).by_id
    tables = "tube,day,a\nx,1,1\ny,2,2\n", "tube,day,b\ny,1,4\nx,2,3\n"
    with pytest.raises(InputError, match="--id"):
        join(*tables)
    assert join(*tables, id_column="tube").views[1]["b"].tolist() == [3, 4]


@pytest.mark.parametrize(
    "left, right", [("Sample", "sample"), ("patient", "subject")]
)
@pytest.mark.parametrize("counter", ["", "index", "Unnamed: 0"])
def test_a_real_id_beats_a_row_counter(join, left, right, counter):
    a = "".join(f"{n},{100 + n},{n}.5\n" for n in range(25))
    b = "".join(f"{n},{124 - n},{24 - n}.5\n" for n in range(25))
    x, y = join(f"{counter},{left},x\n{a}", f"{counter},{right},y\n{b}").views
    assert (
        x["x"].tolist() == y["y"].tolist() and left not in x and right not in y
    )


def test_ids_are_compared_in_one_way_for_all_files(join):
    joined = join("id,a\n007,1\n7,2\n008,3\n", "id,b\n007,4\n008,5\n")
    np.testing.assert_array_equal(joined.views[1]["b"], [4, np.nan, 5])


@pytest.mark.parametrize(
    "content, values",
    [
        ("\n1.5\n2.5\n", [np.nan, 1.5, 2.5]),
        ("status\n+\n-\n+\n", ["+", "-", "+"]),
        ("a\n−1.5\n2\n3\n", [-1.5, 2, 3]),
        ("cat\ndog\ncat\n", ["cat", "dog", "cat"]),
        (",0\n0,7\n1,8\n2,9\n", [7, 8, 9]),
        ("1.0e+00 2\n3 4\n5 6\n", [2, 4, 6]),
        ('"a"\t"b"\n"1"\t1\t2\n"2"\t3\t4\n"3"\t5\t6\n', [2, 4, 6]),
        ("Results, March\n\na;b\n1;2,5\n3;4\n5;6\n", [2.5, 4, 6]),
        ('"k","a"\nx,1,\ny,2,\nz,4,\n', [1, 2, 4]),
        ('"Results"\n"k","a"\n"x",1\n"y",2\n"z",4\n', [1, 2, 4]),
        ("a\tb\ng1\t1\t2\ng2\t3\t4\ng3\t5\t6\n", [2, 4, 6]),
        ('"a" "b"\n"1" 1 2\n"2" 3 4\n"3" NA 6\n', [2, 4, 6]),
        ("# a b\n1 2\n3 4\n5E-1 6\n", [2, 4, 6]),
        ("a\nClass 1\nClass 2\nClass 1\n", ["Class 1", "Class 2", "Class 1"]),
        ("age\n1 to 5\n6 to 9\n1 to 5\n", ["1 to 5", "6 to 9", "1 to 5"]),
        ("sep=;\na;b\n1;2\n3;4\n5;6\n", [2, 4, 6]),
        ("a,b\r\r\n1,2\r\r\n3,4\r\r\n5,6\r\r\n", [2, 4, 6]),
        ("a\n1,5\n2\n-3,25\n", [1.5, 2, -3.25]),
        ("tags,a\nx;y,1\ny;z,2\nx;z,4\n", [1, 2, 4]),
        ("k\ta\n1,2\t0.5\nno\t1.5\nno\t2.5\n", [0.5, 1.5, 2.5]),
        ("s1,cat\ns2,dog\ns3,cat\n", ["cat", "dog", "cat"]),
        (
            "a\n01.02.24\n2024.02.01\n1.2.2024\n",
            ["01.02.24", "2024.02.01", "1.2.2024"],
        ),
        ("Results,\na,b\n1,2\n3,-\n5,6\n", [2, np.nan, 6]),
    ],
)
def test_three_rows_in_other_forms(join, content, values):
    column = join(content, "z\n0.1\n0.2\n0.3\n").views[0].iloc[:, -1]
    np.testing.assert_array_equal(column.tolist(), values)


def test_whole_number_features_with_one_name_are_not_ids(join):
    joined = join("x,y\n1,5\n1,6\n3,7\n", "x,y\n3,16\n1,17\n1,15\n")
    assert not joined.by_id and joined.views[1]["x"].tolist() == [3, 1, 1]


def test_by_position_no_row_moves(join, tmp_path):
    np.save(tmp_path / "c.npy", np.arange(4.0))
    joined = join(
        "1,2\n\n5,6\n7,8\n\n\n", "0,1\n1,1\n2,2\n3,3\n,\n", tmp_path / "c.npy"
    )
    a, b, c = joined.views
    np.testing.assert_array_equal(a.iloc[:, 0], [1, np.nan, 5, 7])
    np.testing.assert_array_equal(b["1"], [1, 2, 3, np.nan])
    assert len(c) == 4


@pytest.mark.parametrize(
    "content, message",
    [
        ("id,a\ns1,1\ns2,n.d.\ns3,3\n", r"a.csv, row 3, column 'a': 'n.d.'"),
        ("id,a\ns1,1\ns2,inf\ns3,3\n", "row 3, column 'a'"),
        ('id,a\ns1,"1,200"\ns2,5%\ns3,"3,1"\n', "row 2, column 'a'"),
        (
            "id,a\ns1,1\ns2,2\ns1,3\n",
            "row 4, column 'id': the id 's1' repeats",
        ),
        ("id,a\ns1,1\n,2\ns3,3\n", "row 3, column 'id': the id is empty"),
        ("id,a\ns1,1\ns2,2,5\ns3,3\n", "row 3 has 3 cells"),
        ("id,a,c\ns1,1,1\ns2,2\n", "row 3 has 2 cells"),
        ("a,b\n7,1,1\n4,2,2\n9,3,3\n", "row 1 has 2 cells"),
        ("0,5;1;1\n0,5;2;2\n0,5;3\n", "row 3 has 2 cells"),
        ("id,a,a\ns1,1,1\n", "two columns called 'a'"),
        ("a\n1\n2\n", "a.csv has 2, .*b.csv has 3"),
        ("a\n1.5\n2.5\n3.5\nNA\n", "a.csv has 4, .*b.csv has 3"),
        ("id\ta\ns1\t1,234\ns2\t987\n", "row 2, column 'a'"),
        ("id;a\ns1;1,234\ns2;987\n", "'1,234' may be a fraction, or thou"),
        ("id;a\ns;1.234\nt;987\n", "'1.234' may be a fraction, or thou"),
        ("id;a\ns1;1.234\ns2;12,5\n", "row 2, column 'a'"),
        ("id;a;b\ns1;1.234;0,5\n", "row 2, column 'a'"),
        ('a\nx\n"y\nz\n', "row 3: a quote is never closed"),
        ("id,a\ns1,1.5\n\ns2,-inf\n", "row 4, column 'a'"),
        ("id,a\n", "no rows"),
        ("\n\n", "empty"),
        ("\0\1\2", "not text"),
    ],
)
def test_trouble_is_named(join, content, message):
    with pytest.raises(InputError, match=message):
        join(content, B)


def test_spacing_in_two_files_does_not_shift_the_pairs(join):
    spaced = "a,b\n\n1.5,2.5\n3.5,4.5\n"
    with pytest.raises(InputError, match=r"a\.csv, row 2 is empty"):
        join(spaced, "c\n0.1\n0.2\n\n")
    assert len(join(spaced, "c\n0.1\n0.2\nNA\n").items) == 3


def test_rows_far_down_are_read_as_the_first_are(join):
    rows = [f"{n:05},{n}.5,{n % 3},TRUE," for n in range(6000)]
    rows[5000] = '05000, NA ,?,"two\nlines",7'
    text = "id,a,b,c,\n" + "\n".join(rows)
    joined = join(text)
    assert joined.items.iloc[-1] == "05999"
    table = joined.views[0].reset_index(drop=True)
    assert table.loc[5999].tolist()[:3] == [5999.5, 2, "TRUE"]
    assert table.loc[5000].isna().tolist() == [True, True, False, False]
    with pytest.raises(InputError, match=r"row 5502, column 'a': '5500\.x'"):
        join(text.replace("5500.5", "5500.x"))
    with pytest.raises(InputError, match="row 5502 has 4 cells"):
        join(text.replace("5500.5,", ""))


def test_an_id_may_be_spelt_as_an_empty_cell_is(join):
    joined = join("id,a\nNA,1.5\nnull,NA\n007,2\n")
    assert joined.items.tolist() == ["NA", "null", "007"]


def test_a_named_id_stays_as_it_was_written(join):
    tables = "t,a\n0.50,1\n1.50,2\n", "t,b\n1.50,4\n0.50,3\n"
    joined = join(*tables, id_column="T")
    assert joined.items.tolist() == ["0.50", "1.50"]
    assert joined.views[1]["b"].tolist() == [3, 4]


def test_numbers_are_not_held_as_text(tmp_path):
    x = np.random.default_rng(0).normal(size=(20_000, 30))
    np.savetxt(path := tmp_path / "a.csv", x, "%.6f", ",")
    tracemalloc.start()
    table = join_files([path]).views[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(table, x, atol=1e-6)
    assert peak < 9 * path.stat().st_size


@pytest.mark.parametrize(
    "first, rising, header",
    [
        (np.arange(400, 500, 10), False, True),  # wavelengths
        (1e7 / np.arange(400, 500, 10), False, True),  # wavenumbers
        (np.arange(1, 11) / 10, True, True),
        (np.linspace(0.1, 0.9, 10) ** 2, False, False),  # in order by chance
        (np.arange(1, 11) ** 2, True, False),  # large, and like the others
        (np.full(10, -999), False, False),
    ],
)
def test_an_axis_of_numbers_is_a_header(join, first, rising, header):
    x = np.random.default_rng(0).random((30, 10))
    rows = np.vstack([first, np.sort(x) if rising else x])
    table = join(pd.DataFrame(rows).to_csv(index=False, header=False)).views[0]
    np.testing.assert_allclose(table, rows[int(header) :])


def test_names_that_are_expected_make_a_header(join):
    text = "400,410,420\n0.1,0.5,0.2\n"
    assert list(join(text, features={"400"}).views[0]) == ["400", "410", "420"]
    rows = "".join(f"n{n},{500 * n},7,{4000 - n}\n" for n in range(12))
    assert len(join("name,2019,2020,2021\n" + rows).items) == 12


def test_a_damaged_workbook_is_named(join, tmp_path):
    A.to_excel(path := tmp_path / "a.xlsx")
    whole = path.read_bytes()
    for place in range(60, len(whole) - 1000, 97):
        path.write_bytes(whole[:place] + b"\xff" * 9 + whole[place + 9 :])
        try:
            assert len(join(path).items) == 3  # a part that is never read
        except InputError as error:
            assert "cannot be read as xlsx" in str(error)


def test_nothing_is_unpickled(join, tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, {}, {}]), allow_pickle=True)
    with pytest.raises(InputError, match="Python objects"):
        join(tmp_path / "a.npy", B)
