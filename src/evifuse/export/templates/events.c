#include "calibration.c"

/* Tells an event from a fault, where broken sensors are off scale the way a class lies. */
struct events {
    const uint8_t *possible;
    const float *weights;
    float witness_odds, event_odds, doubt_odds, most_trust, least_ratio, full_ratio;
};

/* How clearly a sensor's plausibilities name class k, from 0 to 1. */
static float names_class(const struct events *m, const float *contour, int k)
{
    float others = (sum(contour, CLASSES) - contour[k]) / (CLASSES - 1);
    float least = 1 / m->least_ratio, full = 1 / m->full_ratio;
    if (2 * contour[k] <= largest(contour, CLASSES)) return 0;
    return clip((least - others / contour[k]) / (least - full), 0, 1);
}

/* Restore the health of an event's witnesses, and mark the classes that are feared. */
static void find_events(const struct events *m, float contour[][CLASSES], float *health,
    int *feared)
{
    float logs[CLASSES], odds[CLASSES];
    int stronger[CLASSES];
    fill(logs, CLASSES, 0);
    for (int s = 0; s < SENSORS; s++) {
        float top = largest(contour[s], CLASSES);
        for (int k = 0; k < CLASSES; k++)
            logs[k] += logf(1 - m->most_trust * health[s] * (1 - contour[s][k] / top));
    }
    for (int k = 0; k < CLASSES; k++) {
        float witnesses = 0, against = 0, on_scale = 0;
        for (int s = 0; s < SENSORS && m->possible[k]; s++) {
            float names = names_class(m, contour[s], k);
            on_scale += names * m->most_trust * health[s];
            if (health[s] == 0 || health[s] > BROKEN) continue;
            witnesses += names;
            if (names == 0) against += m->weights[s];
        }
        float log_odds = (witnesses - against - 1) * logf(m->witness_odds);
        log_odds += logs[k] - largest(logs, CLASSES);
        odds[k] = witnesses > 0 ? expf(lesser(log_odds, 50)) : 0;
        feared[k] = odds[k] > m->doubt_odds;
        stronger[k] = witnesses >= on_scale;
    }
    for (int k = 0; k < CLASSES; k++) {
        if (odds[k] <= m->event_odds || odds[k] < largest(odds, CLASSES) || !stronger[k]) continue;
        for (int s = 0; s < SENSORS; s++)
            if (health[s] > 0 && health[s] <= BROKEN && names_class(m, contour[s], k) > 0)
                health[s] = 1;
    }
}
