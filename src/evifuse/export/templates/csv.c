/* Comma-separated rows from standard input. */

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static char *row_text; /* The cells of the current row, each ended by a zero. */
static size_t *cell_starts;
static int cell_count;
static long line_number;

static void fail(const char *what, const char *detail)
{
    fprintf(stderr, "Error: line %ld: %s: %s\n", line_number, what, detail);
    exit(1);
}

static void *resized(void *memory, size_t bytes)
{
    if (!(memory = realloc(memory, bytes))) fail("the row is too long", "out of memory");
    return memory;
}

/* Read the next row, and return 0 at the end of the input. */
static int read_row(void)
{
    static size_t room;
    size_t length = 0;
    int quoted = 0, c = getchar(), closed = 0;
    if (c == EOF) return 0;
    line_number++;
    for (cell_count = 0;; c = getchar()) {
        if (length + 2 > room) {
            room = 2 * room + 256;
            row_text = (char *)resized(row_text, room);
            cell_starts = (size_t *)resized(cell_starts, room * sizeof(size_t));
            cell_starts[0] = 0;
        }
        if (c == 0) fail("the text has a zero byte, as UTF-16 does", "save it as UTF-8");
        if (c == '\r' && !quoted) { /* It ends a line, with or without a line feed. */
            if ((c = getchar()) != '\n') ungetc(c, stdin);
            c = '\n';
        }
        if (c == EOF && quoted) fail("a quotation mark is not closed", "the input ends");
        if (c == '"' && (quoted || closed || length == cell_starts[cell_count])) {
            if (closed) row_text[length++] = '"';
            closed = quoted;
            quoted = !quoted;
        } else if (!quoted && (c == ',' || c == '\n' || c == EOF)) {
            row_text[length++] = 0;
            cell_starts[++cell_count] = length;
            if (c != ',') return 1;
            closed = 0;
        } else {
            if (closed && !quoted && !isspace(c))
                fail("text follows a closing quotation mark", "double any mark inside a cell");
            row_text[length++] = (char)c;
            line_number += c == '\n';
            if (line_number == 1 && length == 3 && !memcmp(row_text, "\357\273\277", 3)) length = 0;
        }
    }
}

/* A cell without the spaces around it. One that the row lacks is empty. */
static const char *cell(int at)
{
    if (at < 0 || at >= cell_count) return "";
    char *text = row_text + cell_starts[at], *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1])) *--end = 0;
    while (isspace((unsigned char)*text)) text++;
    return text;
}

/* Read the next row, past any blank ones. The header has `width` 0, and other rows the header's. */
static int next_row(int width)
{
    while (read_row()) {
        int blank = 1;
        for (int at = 0; at < cell_count; at++) blank &= !*cell(at);
{% if node %}
        if (blank) continue;
{% else %}
        if (blank && cell_count != width) continue; /* A row of empty cells has its answer too. */
{% endif %}
        if (width && cell_count != width)
            fail("the row is ragged", cell_count < width ? "too few cells" : "too many cells");
        return 1;
    }
    return 0;
}

static int same_folded(const char *a, const char *b)
{
    while (*a && tolower((unsigned char)*a) == tolower((unsigned char)*b)) a++, b++;
    return !*a && !*b;
}

/* The position of a name in the current row, in its own case if possible, or -1. */
static int position(const char *name)
{
    int found = -1;
    for (int exact = 1; exact >= 0 && found < 0; exact--)
        for (int at = 0; at < cell_count; at++)
            if (exact ? !strcmp(cell(at), name) : same_folded(cell(at), name)) {
                if (found >= 0) fail("more than one column has this name", name);
                found = at;
            }
    return found;
}

/* Whether a cell stands for no reading. The later marks could be states, so need `numeric`. */
static int is_mark(const char *text, int numeric)
{
    static const char *const marks[] = {
        {{ marks | map("string") | batch(6) | map("join", ", ") | join(",\n") | indent(8) }}
    };
    for (size_t i = 0; i < (numeric ? sizeof marks / sizeof *marks : {{ state_marks }}); i++)
        if (same_folded(text, marks[i])) return 1;
    return 0;
}

/* A number, which `unit` may follow, or NAN for a mark of no reading. */
static double number_in(const char *text, const char *unit, const char *column)
{
    char *end;
    if (is_mark(text, 1)) return NAN;
    if (same_folded(text, "true") || same_folded(text, "false")) return same_folded(text, "true");
    double number = strtod(text, &end);
    int hexadecimal = strcspn(text, "xX") < (size_t)(end - text);
    while (end != text && *end == ' ') end++;
    if (end == text || hexadecimal || (*end && strcmp(end, unit)) || !(number - number == 0))
        fail("a cell is not a finite number", column);
    return number;
}

/* Epoch seconds, from ISO 8601 or from epoch seconds, milli-, micro- or nanoseconds. */
static inline double seconds_in(const char *text)
{
    int year, month, day, hour = 0, minute = 0, used = 0, ahead = 0, minutes_ahead = 0;
    double second = 0;
    if (sscanf(text, "%4d-%2d-%2d%n", &year, &month, &day, &used) < 3) {
        double number = number_in(text, "", "time");
        for (int i = 0; i < 3 && fabs(number) >= 1e11; i++) number /= 1000;
        if (!(fabs(number) < 1e15)) fail("this is no time", text);
        return number;
    }
    const char *rest = text + used;
    if (sscanf(rest, "%*1[T ]%2d:%2d%n", &hour, &minute, &used) == 2) rest += used;
    if (sscanf(rest, ":%lf%n", &second, &used) == 1) rest += used;
    int sign = *rest == '-' ? -1 : 1;
    if (sscanf(rest, "%*1[+-]%2d%n", &ahead, &used) == 1) {
        rest += used + (rest[used] == ':');
        if (sscanf(rest, "%2d%n", &minutes_ahead, &used) == 1) rest += used;
    }
    if (rest[*rest == 'Z'] || month < 1 || month > 12 || day < 1 || day > 31 || hour > 24 ||
        minute > 59 || !(second >= 0 && second < 61))
        fail("this time is neither a number nor ISO 8601", text);
    year -= month < 3; /* Years that start in March end with their leap day. */
    long days = 365L * year + year / 4 - year / 100 + year / 400 +
        (153 * ((month + 9) % 12) + 2) / 5 + day - 719469;
    return 86400.0 * days + 3600.0 * (hour - sign * ahead) +
        60.0 * (minute - sign * minutes_ahead) + second;
}

/* An apostrophe goes before what a spreadsheet would run. A signed number needs none. */
static inline void print_cell(const char *text)
{
    char *end;
    int quoted = strpbrk(text, ",\"\r\n") != NULL, first = text[strspn(text, " \t\r\n")];
    if (quoted) putchar('"');
    (void)strtod(text, &end);
    if (first && strchr("=+-@", first) && *end && strcmp(text, "+") && strcmp(text, "-"))
        putchar('\'');
    for (; *text; putchar(*text++))
        if (*text == '"') putchar('"');
    if (quoted) putchar('"');
}
