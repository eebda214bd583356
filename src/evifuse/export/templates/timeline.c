{% extends "model.c" %}
{% block api %}
#include "observe.c"

const char *const {{ p }}_statuses[{{ P }}_STATUSES] = {
    {{ symptoms | map("string") | join(", ") }}
};

{% if node %}
static void conclude({{ p }}_state *state, {{ p }}_report *report)
{
    reading features[FEATURES];
    int fault = watch({{ windows }}, state, 0, &report->since);
    describe({{ windows }}, state, &fault, features);
    report->health = observe(0, features, report->masses);
    report->symptom = fault ? fault : symptom_of({{ limits }}, features, 0);
    report->time = state->clock.latest;
    report->step = state->clock.decided;
}
{% else %}
/* Fill in the probabilities and health, and return whether the features are unlike every class. */
static int classify(const reading *features, float *health, float *proba)
{
    float masses[SENSORS][MASSES];
    for (int s = 0; s < SENSORS; s++) health[s] = observe(s, features, masses[s]);
    return {{ fuse }};
}

/* Classify, and again without the sensors that have been wrong for long; then filter. */
static void conclude({{ p }}_state *state, {{ p }}_decision *decision)
{
    const struct windows *windows = {{ windows }};
    reading features[FEATURES];
    int symptom[SENSORS], distrusted[SENSORS];
    float *health = decision->health, *proba = decision->proba;
    int64_t since, now = state->clock.latest;
    for (int s = 0; s < SENSORS; s++) symptom[s] = watch(windows, state, s, &since);
    describe(windows, state, symptom, features);
    int unlike = classify(features, health, proba);
    for (int s = 0; s < SENSORS; s++)
        if (!symptom[s]) symptom[s] = symptom_of({{ limits }}, features, s);
{% if not judges_events %}
    int majority = 0;
    for (int s = 0; s < SENSORS; s++)
        majority += 2 * (symptom[s] == {{ P }}_NOISY || symptom[s] == {{ P }}_OFF_SCALE) - (health[s] > 0);
    unlike |= majority > 0;
{% endif %}
    float seconds = state->followed ? (float)(now - state->time) * 1e-6f : 0;
    state->followed = 1;
    decision->time = state->time = now;
    if (follow({{ trust }}, state->trust, seconds, health, symptom, distrusted)) {
        for (int i = 0; i < FEATURES; i++)
            if (distrusted[windows->channels[windows->features[3 * i]].sensor]) features[i] = NAN;
        /* A sensor that is left out might be the lone witness of an event. */
        unlike |= classify(features, health, proba);
    }
    float best = largest(health, SENSORS);
    int label = smooth({{ filter }}, &state->belief, state->clock.decided, best > {{ usable | single }}, proba);
    for (int s = 0; s < SENSORS; s++) {
        if (best > 0 && (distrusted[s] || symptom[s] == {{ P }}_FROZEN)) health[s] = {{ broken | single }};
        decision->status[s] = state->trust[s].status;
    }
    decision->label = best > 0 && !unlike ? label : -1;
    decision->confidence = decision->label < 0 ? NAN : proba[label];
}
{% endif %}

int {{ p }}_wait({{ p }}_state *state, int64_t microseconds, {{ p }}_{{ result }} *{{ result }})
{
    if (!idles(&{{ windows }}->schedule, &state->clock, microseconds)) return 0;
    open_step({{ windows }}, state);
    conclude(state, {{ result }});
    return 1;
}

int {{ p }}_feed({{ p }}_state *state, int64_t microseconds, const {{ p }}_reading *readings,
    {{ p }}_{{ result }} *{{ result }})
{
    reading x[{{ columns | length }}];
    gather({{ raw }}, readings, x);
    if (!add_sample({{ windows }}, state, microseconds, x)) return 0;
    conclude(state, {{ result }});
    return 1;
}
{% if node %}

#include "says.c"

size_t {{ p }}_message(char *text, size_t size, const {{ p }}_report *report,
    const char *entity, const char *node, int dated, uint32_t seq)
{
    writer out = {text, size, 0};
    put_says(&out, report, entity, node, dated ? report->time : {{ P }}_NO_TIME, 6, seq);
    put(&out, ",\"step\":");
    put_decimal(&out, report->step, 0);
    if (report->symptom) {
        put(&out, ",\"symptom\":");
        put_string(&out, {{ p }}_statuses[report->symptom]);
    }
    if (dated && (report->symptom == {{ P }}_SILENT || report->symptom == {{ P }}_FROZEN)) {
        put(&out, ",\"since\":");
        put_decimal(&out, report->since, 6);
    }
    put(&out, "}");
    return finish(&out);
}
{% endif %}
{% endblock %}
