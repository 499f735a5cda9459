/* The tolerant path, which reads any line and finds every fault. After each line it lets a quicker path in
 * parse_fast.c run on for as long as that can. */
#include "tables/parse.h"

#include "dispatch.h"
#include "tables/parse_private.h"

enum { MAX_VALUE_BYTES = 64 }; /* well over a double printed in full */

static bool same_text(field a, field b) { return a.length == b.length && !memcmp(a.text, b.text, a.length); }

static bool is_blank(uint8_t letter) { return letter == ' ' || letter == '\t' || letter == '\r'; }

static field trimmed(const uint8_t *start, const uint8_t *end) {
    while (start < end && is_blank(*start)) start++;
    while (start < end && is_blank(end[-1])) end--;
    return (field){start, (size_t)(end - start)};
}

/* Take a field and its separator off the front of a line. The field loses its padding and its quotes.
 * After the last field the line's text is NULL. */
static field take_field(field *line, uint8_t separator) {
    const uint8_t *start = line->text, *end = start + line->length;
    while (start < end && is_blank(*start) && (*start != separator || separator == ' ')) start++;
    bool opens = start < end && (*start == '"' || *start == '\'');
    const uint8_t *closing = opens ? memchr(start + 1, *start, (size_t)(end - start - 1)) : NULL;
    const uint8_t *stop = closing ? closing : start;
    while (stop < end && !(separator == ' ' ? is_blank(*stop) : *stop == separator)) stop++;
    field f = trimmed(start, stop);
    if (closing && closing + 1 == f.text + f.length) f = trimmed(start + 1, closing);
    *line = stop < end ? (field){stop + 1, (size_t)(end - stop - 1)} : (field){NULL, 0};
    return f;
}

static bool holds_no_field(field line, uint8_t separator) {
    while (line.length)
        if (take_field(&line, separator).length) return false;
    return true;
}

static bool is_name(field f) {
    for (size_t i = 0; i < f.length; i++)
        if (f.text[i] < ' ') return false;
    return f.length;
}

static bool read_copied_field(const parser *p, uint8_t kind, field f, table_row *row) {
    uint8_t padded[MAX_VALUE_BYTES + 8] = {0};
    if (f.length > MAX_VALUE_BYTES) return kind == MS_FIELD_SKIP;
    memcpy(padded, f.text, f.length);
    return read_field(p->layout, &p->words, kind, (field){padded, f.length}, row);
}

static int read_fields(parser *p, field line, field *contig, table_row *row) {
    const ms_table_layout *layout = p->layout;
    for (int column = 0; column < layout->columns; column++) {
        p->done.column = column;
        if (!line.text) return column < layout->required ? MS_TABLE_FEW_COLUMNS : MS_OK;
        field f = take_field(&line, layout->separator);
        uint8_t kind = layout->fields[column];
        if (kind == MS_FIELD_CONTIG ? !is_name(*contig = f) : !read_copied_field(p, kind, f, row))
            return MS_TABLE_BAD_FIELD;
    }
    return holds_no_field(line, layout->separator) ? MS_OK : MS_TABLE_MANY_COLUMNS;
}

/* A table of bins has a row with no strand for each class of context, all at the bin's first base. */
static bool is_next_in_bin(const parser *p, const table_row *row) {
    int64_t last = p->done.rows - 1;
    return gives(row, MS_FIELD_STRAND) && !gives(row, MS_FIELD_END) && row->strand == MS_NO_STRAND &&
           (int64_t)row->position == p->sites.position[last] &&
           ms_context_class(row->context) > ms_context_class(p->sites.context[last]);
}

/* The other strand, or the same reads under another motif. Anything else would be a second sample. */
static bool is_repeat(const parser *p, const table_row *row) {
    int64_t last = p->done.rows - 1;
    if (!p->layout->repeats_sites || (int64_t)row->position != p->sites.position[last]) return false;
    return row->strand != p->sites.strand[last] ||
           (row->methylated == p->sites.methylated[last] && row->total == p->sites.total[last]);
}

static int add_row(parser *p, field contig, const table_row *row) {
    if (p->done.rows == p->sites.count) return MS_BUFFER_FULL;
    if (!same_text(contig, p->contig)) {
        int64_t start = contig.text - p->text;
        p->runs[p->done.runs++] = (ms_table_run){p->done.rows, p->done.lines, start, start + (int64_t)contig.length};
        p->contig = contig;
    } else if ((int64_t)row->position <= p->sites.position[p->done.rows - 1] && !is_next_in_bin(p, row) &&
               !is_repeat(p, row)) {
        p->done.position = (int64_t)row->position;
        return MS_TABLE_UNSORTED;
    }
    p->done.unknown += ms_context_class(row->context) == MS_NO_CLASS;
    store_multireads(&p->sites, p->done.rows, row);
    store_row(&p->sites, p->done.rows++, row);
    return MS_OK;
}

static int read_any_line(parser *p, field line) {
    if (line.length > MS_TABLE_MAX_LINE) return MS_TABLE_LONG_LINE;
    /* Files joined with cat bring their byte order marks and headers along. */
    if (line.length >= 3 && !memcmp(line.text, "\xEF\xBB\xBF", 3)) line = (field){line.text + 3, line.length - 3};
    field content = trimmed(line.text, line.text + line.length), contig = {line.text, 0};
    if (!content.length || *content.text == '#' || same_text(content, p->header)) return MS_OK;
    if (holds_no_field(line, p->layout->separator)) return MS_OK;
    if (p->layout->separator == ' ') line = content;
    table_row row = blank_row(p->layout);
    int status = read_fields(p, line, &contig, &row);
    if (status) return status;
    p->done.ignored += row.ignored;
    if (row.ignored) return MS_OK;
    status = contig.length ? resolve_row(p->layout, &row) : MS_BAD_ARGUMENT;
    return status ? status : add_row(p, contig, &row);
}

static bool is_valid_layout(const ms_table_layout *layout) {
    if (!layout->columns || layout->columns > MS_TABLE_MAX_COLUMNS || layout->separator == '\n') return false;
    for (int column = 0; column < layout->columns; column++)
        if (layout->fields[column] > MS_FIELD_LEVEL) return false;
    return layout->strand <= MS_NO_STRAND && layout->context < MS_CONTEXT_CODES;
}

static int64_t count_lines(const uint8_t *text, int64_t size) {
    int64_t lines = 0, i = 0;
    for (; i + 224 <= size; i += 224) {
        uint8_t some = 0; /* a narrow sum keeps every vector lane busy */
        for (int j = 0; j < 224; j++) some += text[i + j] == '\n';
        lines += some;
    }
    for (; i < size; i++) lines += text[i] == '\n';
    return lines;
}

MS_DISPATCHED(int64_t, ms_table_count_lines, count_lines, (const uint8_t *text, int64_t size), (text, size))

int ms_table_parse(const ms_table_layout *layout, const uint8_t *text, int64_t size, const uint8_t *header,
                   int64_t header_size, ms_sites *sites, ms_table_run *runs, ms_table_progress *progress) {
    if (size < 0 || header_size < 0 || sites->count < 0) return MS_BAD_ARGUMENT;
    if (!is_valid_layout(layout) || (size && text[size - 1] != '\n')) return MS_BAD_ARGUMENT;
    parser p = {.layout = layout, .text = text, .at = text, .end = text + size, .header = {header, (size_t)header_size},
                .contig = {text, 0}, .sites = *sites, .runs = runs};
    fill_code_tables(&p.words);
    int status = MS_OK;
    while (p.at < p.end) {
        const uint8_t *line_end = memchr(p.at, '\n', (size_t)(p.end - p.at));
        if ((status = read_any_line(&p, (field){p.at, (size_t)(line_end - p.at)}))) break;
        p.at = line_end + 1;
        p.done.lines++;
        if (p.contig.length) ms_table_read_clean_lines(&p);
    }
    p.done.line_start = p.at - text;
    *progress = p.done;
    return status;
}
