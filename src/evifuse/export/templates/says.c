#include "json.c"

/* A message but for its closing brace. Its `time` is in seconds with so many `decimals`. */
static void put_says(writer *out, const {{ p }}_report *report, const char *entity,
    const char *node, int64_t time, int decimals, uint32_t seq)
{
    put(out, "{");
    if (entity) {
        put(out, "\"entity\":");
        put_string(out, entity);
        put(out, {{ (',"sensor":' ~ json(parts[0].sensor) ~ ",") | string }});
    }
    if (node) {
        put(out, "\"node\":");
        put_string(out, node);
        put(out, ",");
    }
    if (time != {{ P }}_NO_TIME) {
        put(out, "\"time\":");
        put_decimal(out, time, decimals);
        put(out, ",");
    }
    put(out, "\"seq\":");
    put_decimal(out, seq, 0);
    put(out, ",\"says\":[\"" {{ P }}_FINGERPRINT "\",");
    put_share(out, report->health, 3);
    for (int i = 0; i < MASSES; i++) {
        put(out, i ? "," : ",[");
        put_share(out, report->masses[i], 4);
    }
    put(out, "]]");
}
