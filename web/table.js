// Tables, whose rows the daemon sorts and sends a page at a time.

const PAGE_ROWS = 15;
const SORTED_ROWS_MAX = 10000;  // The daemon holds no more.

/**
 * show() gets a row. With `sort`, the name of a figure, the heading sorts by it.
 * @param {string} title
 * @param {(row: any) => Content} show
 * @param {string} sort
 */
function column(title, show, sort = null) {
    return {title, show, sort};
}

/** @param {string} title @param {(row: any) => Content} show */
function nameColumn(title, show) {
    return {title, show, sort: 'name', isText: true};
}

/** @param {string} id @param {string} usual */
function sortOf(id, usual) {
    return chosen(`sort.${id}`) || usual;
}

/** @param {string} id */
function pageOf(id) {
    return Math.max(0, Math.floor(Number(chosen(`page.${id}`)))) || 0;
}

/**
 * The keys of the request for a table's present page.
 * @param {string} id
 * @param {string} usualSort
 */
function pageKeys(id, usualSort) {
    const sort = sortOf(id, usualSort);
    return {sort: sort === 'name' ? '' : sort, offset: pageOf(id) * PAGE_ROWS, limit: PAGE_ROWS};
}

/** @param {string} id @param {string} usualSort @param {Column} column */
function tableHeading(id, usualSort, {title, sort, isText}) {
    const present = sortOf(id, usualSort), isActive = present.replace(/^-/, '') === sort;
    const lowestFirst = isText || (isActive ? present.startsWith('-') : sort === 'mmu');
    const href = linkTo({[`sort.${id}`]: (lowestFirst ? '' : '-') + sort, [`page.${id}`]: 0});
    return html('th', {
        scope: 'col',
        class: isText && 'name',
        'aria-sort': isActive && (present.startsWith('-') ? 'descending' : 'ascending')
    },
        sort && usualSort ? html('a', {href}, title) : title);
}

/** @param {string} id @param {string} usualSort @param {number} total */
function pager(id, usualSort, total) {
    const page = pageOf(id),
          reach = sortOf(id, usualSort) === 'name' ? total :
                                                     Math.min(total, SORTED_ROWS_MAX - PAGE_ROWS);
    const last = Math.max(0, Math.ceil(reach / PAGE_ROWS) - 1);
    /** @param {string} text @param {number} to @param {boolean} isPossible */
    const step = (text, to, isPossible) => html('a', {
        class: 'button',
        href: linkTo({[`page.${id}`]: isPossible ? to : page}),
        'aria-disabled': String(!isPossible)
    },
        text);
    const [first, end] =
        [page * PAGE_ROWS + 1, (page + 1) * PAGE_ROWS].map(n => formatNumber(Math.min(total, n)));
    return (total > PAGE_ROWS || page > 0) &&
        html('div', {class: 'pager'},
            html('small', {}, `${first} to ${end} of ${formatNumber(total)}`),
            step('Previous', Math.min(page - 1, last), page > 0),
            step('Next', page + 1, page < last));
}

/**
 * A column that is false is left out. With no usual sort, the rows stay as they are.
 * @param {string} id
 * @param {string} usualSort
 * @param {(Column|false)[]} allColumns
 * @param {{rows: object[], total?: number}} reply
 */
function table(id, usualSort, allColumns, {rows, total}) {
    const columns = /** @type {Column[]} */ (allColumns.filter(Boolean));
    /** @param {Column} column @param {any} row */
    const cell = (column, row) => html('td', {class: column.isText && 'name'}, column.show(row));
    return [
        html('div', {class: 'table', id: `${id}-table`},
            html('table', {},
                html('thead', {},
                    html('tr', {}, columns.map(each => tableHeading(id, usualSort, each)))),
                html('tbody', {},
                    rows.map(row => html('tr', {}, columns.map(each => cell(each, row))))))),
        pager(id, usualSort, total),
    ];
}

/** @param {Identity} row */
function endedTag(row) {
    return row.alive === false && tag('ended');
}
