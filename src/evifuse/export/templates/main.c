/* Runs the model on a computer. It reads a CSV with a header on standard input. */

#include "{{ p }}_model.h"

#include "csv.c"

/* Each column's names in a header, its unit, and whether it holds states. */
static const struct {
    const char *name, *alias, *unit;
    int states;
} cells[] = {
{% for name, alias, unit, states in cells %}
    { {{- name | string }}, {{ alias | string }}, {{ unit | string }}, {{ states | int -}} },
{% endfor %}
};

/* The words that stand for a state, or for no reading. */
static const struct {
    int column;
    const char *word;
    double value;
} words[] = {
{% for column, word, value in words %}
    { {{- column }}, {{ word | string }}, {{ value | double -}} },
{% endfor %}
    {-1, "", 0},
};

static double reading_in(const char *text, int j)
{
    for (int exact = 1; exact >= 0; exact--)
        for (int i = 0; words[i].column >= 0; i++)
            if (words[i].column == j &&
                (exact ? !strcmp(text, words[i].word) : same_folded(text, words[i].word)))
                return words[i].value;
    if (cells[j].states) return is_mark(text, 0) ? (double)NAN : -1.0;
    return number_in(text, cells[j].unit, {{ p }}_columns[j]);
}

{% if not node %}
static void print_answer(const {{ p }}_decision *decision)
{
    if (decision->label < 0) putchar(',');
    else {
        print_cell({{ p }}_classes[decision->label]);
        printf(",%.6g", (double)decision->confidence);
    }
    for (int s = 0; s < {{ P }}_SENSORS; s++) printf(",%.6g", (double)decision->health[s]);
    putchar('\n');
}

{% endif %}
{% block print_row %}
{% if node %}
static void print_row(const {{ p }}_reading *readings, int entity_at, int time_at)
{
    static uint32_t seq;
    char number[16];
    {{ p }}_report report;
    snprintf(number, sizeof number, "%lu", (unsigned long)seq + 1);
    const char *entity = entity_at < 0 ? number : cell(entity_at);
    if (!*entity) fail("a cell is empty", "entity");
    double seconds = time_at < 0 ? (double)time(NULL) : seconds_in(cell(time_at));
    size_t size = {{ P }}_MESSAGE_SIZE + 6 * strlen(entity);
    char *text = (char *)resized(NULL, size);
    {{ p }}_sense(readings, &report);
    {{ p }}_message(text, size, &report, entity, NULL, llrint(1000 * seconds), seq++);
    puts(text);
    free(text);
}
{% else %}
static void print_row(const {{ p }}_reading *readings)
{
    {{ p }}_decision decision;
    {{ p }}_decide(readings, &decision);
    print_answer(&decision);
}
{% endif %}
{% endblock %}

int main(void)
{
    int at[{{ P }}_COLUMNS];
    {{ p }}_reading readings[{{ P }}_COLUMNS];
    if (!next_row(0)) fail("there is no header", "the input is empty");
    for (int j = 0; j < {{ P }}_COLUMNS; j++) {
        if ((at[j] = position(cells[j].name)) < 0) at[j] = position(cells[j].alias);
        if (at[j] < 0 && cell_count == 1 && strpbrk(cell(0), ";\t|"))
            fail("the header is not separated by commas", cell(0));
        if (at[j] < 0) fail("the header lacks a column", {{ p }}_columns[j]);
        for (int i = 0; i < j; i++)
            if (at[i] == at[j]) fail("this could be either of two columns", cell(at[j]));
    }
    int width = cell_count;
{% block keys %}
{% if node %}
    int entity_at = position("entity"), time_at = position("time");
{% endif %}
{% endblock %}
{% if not node %}
    printf("label,confidence");
{% for part in parts %}
    putchar(','), print_cell({{ (part.sensor ~ ".health") | string }});
{% endfor %}
    putchar('\n');
{% endif %}
    while (next_row(width)) {
        for (int j = 0; j < {{ P }}_COLUMNS; j++)
            readings[j] = ({{ p }}_reading)reading_in(cell(at[j]), j);
        print_row(readings{{ ", entity_at, time_at" if node or windows is defined else "" }});
    }
    return fflush(stdout) != 0;
}
