"""Lines read as rows, with the help of the lines around them: a row's other parts, the header and the other rows."""

from collections.abc import Iterator, Sequence

from .columns import Cell, header_of, roles_by_count, roles_by_place
from .labels import PAPERWORK, REMARK, RESULT_LABEL
from .lines import MAX_LINE, Line
from .names import is_prose
from .pieces import pieces_of
from .results import Order, place
from .rows import Row, read_row

MISFITS = 0.1  # of the rows may stray from their header


def read_tables(lines: Sequence[Line], text: str) -> list[Line]:
    """The lines, with those of one row joined, and each with the row that it would be."""
    joined = list(_joined(lines, text))
    for header, table in _tables(joined):
        _read_table(header, table)
    return joined


def _joined(lines: Sequence[Line], text: str) -> Iterator[Line]:
    """A name on a line of its own takes the result under it, and then a unit and a range under that."""
    before, held = lines[0], lines[0]
    taken: set[str] = set()
    for line in lines[1:]:
        shift = line.start - held.start
        moved = [Cell(cell.start + shift, cell.end + shift, None) for cell in _result_cells(line)]
        if kinds := _continues(held, line, taken):
            cells = held.cells + moved
        elif not taken and _ends_name(before, held, line):
            cells, kinds = [held.cells[0]._replace(end=moved[0].end, field=None), *moved[1:]], {"number", "unit"}
        else:
            yield held
            before, held, taken = held, line, set()
            continue
        held = Line(held.start, text[held.start : line.end], cells)
        taken |= kinds
    yield held


def _result_cells(line: Line) -> list[Cell]:
    """Without an opening "Metodo: esochinasi" or "Risultato:"."""
    label = line.cells and RESULT_LABEL.match(line.text, line.cells[0].start, line.cells[0].end)
    if label and label.end() < line.cells[0].end:
        return [line.cells[0]._replace(start=label.end()), *line.cells[1:]]
    return line.cells[1:] if line.has_columns and (label or line.opens_with(REMARK)) else line.cells


def _continues(above: Line, line: Line, taken: set[str]) -> set[str]:
    """The kinds of piece that `line` adds to the row above, which has `taken` some from other lines."""
    if not above.cells or (above.has_columns and not taken) or len(above.text) > MAX_LINE:
        return set()
    pieces = list(pieces_of(line.text, _result_cells(line)[:2]))
    kinds = {"text" if piece.text == "INR" else piece.kind for piece in pieces}
    if not kinds or kinds & {"text", "date"}:
        return set()
    if taken:
        is_new = "number" not in kinds and not kinds & taken & {"unit", "interval", "range", "flag"}
        return kinds if is_new and not line.has_columns else set()
    return kinds if pieces[0].kind in ("number", "bound", "finding") and _is_name_alone(above) else set()


def _ends_name(before: Line, above: Line, line: Line) -> bool:
    """Whether a long name, under a row, has been wrapped within its column."""
    if not (before.has_columns and line.has_columns and len(above.cells) == 1) or line.opens_with(REMARK):
        return False
    word = line.text[line.cells[0].start : line.cells[0].end].split()[0]
    goes_on = word.startswith("(") or (
        word.isalpha() and word.islower() and before.text[before.cells[0].start].isupper()
    )
    return goes_on and " " in above.text.strip() and not above.text.endswith(":") and _is_name_alone(above)


def _is_name_alone(line: Line) -> bool:
    row = read_row(line.text, line.cells, Order())
    if not row or row.pieces or line.text.lstrip()[0].isdigit():
        return False
    return not is_prose(line.text.rstrip(": ")) and not line.opens_with(REMARK)


def _tables(lines: Sequence[Line]) -> Iterator[tuple[list[Cell], list[Line]]]:
    """Each header, and the lines down to the next."""
    header: list[Cell] = []
    table: list[Line] = []
    for line in lines:
        if line.cells and (titles := header_of(line.text, line.cells)):
            yield header, table
            header, table, line.is_header = titles, [], True
        elif line.cells:
            table.append(line)
    yield header, table


def _read_table(header: Sequence[Cell], lines: Sequence[Line]) -> None:
    for assign in (roles_by_place, roles_by_count) if header else ():
        titled = [assign(line.cells, header) for line in lines]
        if _fits(lines, titled):
            for line, cells in zip(lines, titled, strict=True):
                line.cells = cells
            break
    roles = [title.role for title in header]
    before_value = roles[: roles.index("value")] if header else []
    stated = Order(unit_first="unit" in before_value, range_first="range" in before_value)
    for line in lines:
        line.row = read_row(line.text, line.cells, stated)
    learned = _order([line.row for line in lines if line.row and line.results], stated)
    ranged = [line for line in lines if line.results and line.results[0].range]
    stars = [line.text.lstrip().startswith("* ") for line in ranged or lines if line.results]
    learned = learned._replace(star_is_bullet=len(stars) > 1 and all(stars))
    for line in lines if learned != stated else ():
        if line.row and (learned.star_is_bullet or any(p.kind in ("bound", "finding") for p in line.row.pieces)):
            line.row = read_row(line.text, line.cells, learned)


def _fits(lines: Sequence[Line], titled: Sequence[Sequence[Cell]]) -> bool:
    """Whether the results lie under their title. Copied text often keeps its gaps and loses its alignment."""
    fits = misfits = 0
    for line, cells in zip(lines, titled, strict=True):
        if not any(cell.role for cell in cells) or line.opens_with(PAPERWORK):
            continue
        pieces = list(pieces_of(line.text, cells[1:]))
        under_title = {piece.kind for piece in pieces if piece.cell.role == "value"}
        numbers = [piece for piece in pieces if piece.kind == "number" and piece.start == piece.cell.start]
        roles = [cell.role for cell in cells if cell.role in ("unit", "range")]
        is_crowded = len(set(roles)) < len(roles) and not under_title
        if under_title & {"number", "bound", "finding", "pending"}:
            fits += 1
        elif numbers or "unit" in under_title or is_crowded:
            misfits += 1
    return fits > 0 and misfits <= MISFITS * fits


def _order(rows: Sequence[Row], stated: Order) -> Order:
    """From the rows whose result is a plain number, since only those cannot be taken for a range."""
    clear = [row for row in rows if row.results[0].value.kind == "number"]
    results = [row.results[0] for row in clear]
    units_first = [result.unit.start < result.value.start for result in results if result.unit]
    ranges_first = [result.range.start < result.value.start for result in results if result.range]
    value_places = {place(result.value.cell) for result in results}
    range_places = {place(piece.cell) for row in clear for piece in row.pieces if piece.may_be_range}
    return Order(
        unit_first=stated.unit_first or sum(units_first) > len(units_first) / 2,
        range_first=stated.range_first or sum(ranges_first) > len(ranges_first) / 2,
        range_places=frozenset(range_places - value_places if len(value_places) == 1 else ()),
    )
