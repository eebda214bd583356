/* One sensor's masses, and its own health. */
static float observe(int sensor, const reading *readings, float *masses)
{
    reading x[WIDEST];
    switch (sensor) {
{% for sensor in sensors %}
    {{ "default" if loop.last else "case %d" % loop.index0 }}:
        gather({{ sensor.source }}, readings, x);
{% if not program.gaps %}
        all_or_none({{ sensor.source }}, x);
{% endif %}
        return {{ sensor.call }};
{% endfor %}
    }
}
