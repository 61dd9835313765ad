import csv
import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrmate.files.parallel import map_ahead
from cxrmate.files.tables import read_rows
from cxrmate.files.text import printable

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
        ("study_id,a\n1,x\nTotal: 1\n", "line 3: one cell"),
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


def test_map_ahead_keeps_the_order_and_its_distance():
    items = iter(range(100))
    results = map_ahead(lambda number: -number, items, workers=3, ahead=5)
    assert [next(results), next(results)] == [0, -1]
    assert next(items) == 7
