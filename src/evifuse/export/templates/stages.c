#include "observe.c"

{% if node %}
void {{ p }}_sense(const {{ p }}_reading *readings, {{ p }}_report *report)
{
    report->health = observe(0, readings, report->masses);
}
{% else %}
void {{ p }}_decide(const {{ p }}_reading *readings, {{ p }}_decision *decision)
{
    float masses[SENSORS][MASSES];
    float *health = decision->health, *proba = decision->proba;
    for (int s = 0; s < SENSORS; s++) health[s] = observe(s, readings, masses[s]);
    int unlike = {{ fuse }};
    int decided = !unlike && largest(health, SENSORS) > 0;
    decision->label = decided ? argmax(proba, CLASSES) : -1;
    decision->confidence = decided ? proba[decision->label] : NAN;
}
{% endif %}
