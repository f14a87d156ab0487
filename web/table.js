// A table that sorts by the column whose heading is clicked.

const TABLE_ROWS = 50;

function textColumn(title, value, extra = {}) {
    return {title, value, text: true, show: value, ...extra};
}

// format() gets the value and its row.
function numberColumn(title, value, format) {
    return {title, value, show: row => format(value(row), row)};
}

// Unknown values come last, whichever the direction.
function sortRows(rows, column, descending) {
    const collator = new Intl.Collator('en', {numeric: true});
    const compare = column.text ? collator.compare : (a, b) => a - b;
    const keyed = rows.map(row => [column.value(row) ?? null, row]);
    keyed.sort(([a], [b]) => a === null || b === null ? (a === null) - (b === null) :
            descending                                ? compare(b, a) :
                                                        compare(a, b));
    return keyed.map(pair => pair[1]);
}

function tableHeading(id, column, index) {
    const sort = view.sorts.get(id);
    const active = sort?.title === column.title;
    const descending = active ? !sort.descending : !column.text;
    const onclick = () => choose({sorts: view.sorts.set(id, {title: column.title, descending})});
    return html('th', {
        scope: 'col',
        class: column.text && 'text',
        'aria-sort': active && (sort.descending ? 'descending' : 'ascending'),
    },
        html('button', {id: `${id}-${index}`, onclick}, column.title));
}

// A column that is false is left out.
function table(id, allColumns, rows) {
    const columns = allColumns.filter(Boolean);
    const sort = view.sorts.get(id);
    const key = columns.find(column => column.title === sort?.title);
    const [shown, more] =
        abridge(id, key ? sortRows(rows, key, sort.descending) : rows, TABLE_ROWS);
    const cell = (column, row) =>
        html('td', {class: column.text && 'text', title: column.hint?.(row)}, column.show(row));
    return html('div', {class: 'table'},
        html('table', {id},
            html('thead', {}, html('tr', {}, columns.map((c, i) => tableHeading(id, c, i)))),
            html('tbody', {}, shown.map(row => html('tr', {}, columns.map(c => cell(c, row)))))),
        more);
}
