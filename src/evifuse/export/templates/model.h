#ifndef {{ P }}_MODEL_H
#define {{ P }}_MODEL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define {{ P }}_FINGERPRINT {{ parts[0].model | string }}

{% if program.precise %}
/* NAN is no reading. Some column varies too little beside its offset for a float to hold it. */
typedef double {{ p }}_reading;
{% else %}
/* NAN is no reading. */
typedef float {{ p }}_reading;
{% endif %}

{% for one, all, names in [
    ("COLUMN", "columns", columns),
    ("CLASS", "classes", classes),
    ("SENSOR", "sensors", parts | map(attribute="sensor") | list),
] %}
enum {
{% for name in names | constants %}
    {{ P }}_{{ one }}_{{ name }},
{% endfor %}
    {{ P }}_{{ all | upper }}
};
extern const char *const {{ p }}_{{ all }}[{{ P }}_{{ all | upper }}];

{% endfor %}
{% if states %}
/* The readings of the columns that hold states. Any other number is a state that was never seen. */
enum {
{% for name in states | map("first") | constants %}
    {{ P }}_STATE_{{ name }} = {{ states[loop.index0][1] }}{{ "" if loop.last else "," }}
{% endfor %}
};

{% endif %}
{% if node %}
#define {{ P }}_MASSES {{ program.sizes.MASSES }}
#define {{ P }}_NO_TIME (-0x7fffffffffffffffLL)
/* Enough for any message, but for its entity and node, which take their lengths as JSON. */
#define {{ P }}_MESSAGE_SIZE {{ 208 + 11 * program.sizes.MASSES + json(parts[0].sensor).encode() | length }}

{% endif %}
{% block api %}
{% if node %}
typedef struct {
    float health; /* From 0, which is absent, to 1. */
    float masses[{{ P }}_MASSES];
} {{ p }}_report;

/* What the sensor makes of a reading of each of its columns. */
void {{ p }}_sense(const {{ p }}_reading *readings, {{ p }}_report *report);

/* Write the JSON for the fusion centre, and return its length, or 0 if `size` is too small.
 *
 * `entity` may be NULL where the MQTT topic names it, and `node` unless the sensor has several.
 * With {{ P }}_NO_TIME for the epoch time, the centre dates the message when it arrives.
 * `seq` should rise by one with each message.
 */
size_t {{ p }}_message(char *text, size_t size, const {{ p }}_report *report,
    const char *entity, const char *node, int64_t milliseconds, uint32_t seq);
{% else %}
typedef struct {
    int label; /* A class, or -1 if no sensor is usable or the readings are unlike every class. */
    float confidence; /* The probability of that class, or NAN. */
    float proba[{{ P }}_CLASSES];
    float health[{{ P }}_SENSORS]; /* From 0, which is absent, to 1. */
} {{ p }}_decision;

/* What the model makes of a reading of each column. */
void {{ p }}_decide(const {{ p }}_reading *readings, {{ p }}_decision *decision);
{% endif %}
{% endblock %}

#ifdef __cplusplus
}
#endif

#endif
