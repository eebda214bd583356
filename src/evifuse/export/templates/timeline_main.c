{% extends "main.c" %}
{% block print_row %}
typedef struct recording {
    struct recording *next;
    const char *name;
    {{ p }}_state state;
    {{ p }}_{{ result }} {{ result }};
} recording;

static recording *recording_named(const char *name)
{
    static recording *known;
    for (recording *own = known; own; own = own->next)
        if (!strcmp(own->name, name)) return own;
    recording *own = (recording *)memset(resized(NULL, sizeof *own), 0, sizeof *own);
    own->name = strcpy((char *)resized(NULL, strlen(name) + 1), name);
    own->next = known;
    return known = own;
}

{% if node %}
static void print_json(const recording *own)
{
    static uint32_t seq;
    size_t size = {{ P }}_MESSAGE_SIZE + 6 * strlen(own->name);
    char *text = (char *)resized(NULL, size);
    {{ p }}_message(text, size, &own->report, own->name, NULL, 1, seq++);
    puts(text);
    free(text);
}

{% endif %}
static void print_row(const {{ p }}_reading *readings, int entity_at, int time_at)
{
    recording *own = recording_named(entity_at < 0 ? "1" : cell(entity_at));
    if (!*own->name) fail("a cell is empty", "it should name the entity or recording");
    double seconds = seconds_in(cell(time_at));
    if (fabs(seconds) > 1e12) fail("this is no time", cell(time_at));
    int64_t now = llrint(1e6 * seconds);
{% if node %}
    while ({{ p }}_wait(&own->state, now, &own->report)) print_json(own);
    if ({{ p }}_feed(&own->state, now, readings, &own->report)) print_json(own);
{% else %}
    while ({{ p }}_wait(&own->state, now, &own->decision)) continue;
    {{ p }}_feed(&own->state, now, readings, &own->decision);
    print_answer(&own->decision);
{% endif %}
}
{% endblock %}
{% block keys %}
{% if node %}
    int entity_at = position(position("entity") < 0 ? "recording" : "entity");
{% else %}
    int entity_at = position({{ recording | string }});
    if (entity_at < 0) entity_at = position("recording");
{% endif %}
    int time_at = position({{ clock | string }});
    if (time_at < 0) time_at = position("time");
    if (time_at < 0) fail("the header lacks a column", "time");
{% endblock %}
