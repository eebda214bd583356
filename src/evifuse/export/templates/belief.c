#include "arithmetic.c"

/* Masses on each class and then the whole frame. */

static inline void vacuous(float *mass)
{
    fill(mass, CLASSES, 0);
    mass[CLASSES] = 1;
}

static inline int all_vacuous(float masses[][MASSES])
{
    for (int s = 0; s < SENSORS; s++)
        if (masses[s][CLASSES] != 1) return 0;
    return 1;
}

static inline void pignistic(const float *mass, float *proba)
{
    for (int k = 0; k < CLASSES; k++) proba[k] = mass[k] + mass[CLASSES] / CLASSES;
}

static inline float jousselme(const float *a, const float *b)
{
    float frame = a[CLASSES] - b[CLASSES], squared = frame * frame * (1 - 1.0f / CLASSES);
    for (int k = 0; k < CLASSES; k++) {
        float gap = a[k] - b[k] + frame / CLASSES;
        squared += gap * gap;
    }
    return sqrtf(squared / 2);
}

/* The weighted mean, which is vacuous if nothing has weight. */
static inline void average(float masses[][MASSES], const float *weights, int n, float *mean)
{
    float total = sum(weights, n);
    vacuous(mean);
    for (int k = 0; k <= CLASSES && total > 0; k++) {
        mean[k] = 0;
        for (int s = 0; s < n; s++) mean[k] += weights[s] * masses[s][k];
        mean[k] /= total;
    }
}

/* The mean of the masses kept, each weighed by 1 - its share of all their distances. */
static inline void credible_mean(float masses[][MASSES], float *kept, int n, float *mean)
{
    float distances[SOURCES];
    for (int s = 0; s < n; s++) {
        distances[s] = 0;
        for (int t = 0; t < n; t++)
            distances[s] += kept[s] * kept[t] * jousselme(masses[s], masses[t]);
    }
    float total = sum(distances, n);
    for (int s = 0; s < n && total > 0; s++) kept[s] *= total - distances[s];
    average(masses, kept, n, mean);
}

/* Multiply each sensor's weight by the others' support, unless none would be left. */
static inline void weigh_by_support(float masses[][MASSES], const float *health, float *weights)
{
    float backed[SENSORS];
    for (int s = 0; s < SENSORS; s++) {
        backed[s] = 0;
        for (int t = 0; t < SENSORS; t++)
            if (t != s && health[t] > 0)
                backed[s] += weights[s] * greater(1 - jousselme(masses[s], masses[t]), 0);
    }
    if (sum(backed, SENSORS) > 0) memcpy(weights, backed, sizeof backed);
}

/* Dempster's rule on as many copies of a mass as there are sensors present. */
static inline void self_combine(float *mass, const float *health)
{
    float frame = mass[CLASSES], top = largest(mass, CLASSES) + frame, copies = 0;
    for (int s = 0; s < SENSORS; s++) copies += health[s] > 0;
    mass[CLASSES] = power(frame / top, copies);
    for (int k = 0; k < CLASSES; k++)
        mass[k] = power((mass[k] + frame) / top, copies) - mass[CLASSES];
    normalise(mass, CLASSES + 1);
}
