#include "arithmetic.c"

/* Where a sensor's columns lie among the readings, and the values that stand for no reading. */
struct source {
    int count;
    const int16_t *positions;
    int sentinels;
    const int16_t *sentinel_at;
    const reading *sentinel;
};

static void gather(const struct source *m, const reading *readings, reading *x)
{
    for (int j = 0; j < m->count; j++) x[j] = readings[m->positions[j]];
    for (int i = 0; i < m->sentinels; i++) {
        reading *own = x + m->sentinel_at[i];
        if (*own == m->sentinel[i] || *own == (reading)(float)m->sentinel[i]) *own = NAN;
    }
}

{% if not program.gaps %}
/* A sensor that lacks some of its columns counts as absent. */
static void all_or_none(const struct source *m, reading *x)
{
    int whole = 1;
    for (int j = 0; j < m->count; j++) whole &= x[j] == x[j];
    for (int j = 0; j < m->count && !whole; j++) x[j] = NAN;
}
{% endif %}
