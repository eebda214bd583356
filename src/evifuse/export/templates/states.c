#include "matrix.c"

/* Fusion on a finer frame: the typical states of all sensors together. */
struct states {
    const struct matrix *axes; /* For each sensor, from its opinions to a few coordinates. */
    const struct matrix *centres; /* For each sensor: coordinates x states */
    const float *shares;
    const int16_t *labels;
    float reliability, tails;
};

/* Each state's likelihood for one sensor, over their mean. */
static void state_ratios(const struct states *m, int s, const float *opinions, float *ratios)
{
    float point[STATE_AXES];
    int axes = m->axes[s].rows;
    apply(&m->axes[s], opinions, point);
    for (int c = 0; c < JOINT_STATES; c++) {
        float base = m->tails;
        for (int i = 0; i < axes; i++) {
            float gap = point[i] - entry(&m->centres[s], i, c);
            base += gap * gap;
        }
        base = m->tails / base + (axes > 1 ? 1e-5f : 0);
        ratios[c] = base * base;
        for (int i = 0; i < axes / 2; i++) ratios[c] *= base;
    }
    float mean = dot(ratios, m->shares, JOINT_STATES) + 1e-30f;
    for (int c = 0; c < JOINT_STATES; c++) ratios[c] /= mean;
}

/* The classes' probabilities and, unless `fit` is null, each sensor's fit to the others. */
static void fuse_states(const struct states *m, float opinions[][CLASSES], const float *health,
    float *proba, float *fit)
{
    float weights[JOINT_STATES], ratios[JOINT_STATES];
    memcpy(weights, m->shares, sizeof weights);
    for (int s = 0; s < GROUPS; s++) {
        float trust = m->reliability * health[s];
        state_ratios(m, s, opinions[s], ratios);
        for (int c = 0; c < JOINT_STATES; c++)
            weights[c] = weights[c] * (trust * ratios[c] + (1 - trust)) + 1e-30f;
        normalise(weights, JOINT_STATES);
    }
    fill(proba, CLASSES, 0);
    for (int c = 0; c < JOINT_STATES; c++) proba[m->labels[c]] += weights[c];
    for (int s = 0; s < GROUPS && fit; s++) {
        float trust = m->reliability * health[s], expected = 0, total = 0;
        state_ratios(m, s, opinions[s], ratios); /* Again, since keeping all would cost RAM. */
        for (int c = 0; c < JOINT_STATES; c++) {
            float without = weights[c] / (trust * ratios[c] + (1 - trust));
            expected += without * ratios[c];
            total += without;
        }
        fit[s] = expected / total;
    }
}
