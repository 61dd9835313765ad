import csv
import gzip
import io
import json
from contextlib import suppress
from datetime import datetime

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrmate.files.tables import read_rows
from cxrmate.files.text import inert_cell, original_cell, printable

from ..growth import assert_linear

seeded = settings(derandomize=True, deadline=None, max_examples=200)
cells = st.text(st.sampled_from("a7 ,;|\t\"'\n\\é<{#"), max_size=12).map(str.strip)
tables = st.lists(st.tuples(st.from_regex(r"[0-9]{1,4}", fullmatch=True), cells, cells), min_size=1, max_size=5)


@pytest.fixture(scope="module")
def rows_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def read(content, name="table"):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [row for _, row in read_rows(folder / name, ["study_id"])]

    return read


@seeded
@given(
    rows=tables,
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n"]),
    header=st.sampled_from([["study_id", "a", "b"], ["Study ID", "A", "B"], [" STUDY-ID ", "a ", "B"]]),
    above=st.sampled_from(["", "\ufeff", "Export of 2024, all sites\n\n", "\ufeffsep=;\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    empty=st.sampled_from([[], ["", "", ""]]),
)
def test_csv_however_it_was_saved(rows_of, rows, separator, ending, header, above, quoting, empty):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([header, empty, *rows, empty])
    assert rows_of(above + text.getvalue()) == [dict(zip(["study_id", "a", "b"], row, strict=True)) for row in rows]


@seeded
@given(
    tables, st.sampled_from(["", "\ufeff", "\n\n", "# exported\n", "```json\n"]), st.sampled_from(["\n", "\r\n\r\n"])
)
def test_json_lines_however_they_were_saved(rows_of, rows, above, between):
    text = above + between.join(json.dumps({"Study_ID": row[0], "a": row[1]}, ensure_ascii=False) for row in rows)
    assert rows_of(text) == [{"study_id": row[0], "a": row[1]} for row in rows]


@seeded
@given(st.sampled_from([b"", b"study_id,a\n", b'{"study_id": ']), st.binary(max_size=40))
def test_any_bytes_give_rows_or_an_error_that_names_the_file(rows_of, start, rest):
    try:
        assert all("study_id" in row for row in rows_of(start + rest))
    except ValueError as error:
        assert "table: " in str(error)


@pytest.mark.parametrize("table", ["study_id,a\r\n# a note\r\n1,x\r\n#,\r\n", '{"study_id": "1", "a": "x"}\r\n'])
def test_any_number_of_comments(rows_of, table):
    comments = "".join(f"# export note {number}, study_id\r\n\r\n" for number in range(500))
    assert rows_of(comments + table) == [{"study_id": "1", "a": "x"}]


def test_a_number_sign_can_be_data(rows_of):
    assert rows_of("#,study_id\n#1,7\n") == [{"#": "#1", "study_id": "7"}]
    assert rows_of("a,study_id\n# of the rib,7\n") == [{"a": "# of the rib", "study_id": "7"}]


def test_columns_without_a_name_need_no_cells(rows_of):
    assert rows_of("study_id,a,,\n1,x\n2,y,,\n") == [{"study_id": "1", "a": "x"}, {"study_id": "2", "a": "y"}]


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        sheet["A5"].number_format = "000"
    book.save(file)
    return file.getvalue()


def test_a_workbook(rows_of):
    table = [
        ["Export"],
        [],
        [None, None],
        ["Study ID", "A", "Date"],
        [7, "x_x000D_\ny", datetime(2024, 2, 1)],
        [],
        [8.0],
    ]
    assert rows_of(workbook(notes=[["Read me"]], studies=table)) == [
        {"study_id": "007", "a": "x\r\ny", "date": "2024-02-01"},
        {"study_id": "8", "a": "", "date": ""},
    ]
    with pytest.raises(ValueError, match="sheets 'train' and 'test' each hold"):
        rows_of(workbook(train=table, test=table))
    with pytest.raises(ValueError, match=r"cell B2 .* #NAME\?"):
        rows_of(workbook(studies=[["study_id", "findings"], [1, "#NAME?"]]))


pieces = ["# note\r\n", "//", "```", " ", "\t", "\r\n", "\n", ",", ";", '"', "'", "-", "a", "1,x\n", "{", "[", "{}\n"]


@settings(seeded, max_examples=40)
@given(
    st.sampled_from(["", "study_id,", "study_id,a\n", 'study_id,a\n1,"', '{"study_id": 1}\n']),
    st.lists(st.sampled_from(pieces), min_size=1, max_size=3).map("".join),
)
def test_time_is_in_proportion_to_the_input(rows_of, start, unit):
    def read(count):
        with suppress(ValueError):
            rows_of(start + unit * count + "\nstudy_id,a\n1,x\n")

    assert_linear(read)


def test_time_is_in_proportion_to_the_columns(rows_of):
    assert_linear(lambda count: rows_of(json.dumps({"study_id": 1} | {f"c{n}": n for n in range(count)})))


@seeded
@given(st.text(st.sampled_from("a '\"-=@;\n"), max_size=8))
def test_a_guarded_cell_reads_back(text):
    assert original_cell(inert_cell(text)) == text
    assert not inert_cell(text).startswith(("-", "=", "@"))


def test_gzip(rows_of):
    packed = gzip.compress(b"study_id\n007\n")
    assert rows_of(packed, "t.csv.gz") == [{"study_id": "007"}]
    with pytest.raises(ValueError, match=r"t\.csv\.gz: .*ended"):
        rows_of(packed[:-9], "t.csv.gz")


@pytest.mark.parametrize(
    "content, cause",
    [
        ("", "empty"),
        ("id,a\n1,x\n", "no header with study_id"),
        ("study_id,a,A\n1,x,y\n", "'a' occurs twice"),
        ("study_id,a\n1,x,y\n", "line 2: more cells"),
        ("study_id,a\n1,x\nTotal: 1\n", "line 3: the row has 1 of the header's 2 cells"),
        ("study_id,a,b\n1,x,y\n2,Large right eff", "line 3: the row has 2 of the header's 3 cells"),
        ("study_id,a,b\n1,two\nlines,y\n", "line 2: the row has 2"),
        (b"PK\x03\x04 cut", "not a whole .xlsx"),
        (b"\xd0\xcf\x11\xe0\0", "save it as .xlsx"),
        ('study_id,a\n1,"x\n2,y\n', "line 2: broken CSV"),
        ('[{"study_id": 1}]', "JSON array"),
        ('{"study_id": 1}\n{"study_id"', "line 2: not JSON Lines"),
        ('{"study_id": ' + "[" * 100000, "nested too deeply"),
        ("study_id\né\n".encode("cp1252"), "UTF-8"),
        ("study_id\n1\n".encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_name_the_cause(rows_of, content, cause):
    with pytest.raises(ValueError, match=cause):
        rows_of(content)


def test_printable():
    assert printable("Nódulo <5\x1b[2J\n\u202e\udcff") == "Nódulo <5\\x1b[2J\\n\\u202e\\udcff"
