"""A studio at work on the Pickups sheet."""

import io

import openpyxl

from dubjudge import export


def sent(run, **options):
    """The workbook of a run, which is also saved beside it."""
    return openpyxl.load_workbook(export(run, "xlsx", run.parent / "sent.xlsx", **options)[0])


def pickup_rows(book):
    """Each row's cells by column title."""
    header, *rows = book["Pickups"].rows
    return [{title.value: cell for title, cell in zip(header, row, strict=True)} for row in rows]


def answered(book, answers):
    """The workbook's bytes, with an answer and perhaps a comment on the rows of some lines."""
    for row in pickup_rows(book):
        reply, _, comment = answers.get(row["Line"].value, "").partition(": ")
        row["Answer"].value, row["Comment"].value = reply or None, comment or None
    return saved(book)


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()
