#include "json.c"

size_t {{ p }}_message(char *text, size_t size, const {{ p }}_report *report,
    const char *entity, const char *node, int64_t milliseconds, uint32_t seq)
{
    writer out = {text, size, 0};
    put(&out, "{");
    if (entity) {
        put(&out, "\"entity\":");
        put_string(&out, entity);
        put(&out, {{ (',"sensor":' ~ json(parts[0].sensor) ~ ",") | string }});
    }
    if (node) {
        put(&out, "\"node\":");
        put_string(&out, node);
        put(&out, ",");
    }
    if (milliseconds != {{ P }}_NO_TIME) {
        put(&out, "\"time\":");
        put_decimal(&out, milliseconds, 3);
        put(&out, ",");
    }
    put(&out, "\"seq\":");
    put_decimal(&out, seq, 0);
    put(&out, ",\"says\":[\"" {{ P }}_FINGERPRINT "\",");
    put_share(&out, report->health, 3);
    for (int i = 0; i < MASSES; i++) {
        put(&out, i ? "," : ",[");
        put_share(&out, report->masses[i], 4);
    }
    put(&out, "]]}");
    return finish(&out);
}
