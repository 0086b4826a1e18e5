"""Writes tests/data/tabular with the libraries that users have: openpyxl, XlsxWriter, xlwt and pyarrow."""

import datetime
import json
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter
import xlwt

FOLDER = Path(__file__).parent / "tabular"
ROWS = [
    ["id", "text", "value", "when"],
    [1, 'a & "b",\nthen <c>', 0.1 + 0.2, datetime.date(2024, 2, 29)],
    [12345678901, " 中文 é 😀", -2.0, datetime.datetime(2024, 2, 1, 13, 5)],
    [],
    [None, "007", None, None],
]


def with_openpyxl() -> None:
    book = openpyxl.Workbook()
    book.active.title = "Notes"
    book.active["B2"] = "=2 cats"
    tickets = book.create_sheet("Tickets")
    for row in ROWS:
        tickets.append(row)
    book.save(FOLDER / "openpyxl.xlsx")


def with_xlsxwriter() -> None:
    """It writes as Excel does, with shared strings and the results of formulas."""
    options = {"date_1904": True, "default_date_format": "d mmm yyyy"}
    with xlsxwriter.Workbook(FOLDER / "xlsxwriter.xlsx", options) as book:
        book.add_worksheet("Empty")
        sheet = book.add_worksheet("Tickets")
        for number, row in enumerate(ROWS):
            sheet.write_row(number, 0, row)
        sheet.write(5, 0, 42, book.add_format({"num_format": "00000"}))
        sheet.write_rich_string(5, 1, "some ", book.add_format({"bold": True}), "bold", " ", "text")
        sheet.write(5, 2, 1.5, book.add_format({"num_format": '[Red]0.00 "days"'}))
        sheet.write(5, 3, datetime.time(9, 30))
        sheet.write_formula(6, 0, "=A1", None, "id")
        sheet.write_row(6, 1, ["one\r\ntwo _x0041_", True])
        sheet.write_formula(6, 3, "=1/0", None, "#DIV/0!")
        lists = book.add_worksheet("Lists")
        lists.write(0, 0, "choices")
        lists.hide()


def with_xlwt() -> None:
    book = xlwt.Workbook()
    sheet = book.add_sheet("Tickets")
    date = xlwt.easyxf(num_format_str="M/D/YY h:mm")
    for number, row in enumerate(ROWS):
        for column, value in enumerate(row):
            if value is not None:
                sheet.write(number, column, value, date if column == 3 and number > 0 else xlwt.Style.default_style)
    book.save(str(FOLDER / "xlwt.xls"))


def with_pyarrow() -> None:
    table = pa.table(
        {
            "text": ['a "NaN"\nline', "中文", None],
            "label": [1, 0, -1],
            "tags": [[0, 1], [], None],
            "score": [0.5, float("nan"), float("-inf")],
            "answer": [{"start": 3}, None, {"start": 0}],
        }
    )
    pq.write_table(table, FOLDER / "snappy.parquet", compression="snappy")
    pq.write_table(pa.table({'raw "text"': ["é".encode(), b"\xff"]}), FOLDER / "bytes.parquet")
    repeats = pa.table({"text": pa.DictionaryArray.from_arrays([0] * 3000, ["a" * 2**20])})
    pq.write_table(repeats, FOLDER / "repeats.parquet", compression="zstd", dictionary_pagesize_limit=2**23)
    features = {
        "text": {"dtype": "string", "_type": "Value"},
        "label": {"names": ["neg", "pos"], "_type": "ClassLabel"},
        "tags": {"feature": {"names": ["O", "B-PER"], "_type": "ClassLabel"}, "_type": "Sequence"},
    }
    table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    pq.write_table(table, FOLDER / "datasets.parquet", compression="zstd", row_group_size=2)


if __name__ == "__main__":
    with_openpyxl()
    with_xlsxwriter()
    with_xlwt()
    with_pyarrow()
