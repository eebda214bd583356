#include "arithmetic.c"
#include "schedule.c"

/* Trailing windows. Each channel keeps rings with the sums of its latest steps. A step's sums are
 * taken about its first reading, which keeps a small spread exact beside a large level.
 */

enum {
{% for name in statistics %}
    OF_{{ name | upper }},
{% endfor %}
};

/* One with three different columns is the size of that vector. One whose column has `states` is 1
 * at its `level`.
 */
struct channel {
    int64_t patience;
    reading rest;
    int sensor, x, y, z, states, level, is_state, is_event;
    const float *filters; /* bands x 3, or none */
};

struct windows {
    struct schedule schedule;
    float seconds, oldest;
    const int16_t *widths;
    const struct channel *channels;
    const int64_t *stillness; /* sensors x 2 */
    const int16_t *features; /* features x (channel, window, statistic) */
    const uint8_t *urgent;
};

/* Bounded, so that its cube stays finite. */
static float difference(reading a, reading b)
{
    return clip((float)(a - b), -1e11f, 1e11f);
}

static int is_infinite(reading x)
{
    return x == x && x - x != 0;
}

/* A state that reports only its changes is taken to be at rest until it does. */
static void begin(const struct windows *m, {{ p }}_state *state)
{
    {{ p }}_clock clock = state->clock;
    memset(state, 0, sizeof *state);
    state->clock = clock;
    state->open = clock.decided;
    for (int s = 0; s < SENSORS; s++) state->changed[s] = clock.latest;
    for (int c = 0; c < CHANNELS; c++) {
        const struct channel *own = m->channels + c;
        state->channels[c].last = own->is_state && own->patience == -NEVER ? own->rest : (reading)NAN;
        state->channels[c].heard = clock.latest;
        state->channels[c].changed = NEVER;
    }
}

/* Move on to the latest step. One without a reading gets the last, for as long as that stands. */
static void open_step(const struct windows *m, {{ p }}_state *state)
{
    if (state->clock.decided - state->open > LEVELS) state->open = state->clock.decided - LEVELS;
    for (; state->open < state->clock.decided; state->open++) {
        int level = state->level, shape = state->shape;
        state->level = (level + 1) % LEVELS;
        state->shape = (shape + 1) % SHAPES;
        for (int c = 0; c < CHANNELS; c++) {
            {{ p }}_channel *own = state->channels + c;
            int stands = state->open * m->schedule.step - own->heard <= m->channels[c].patience;
            if (own->levels[level].count == 0 && stands && own->last == own->last) {
                own->levels[level].count = 1;
                own->levels[level].base = own->last;
                own->shapes[shape].low = own->shapes[shape].high = own->last;
            }
            memset(own->levels + state->level, 0, sizeof *own->levels);
            memset(own->shapes + state->shape, 0, sizeof *own->shapes);
        }
    }
}

static reading channel_value(const struct channel *m, const reading *readings)
{
    reading x = readings[m->x], y = readings[m->y], z = readings[m->z];
    if (m->x != m->y) {
        reading size = {{ "sqrt" if program.precise else "sqrtf" }}(x * x + y * y + z * z);
        int withdrawn = is_infinite(x) || is_infinite(y) || is_infinite(z);
        return is_infinite(size) && !withdrawn ? (reading)1e19f : size;
    }
    if (!m->states || x != x) return x;
    int known = x >= 0 && x < (reading)m->states && x == (reading)(int)x;
    return known ? (reading)((int)x == m->level) : (reading)INFINITY;
}

static void add_value(const struct channel *m, {{ p }}_state *state, int c, reading x)
{
    {{ p }}_channel *own = state->channels + c;
    {{ p }}_level *level = own->levels + state->level;
    {{ p }}_shape *shape = own->shapes + state->shape;
    int64_t now = state->clock.latest, gap = now - own->heard;
    reading last = own->last;
    own->heard = now;
    if (is_infinite(x)) {
        own->last = NAN;
        own->changed = now;
        return;
    }
    if (last != last || gap > m->patience) {
        last = own->before = x;
        state->changed[m->sensor] = now;
        memset(own->filtered, 0, sizeof own->filtered);
    }
    if (level->count == 0) level->base = shape->low = shape->high = x;
    float offset = difference(x, level->base), drive = difference(x, own->before);
    level->count += 1;
    level->first += offset;
    level->second += offset * offset;
    shape->third += offset * offset * offset;
    shape->moved += fabsf(difference(x, last));
    if (x < shape->low) shape->low = x;
    if (x > shape->high) shape->high = x;
    if (x != last || m->is_event) {
        level->changes += 1;
        own->changed = state->changed[m->sensor] = now;
    }
    for (int b = 0; m->filters && b < BANDS; b++) {
        const float *filter = m->filters + 3 * b;
        float *past = own->filtered[b];
        float y = filter[0] * drive + filter[1] * past[0] + filter[2] * past[1];
        past[1] = past[0];
        past[0] = fabsf(y) > 1e-15f ? y : 0;
        shape->energy[b] += past[0] * past[0];
    }
    own->before = last;
    own->last = x;
}

/* Take in a sample, and return whether it calls for a decision. */
static int add_sample(const struct windows *m, {{ p }}_state *state, int64_t time, const reading *x)
{
    int first = begins(&m->schedule, &state->clock, time);
    int due = opens(&m->schedule, &state->clock, time);
    if (first) begin(m, state);
    open_step(m, state);
    for (int c = 0; c < CHANNELS; c++) {
        reading value = channel_value(m->channels + c, x);
        if (value == value) add_value(m->channels + c, state, c, value);
    }
    for (int j = 0; j < {{ P }}_COLUMNS; j++) due |= m->urgent[j] && x[j] == x[j];
    return due;
}

/* Whether a sensor is silent in every channel, or frozen; and if so, since when. */
static int watch(const struct windows *m, const {{ p }}_state *state, int sensor, int64_t *since)
{
    int alive = 0, awaited = 0, resting = 1;
    *since = NEVER;
    for (int c = 0; c < CHANNELS; c++) {
        const struct channel *usual = m->channels + c;
        const {{ p }}_channel *own = state->channels + c;
        if (usual->sensor != sensor) continue;
        int fresh = state->clock.latest - own->heard <= usual->patience;
        float rounding = usual->x == usual->y ? 1e-9f : 4e-7f;
        if (own->heard > *since) *since = own->heard;
        alive |= fresh && own->last == own->last;
        awaited |= fresh && own->changed == NEVER;
        resting &= !(fabsf(difference(own->last, usual->rest)) > rounding * fabsf((float)own->last));
    }
    if (!alive) return awaited ? {{ P }}_OK : {{ P }}_SILENT;
    if (*since - state->changed[sensor] <= m->stillness[2 * sensor + resting]) return {{ P }}_OK;
    *since = state->changed[sensor];
    return {{ P }}_FROZEN;
}

/* Every statistic of one channel, over the step so far and `width` whole steps before it. */
static void summarise(const struct windows *m, const {{ p }}_state *state, int c, int width, reading *found)
{
    const {{ p }}_channel *own = state->channels + c;
    float energy[BANDS];
    float count = 0, first = 0, second = 0, third = 0, moved = 0, changes = 0;
    float when = 0, when2 = 0, trend = 0;
    reading last = own->last, low = last, high = last;
    fill(energy, BANDS, 0);
    for (int back = 0; back <= width; back++) {
        const {{ p }}_level *level = own->levels + (state->level + LEVELS - back) % LEVELS;
        float n = level->count, shift = difference(level->base, last), total = level->first + n * shift;
        if (n == 0) continue;
        count += n;
        first += total;
        second += level->second + shift * (level->first + total);
        changes += level->changes;
        when -= n * back;
        when2 += n * back * back;
        trend -= back * total;
        if (width >= SHAPES) continue;
        const {{ p }}_shape *shape = own->shapes + (state->shape + SHAPES - back) % SHAPES;
        third += shape->third + shift * (3 * level->second + shift * (2 * level->first + total));
        moved += shape->moved;
        if (shape->low < low) low = shape->low;
        if (shape->high > high) high = shape->high;
        for (int b = 0; b < BANDS; b++) energy[b] += shape->energy[b];
    }
    float each = 1 / greater(count, 1), mean = first * each, span = when2 - when * when * each;
    float variance = greater(second * each - mean * mean, 0), spread = sqrtf(variance);
    float skew = third * each - mean * (3 * variance + mean * mean);
    float age = (float)(state->clock.latest - own->changed) / (float)m->schedule.step;
    found[OF_LAST] = last;
    found[OF_MEAN] = last + (reading)mean;
    found[OF_SPREAD] = spread;
    found[OF_MIN] = low;
    found[OF_MAX] = high;
    found[OF_SKEW] = variance * spread > 0 ? skew / (variance * spread) : 0;
    found[OF_SLOPE] = span > 0.1f ? (trend - when * mean) / (span * m->seconds) : 0;
    found[OF_ROUGHNESS] = moved * each;
    found[OF_RISE] = -mean;
    found[OF_CHANGES] = changes;
    found[OF_AGE] = logf(1 + lesser(age, m->oldest));
    for (int b = 0; b < BANDS; b++)
        found[OF_BAND1 + b] = sqrtf(energy[b] / (sum(energy, BANDS) + 1e-30f));
}

/* The features, which are NAN for a channel that is silent or whose sensor has a fault. */
static void describe(const struct windows *m, const {{ p }}_state *state, const int *fault, reading *features)
{
    reading found[STATISTICS];
    for (int i = 0, c = -1, window = -1; i < FEATURES; i++) {
        const int16_t *feature = m->features + 3 * i;
        const {{ p }}_channel *own = state->channels + feature[0];
        const struct channel *usual = m->channels + feature[0];
        features[i] = NAN;
        if (own->last != own->last || fault[usual->sensor]) continue;
        if (state->clock.latest - own->heard > usual->patience) continue;
        if (c != feature[0] || window != feature[1])
            summarise(m, state, c = feature[0], m->widths[window = feature[1]], found);
        features[i] = found[feature[2]];
    }
}
