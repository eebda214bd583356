#include "arithmetic.c"

/* Trust with memory. A sensor's doubt is how far the classifier has lately distrusted it, and its
 * alarm also counts every symptom. During an incident, a sensor that is in doubt is left out.
 */
struct trust {
    float rise, fall, raised, cleared, sound, haste, recovery;
};

/* Follow each sensor over `seconds`, mark those to leave out, and return whether there are any. */
static int follow(const struct trust *m, {{ p }}_trust *sensors, float seconds, const float *health,
    const int *symptom, int *distrusted)
{
    /* One sample after a long gap is still only one sample. */
    float passed = lesser(seconds, m->rise / 4), up = passed / m->rise, down = passed / m->fall;
    int present = 0, left_out = 0;
    for (int s = 0; s < SENSORS; s++) present += health[s] > 0;
    for (int s = 0; s < SENSORS; s++) {
        {{ p }}_trust *own = sensors + s;
        /* Where all sensors look odd at once, it is the scene that is new. */
        float others = present > 1 ? (sum(health, SENSORS) - health[s]) / (present - 1) : 1;
        float suspicion = health[s] > 0 ? (1 - health[s]) * lesser(others / m->sound, 1) : 0;
        int kind = symptom[s];
        if (kind == {{ P }}_TURNED) kind = {{ P }}_OK, suspicion = 0;
        own->doubt += (suspicion - own->doubt) * (suspicion > own->doubt ? up : down);
        float change = (kind ? 1 : suspicion) - own->alarm;
        float rate = change > 0 || !own->status ? up : down;
        if (change < 0 && (own->status == {{ P }}_SILENT || own->status == {{ P }}_FROZEN))
            rate = greater(rate, passed / m->recovery);
        own->alarm += change * lesser(rate * (kind ? m->haste : 1), 1);
        if (kind == {{ P }}_SILENT || kind == {{ P }}_FROZEN) {
            own->status = kind;
            own->alarm = greater(own->alarm, 1.5f * m->cleared);
        } else if (!own->status && own->alarm > m->raised) {
            own->status = kind ? kind : (int){{ P }}_DRIFTING;
        } else if (own->alarm < m->cleared) {
            own->status = {{ P }}_OK;
        }
        left_out += distrusted[s] = own->status && own->doubt > m->cleared && health[s] > 0;
    }
    /* Most sensors are seldom faulty together. */
    if (2 * left_out > present) memset(distrusted, left_out = 0, SENSORS * sizeof *distrusted);
    return left_out;
}
