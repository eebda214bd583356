#include "arithmetic.c"

/* Like sensors check each other, and then count as one. */
struct duplicates {
    const int16_t *group;
    float disagreement, tied_trust;
};

/* By a sensor's lead in its group: the health that agrees with it, less that which does not. */
static float trust_in_group(const struct duplicates *m, float contour[][CLASSES],
    const float *health, int s)
{
    float lead = 0, best = 0, top = largest(contour[s], CLASSES);
    for (int t = 0; t < SENSORS; t++) {
        if (m->group[t] != m->group[s]) continue;
        float apart = 0, other_top = largest(contour[t], CLASSES);
        for (int k = 0; k < CLASSES; k++)
            apart = greater(apart, fabsf(contour[t][k] / other_top - contour[s][k] / top));
        lead += (2 * clip(2.5f - 2 * apart / m->disagreement, 0, 1) - 1) * health[t];
        best = greater(best, health[t]);
    }
    return clip(m->tied_trust + lead / (best + 1e-30f), 1e-3f, 1);
}

/* Check each sensor's health, and give each group's mean plausibilities and best health. */
static void merge(const struct duplicates *m, float contour[][CLASSES], float *health,
    float merged[][CLASSES], float *merged_health)
{
    float checked[SENSORS];
    for (int s = 0; s < SENSORS; s++)
        checked[s] = health[s] * trust_in_group(m, contour, health, s);
    memcpy(health, checked, sizeof checked);
    for (int g = 0; g < GROUPS; g++) {
        float total = 0;
        for (int s = 0; s < SENSORS; s++) total += m->group[s] == g ? health[s] + 1e-30f : 0;
        fill(merged[g], CLASSES, 0);
        merged_health[g] = 0;
        for (int s = 0; s < SENSORS; s++) {
            if (m->group[s] != g) continue;
            merged_health[g] = greater(merged_health[g], health[s]);
            for (int k = 0; k < CLASSES; k++)
                merged[g][k] += (health[s] + 1e-30f) / total * contour[s][k];
        }
    }
}
