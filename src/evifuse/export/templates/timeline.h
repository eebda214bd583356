{% extends "model.h" %}
{% block api %}
/* What may be wrong with a sensor. To be turned is no fault: its pose is only new to the model. */
enum {
{% for name in symptoms | constants %}
    {{ P }}_{{ name }},
{% endfor %}
    {{ P }}_STATUSES
};
extern const char *const {{ p }}_statuses[{{ P }}_STATUSES];

{% if node %}
typedef struct {
    int64_t time, step;
    int64_t since; /* When a silent sensor was last heard, or a frozen one last changed. */
    int symptom;
    float health; /* From 0, which is absent, to 1. */
    float masses[{{ P }}_MASSES];
} {{ p }}_report;
{% else %}
typedef struct {
    int64_t time;
    int label; /* A class, or -1 if no sensor is usable or the readings are unlike every class. */
    float confidence; /* The probability of that class, or NAN. */
    float proba[{{ P }}_CLASSES];
    float health[{{ P }}_SENSORS]; /* From 0, which is absent, to 1. */
    int status[{{ P }}_SENSORS];
} {{ p }}_decision;
{% endif %}

/* The parts of a state. They are here only so that its size is known. */
typedef struct {
    int64_t latest, heard, decided; /* A time, the step of the latest sample, and that decided. */
    int begun;
} {{ p }}_clock;

typedef struct {
    {{ p }}_reading base;
    float count, first, second, changes;
} {{ p }}_level;

typedef struct {
    {{ p }}_reading low, high;
    float third, moved, energy[{{ program.sizes.BANDS }}];
} {{ p }}_shape;

typedef struct {
    int64_t heard, changed;
    {{ p }}_reading last, before;
    float filtered[{{ program.sizes.BANDS }}][2];
    {{ p }}_level levels[{{ program.sizes.LEVELS }}];
    {{ p }}_shape shapes[{{ program.sizes.SHAPES }}]; /* The long window has no use for these. */
} {{ p }}_channel;

{% if not node %}
typedef struct {
    float doubt, alarm;
    int status;
} {{ p }}_trust;

typedef struct {
    int64_t step;
    int stands, label;
    float lead[{{ P }}_CLASSES];
} {{ p }}_belief;

{% endif %}
/* All that is kept of the past. Start it as zeros, as a static variable is. */
typedef struct {
    {{ p }}_clock clock;
    int64_t open, changed[{{ P }}_SENSORS];
    int level, shape;
    {{ p }}_channel channels[{{ program.sizes.CHANNELS }}];
{% if not node %}
    int64_t time;
    int followed;
    {{ p }}_trust trust[{{ P }}_SENSORS];
    {{ p }}_belief belief;
{% endif %}
} {{ p }}_state;

/* Let the time pass. It returns 1, and fills in the {{ result }}, for a step that has ended with no
 * sample. Call it until it returns 0, before each sample and whenever none comes.
 */
int {{ p }}_wait({{ p }}_state *state, int64_t microseconds, {{ p }}_{{ result }} *{{ result }});

/* Take in one sample. It returns 1, and fills in the {{ result }}, at the first sample of each step
 * and at each reading of a slow sensor. INFINITY withdraws a column's last reading.
 */
int {{ p }}_feed({{ p }}_state *state, int64_t microseconds, const {{ p }}_reading *readings,
    {{ p }}_{{ result }} *{{ result }});
{% if node %}

/* Write the JSON for the fusion centre, and return its length, or 0 if `size` is too small.
 *
 * `entity` may be NULL where the MQTT topic names it, and `node` unless the sensor has several.
 * Set `dated` if the samples' times count from the epoch. If not, the centre dates the message.
 * `seq` should rise by one with each message.
 */
size_t {{ p }}_message(char *text, size_t size, const {{ p }}_report *report,
    const char *entity, const char *node, int dated, uint32_t seq);
{% endif %}
{% endblock %}
