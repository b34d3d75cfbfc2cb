import csv
import io
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bnp_models import memory
from bnp_models.messages import InputWarning
from bnp_models.reading import files, from_long, read_table
from bnp_models.tables.conversion import as_table
from bnp_models.traits.data import check_data

CLEAN = "id,größe,y\nZoë,1.5,0\nbo,0.25,3\ncy,2,1\n"
VALUES = [[1.5, 0], [0.25, 3], [2, 1]]
FRAME = pd.DataFrame(VALUES, pd.Index(["Zoë", "bo", "cy"], name="id"), ["größe", "y"], float)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
BARE = "1.5,0\n0.25,3\n2,1\n"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("reading") / "table"


def read(path, content=None, **options):
    """The table, and the notes on it as one text."""
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always", InputWarning)
        table = read_table(path, **options)
    return table, " ".join(str(note.message) for note in notes)


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "semicolons and points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "bars": CLEAN.replace(",", "|"),
    **{name: CLEAN.encode(name) for name in ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"]},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n") + ",,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("y,\nZ", "y\nZ"),
    "title": "Survey\n" + CLEAN,
    "padded title": "Survey;;\n;;\n" + EUROPEAN,
    "title with commas": "Birds, beasts, and flowers\n\n" + CLEAN,
    "title and facts": "Survey, 2020\nPlots,3\n" + EUROPEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "spaces": CLEAN.replace(",", " , ").replace("\n", "\N{NO-BREAK SPACE}\n"),
    "decomposed accents": CLEAN.replace("ö", "o\N{COMBINING DIAERESIS}"),
    "percentages": "id,größe,y\nZoë,1.5%,0\nbo,0.25 %,3%\ncy,2%,1%\n",
    "exponents": CLEAN.replace("0.25", "2.5E-1").replace(",3", ",+3.0"),
    "pandas' names": CLEAN.removeprefix("id"),
    "R's names": '"größe","y"\n"Zoë",1.5,0\n"bo",0.25,3\n"cy",2,1\n',
}


@pytest.mark.parametrize("form", FORMS)
def test_text_as_people_save_it(path, form):
    pd.testing.assert_frame_equal(read(path, FORMS[form])[0], FRAME)


def test_excel_and_parquet(tmp_path):
    with pd.ExcelWriter(tmp_path / "in.xlsx") as book:
        pd.DataFrame({"Read me": ["See the next sheet"]}).to_excel(book, index=False)
        FRAME.to_excel(book, sheet_name="data", startrow=2, startcol=1)
        book.sheets["data"]["A1"] = "Survey"
        (FRAME > 1).to_excel(book, sheet_name="present")
    table, notes = read(tmp_path / "in.xlsx")
    pd.testing.assert_frame_equal(table, FRAME)
    assert "sheet 'data', and not 'Sheet1', 'present'" in notes
    pd.testing.assert_frame_equal(read(tmp_path / "in.xlsx", sheet="present")[0], 1.0 * (FRAME > 1))
    with pytest.raises(ValueError, match="Did you mean 'present'"):
        read(tmp_path / "in.xlsx", sheet="presnt")
    FRAME.astype({"y": "Int8"}).assign(site=pd.Categorical(list("NSN"))).to_parquet(tmp_path / "p")
    pd.testing.assert_frame_equal(read(tmp_path / "p")[0], FRAME)
    assert read(tmp_path / "p", groups="site")[0]["site"].tolist() == list("NSN")
    FRAME.set_axis([7, 2, 4]).to_parquet(tmp_path / "p")
    assert read(tmp_path / "p")[0].to_numpy().tolist() == VALUES


def test_counts_and_missing_values_in_words(path):
    table, _ = read(path, "a,b,c\n1.0,TRUE,Yes\n0.0,false,NO\n2.0,True,yes\n")
    assert table.to_numpy().tolist() == [[1, 1, 1], [0, 0, 0], [2, 1, 1]]
    assert list(read(path, yes_no=False)[0]) == ["a"]
    spellings = ["", "NA", "n/a", "#N/A", "NaN", "NULL", "None", "-", ".", "?", "<NA>", "missing"]
    table, _ = read(path, "a,b\n2,7\n" + "".join(f"{word},7\n" for word in spellings))
    assert table["a"].isna().tolist() == [False] + [True] * len(spellings)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("x,role,y\n1.5,boss,0\n0.25,no,3\n2,aide,1\n", "with text: 'role'"),
        ("x,day,y\n1.5,2020-01-02,0\n0.25,2020-01-03,3\n2,2020-01-04,1\n", "with text: 'day'"),
        ("x,y,notes\n1.5,0,\n0.25,3,\n2,1,\n", "no values: 'notes'"),
        (",x,y\n0,1.5,0\n1,0.25,3\n2,2,1\n", "names of the rows"),
        (",0,1\n0,1.5,0\n1,0.25,3\n2,2,1\n", "for the header"),
        (",Unnamed: 0,x,y\n0,0,1.5,0\n1,1,0.25,3\n2,2,2,1\n", "names of the rows"),
        ('"","x","y"\n"1",1.5,0\n"2",0.25,3\n"3",2,1\n', "names of the rows"),
        ('"x","y"\n"1",1.5,0\n"2",0.25,3\n"3",2,1\n', "names of the rows"),
        ("X,x,y\n1,1.5,0\n2,0.25,3\n3,2,1\n", "'X' for the names"),
        ("Plot,x,y\n17,1.5,0\n4,0.25,3\n9,2,1\n", "'Plot' for the names"),
        ("x,y,sample_id\n1.5,0,17\n0.25,3,4\n2,1,9\n", "'sample_id', which holds row numbers"),
        ("x,y,Total\n1.5,0,1.5\n0.25,3,3.25\n2,1,3\n", "'Total', which holds totals"),
        (CLEAN + "Total,3.75,4\n", "row 5, which holds totals"),
        (CLEAN + ",3.75,4\n", "row 5, which holds totals"),
        (CLEAN + "TOTAL,9,9\n", "row 5, which holds totals"),
        (CLEAN + "Mean,1.25,1.33\n", "row 5, which holds means"),
        ("id,x,y,All\n1,1.5,0,1.5\n2,0.25,3,3.25\n3,2,1,3\nAll,3.75,4,7.75\n", "row 5, which"),
        ("id,2019,2020\na,1.5,0\nb,0.25,3\nc,2,1\n", "for the header"),
        ("a (g, dry);b (g, wet)\n1,5;0\n0,25;3\n2;1\n", ""),
        (BARE, "no header"),
        (BARE.replace(",", ";").replace(".", ","), "no header"),
        ("ann,1.5,0\nbo,0.25,3\ncy,2,1\n", "no header"),
        ("Survey\n" + BARE, "no header"),
        ("x,y\n1.5,0\n,\n0.25,3\n2,1\n", "every cell blank: 3"),
    ],
)
def test_what_is_not_data_is_left_out_and_named(path, text, said):
    table, notes = read(path, text)
    assert table.to_numpy().tolist() == VALUES
    assert said in notes


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("v\n1,5\n2\n2,25\n", {}, [[1.5], [2], [2.25]]),
        ("Speeds\nmean speed\n1.5\n2\n", {}, [[1.5], [2]]),
        ("9172\n9350\n", {}, [[9172], [9350]]),
        ("1,0,1\n", {}, [[1, 0, 1]]),
        ("0,1\n1,1\n0,0\n", {}, [[0, 1], [1, 1], [0, 0]]),
        ("yes,no\n5,2\n4,1\n", {}, [[5, 2], [4, 1]]),
        ("yes,no\nno,no\n", {}, [[1, 0], [0, 0]]),
        ("1,,1\n,1,1\n1,1,\n", {"missing": "absent"}, [[1, 0, 1], [0, 1, 1], [1, 1, 0]]),
        ("id,a,b\nann,,\nbo,1,\ncy,1,1\n", {"missing": "absent"}, [[0, 0], [1, 0], [1, 1]]),
        ("id,a,b\nann,,\nbo,1,\ncy,1,1\n", {"missing": "drop"}, [[1, 1]]),
        ("a;b\n1,234;2,345\n", {}, [[1.234, 2.345]]),
        ("a;b\n1.234;2,5\n", {"decimal": ","}, [[1234, 2.5]]),
        ('a,b\n"1,234",2.5\n', {"decimal": "."}, [[1234, 2.5]]),
        ("a b\n1 2\n", {"separator": " "}, [[1, 2]]),
        ("0,1,2\n.2,.3,.5\n", {"header": True}, [[0.2, 0.3, 0.5]]),
        ("0,1,2\n.2,.3,.5\n", {"header": False}, [[0, 1, 2], [0.2, 0.3, 0.5]]),
        ("my,title\na,b\n1,2\n", {"skip_rows": 1}, [[1, 2]]),
        ("id,b\n4,1\n7,3\n", {"keep": "id"}, [[4, 1], [7, 3]]),
        ("id,b\nann,1\nTotal,3\n", {"keep": "Total"}, [[1], [3]]),
        ("id,a,b\nann,1,2\nbo,3,1\nSum,1,9\n", {}, [[1, 2], [3, 1], [1, 9]]),
        ("a,b,sum\n1,2,3\n4,1,2\n3,3,1\n", {}, [[1, 2, 3], [4, 1, 2], [3, 3, 1]]),
        ("a,b,c\n1,0,1\n2,1,3\n3,1,4\n", {}, [[1, 0, 1], [2, 1, 3], [3, 1, 4]]),
    ],
)
def test_awkward_files_and_the_options_for_them(path, text, options, values):
    assert read(path, text, **options)[0].to_numpy().tolist() == values


def test_unnamed_row_numbers_and_totals_are_found_by_their_values(path):
    counts = np.random.default_rng(0).poisson(4, (12, 3))
    table = pd.DataFrame(counts, columns=list("abc")).assign(n=counts.sum(axis=1))
    table.loc[12] = table.sum()
    found, notes = read(path, table.rename_axis("k").to_csv())
    assert found.to_numpy().tolist() == counts.tolist()
    assert all(said in notes for said in ["column 'k'", "column 'n'", "row 14"])
    kept, _ = read(path, keep=["k", "n", "14"])
    assert check_data(kept, None, None).counts.shape == (13, 5)


COUNTS = pd.DataFrame(np.random.default_rng(1).poisson(30, (12, 3)), columns=list("abc"))
NAMED = COUNTS.set_axis(list("ABCDEFGHIJKL")).rename_axis("name")
RATED = NAMED.assign(rating=["average", "good"] * 6)
SITES = ["north"] * 6 + ["south"] * 6


def with_rows(table, **rows):
    return pd.concat([table, pd.DataFrame(rows).T]).to_csv().replace("blank", "")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (with_rows(RATED, Overall=COUNTS.sum()), {}),
        (with_rows(RATED, Total=COUNTS.sum(), Mean=COUNTS.mean()), {}),
        (with_rows(NAMED.assign(rating=["average"] + ["good"] * 11), Mean=COUNTS.mean()), {}),
        (with_rows(NAMED, Mean=COUNTS.mean(), SD=COUNTS.std(), Max=COUNTS.max()), {}),
        (with_rows(NAMED, blank=COUNTS.sum(), Mean=COUNTS.mean()), {}),
        (with_rows(NAMED, blank=COUNTS.sum()) + "Source: a survey,,,\n", {"missing": "drop"}),
        (NAMED.assign(w=2, Total=NAMED.sum(axis=1)).to_csv(), {}),
        (NAMED.assign(w=2, N=NAMED.sum(axis=1)).to_csv(), {"amounts": "w"}),
        (COUNTS.assign(sample=range(101, 113)).iloc[:, [3, 0, 1, 2]].to_csv(), {}),
        (COUNTS.assign(site=SITES, SampleID=range(12, 0, -1)).to_csv(index=False), {}),
        (COUNTS.assign(site=SITES, plot=[*range(1, 7)] * 2).to_csv(index=False), {}),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_bookkeeping_is_found_beside_other_things(path, text, options):
    table = read(path, text, **options)[0].drop(columns="w", errors="ignore")
    assert table.to_numpy().tolist() == COUNTS.to_numpy().tolist()


def test_a_row_named_like_a_statistic_is_data_above_the_totals(path):
    states = NAMED.rename(index={"L": "SD"})
    assert len(read(path, with_rows(states, Total=COUNTS.sum()))[0]) == 12


def test_a_blank_weight_is_not_read_as_zero(path):
    with pytest.raises(ValueError, match="row 'bo', column 'w' is missing"):
        read(path, "id,a,b,w\nann,1,,2\nbo,1,1,\n", amounts="w", missing="absent")


@pytest.mark.parametrize("text", ["a,b\nx,y\nz,u\nv,w\n", "a b\n1 2\n3 4\n5 6\n"])
def test_a_file_without_numbers_is_refused(path, text):
    with pytest.raises(ValueError, match="No column of numbers"):
        read(path, text)


def test_another_encoding_can_be_named(path):
    content = "вид,длина\nёж,2\n".encode("cp1251")
    assert "`encoding=`" in read(path, content)[1]
    assert read(path, encoding="cp1251")[0].to_dict() == {"длина": {"ёж": 2}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        ("a,b\n", "a header, but no rows"),
        ("a,b\n1,2\n1O,3\n", "row 3, column 'a' is not a number: '1O'"),
        ("a,b\n1O,2\n2O,3\n3,3\n", "row 2, column 'a' is not a number: '1O'"),
        ("a,b\n,2\n1O,3\n", "row 3, column 'a' is not a number: '1O'"),
        ("a,b\nnd,2\nnd,3\n1.5,1\n", "'nd'. If the column is text"),
        ("taxon,10,20,30\nann,1,0,1\nbo,0,1,1\n", "could be headings or data"),
        ("1O,2\n1,3\n2,3\n", "row 1, column 'V1' is not a number: '1O'"),
        ("a,b\nyes,2\nyse,3\n", "row 3, column 'a' is not a number: 'yse'"),
        ("a,b\n1,2\n1_0,3\n", "not a number: '1_0'"),
        ("a,b\nmm,g\n1,2\n3,4\n", "none of units"),
        ("a,b\n1,2\n3,4\na,b\n5,6\n", "row 4, column 'a' is not a number"),
        ("a,b\n40%,2\n0.3,3\n20%,1\n", "row 3, column 'a' is '0.3'.*with and without %"),
        ("a;b\n1,5;2\n2.5;3,5\n", "row 3, column 'a'.*decimal"),
        ("a;b\n1.234;2\n567;3\n", "row 2, column 'a'.*thousands"),
        ("a,b\n1,2\n3\n4,5\n", "Row 3 has 1 cells, but the header has 2"),
        ("a,b\n1,2\n3,4,5\n4,5\n", "Row 3 has 3 cells, but the header has 2"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "Row 2 has 4 cells"),
        ("a,b,a\n1,2,3\n", "'a' 2 times"),
        ('a,note\n1,"5 inch\n2,x\n3,y\n', "Row 2 .* stray quote"),
        ("0,1,2\n.2,.3,.5\n", "could be headings or data"),
        ("2019,2020\n3,4\n5,1\n", "could be headings or data"),
        ("who,what\nann,oak\nbo,ash\n", "from_long"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1", "is not Excel, Parquet, or text"),
        (b"PK\x03\x04 cut short", "not a readable workbook"),
        (b"PAR1 cut short", "not a readable Parquet"),
    ],
)
def test_faults_are_named(path, content, message):
    with pytest.raises(ValueError, match=message):
        read(path, content)


def test_a_file_too_large_is_refused_unread(path, monkeypatch):
    path.write_text("a,b\n" + "1,2\n" * 200_000)
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**6)
    with pytest.raises(ValueError, match=r"0\.001 GB is free\. Use Parquet"):
        read(path)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10**5)
    with pytest.raises(ValueError, match="past the limit"):
        read(path)


NAMES = st.text("abcé ñßŠ€,;'\"", max_size=5).map(lambda name: f"q{name}z")
NUMBERS = st.floats(-1e6, 1e6, allow_subnormal=False) | st.integers(0, 9) | st.just(np.nan)


@given(
    data=st.data(),
    dialect=st.sampled_from([",.", ",,", ";,", ";.", "\t.", "\t,"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    title=st.sampled_from(["", "Survey of 2020\n"]),
    trailing=st.sampled_from([[], [""]]),
)
def test_a_table_survives_any_dialect(
    path, data, dialect, encoding, quoting, ending, title, trailing
):
    rows, columns = (data.draw(st.lists(NAMES, min_size=2, max_size=4, unique=True)) for _ in "rc")
    values = [[0.5] * len(columns), *([data.draw(NUMBERS) for _ in columns] for _ in rows[1:])]
    text = io.StringIO(title)
    text.seek(len(title))
    writer = csv.writer(text, delimiter=dialect[0], quoting=quoting, lineterminator=ending)
    writer.writerow(["id", *columns, *trailing])
    for name, row in zip(rows, values, strict=True):
        writer.writerow([name, *(repr(x).replace(".", dialect[1]) for x in row), *trailing])
    table, _ = read(path, text.getvalue().encode(encoding))
    assert (list(table.index), list(table.columns)) == (rows, columns)
    np.testing.assert_array_equal(table, values)


LONG = pd.DataFrame(
    [["b", "oak", 2, "N"], ["a", "ash", 1, "S"], ["b", "ash", 3, "N"], ["c", None, None, "S"]],
    columns=["plot", "tree", "n", "side"],
)


def test_the_long_form(path):
    LONG.to_csv(path, sep=";", decimal=",")
    for records in (LONG, path, LONG.astype({"plot": "category", "n": "Int64"})):
        table = from_long(records, subject="plot", trait="tree", count="n", groups="side")
        data = check_data(table, "side", None)
        assert data.counts.toarray().tolist() == [[2, 3], [0, 1], [0, 0]]
        assert (list(data.subjects), list(data.traits)) == (["b", "a", "c"], ["oak", "ash"])
        assert list(data.group_names[data.groups]) == ["N", "S", "S"]
    with pytest.warns(InputWarning, match="Added up repeats"):
        table = from_long(LONG.iloc[[0, 1, 0]], subject="plot", trait="tree")
    assert table.to_numpy().tolist() == [[2, 0], [0, 1]]


def test_missing_counts_in_the_long_form():
    records, names = LONG.replace({"n": {3: None}}), {"subject": "plot", "trait": "tree"}
    absent = from_long(records, **names, count="n", missing="absent")
    assert absent.to_numpy().tolist() == [[2, 0], [0, 1], [0, 0]]
    with pytest.warns(InputWarning, match="Dropped 1 of 3"):
        assert list(from_long(records, **names, count="n", missing="drop").index) == ["a", "c"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": [2, 1, None, 0]}, "row 2, column 'n' is missing.*absent"),
        ({"n": [2, -1, 3, 0]}, "row 1, column 'n' is negative"),
        ({"n": [2, 1, 3, 6]}, "trait in row 3 is missing"),
        ({"plot": ["b", None, "b", "c"]}, "subject in row 1 is missing"),
        ({"side": list("NSSS")}, "subject 'b' is in both 'N' and 'S'"),
    ],
)
def test_faults_of_the_long_form(change, message):
    with pytest.raises(ValueError, match=message):
        from_long(LONG.assign(**change), subject="plot", trait="tree", count="n", groups="side")


def test_the_long_form_never_goes_dense():
    records = pd.DataFrame({"s": np.arange(500_000), "t": np.arange(500_000) % 2000})
    counts = as_table(from_long(records, subject="s", trait="t")).values
    assert (counts.shape, counts.nnz) == ((500_000, 2000), 500_000)
    np.testing.assert_array_equal(counts.indices, records["t"])
