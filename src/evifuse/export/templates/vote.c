#include "arithmetic.c"
#include "pool.c"

/* The sensors' plausibilities multiplied, each allowing that its sensor may be wrong. */
struct vote {
    struct pool pool;
    const float *shares;
    float least_mean, least_count, full_health, most_trust;
};

static void vote_scores(const struct vote *m, float contour[][CLASSES], const float *health,
    float logs[][CLASSES], float *scores)
{
    for (int s = 0; s < GROUPS; s++) {
        float trust = lesser(health[s] / m->full_health, m->most_trust);
        float slope = trust / greater(dot(m->shares, contour[s], CLASSES), m->least_mean);
        for (int k = 0; k < CLASSES; k++) logs[s][k] = logf(slope * contour[s][k] + (1 - trust));
    }
    pool_scores(&m->pool, logs, scores);
}

static void vote_proba(const struct vote *m, float contour[][CLASSES], const float *health,
    float *proba)
{
    float logs[GROUPS][CLASSES];
    vote_scores(m, contour, health, logs, proba);
    /* Exponents under 1 allow for sensors that repeat each other, which a lone one does not. */
    float counted = dot(m->pool.weights, health, GROUPS) + 1e-2f;
    float gain = greater(m->least_count * largest(health, GROUPS) / counted, 1);
    for (int k = 0; k < CLASSES; k++)
        proba[k] = (proba[k] - m->pool.bias[k]) * gain + m->pool.bias[k];
    softmax(proba, CLASSES);
}

/* How much likelier each report is given the other sensors than alone. */
static void vote_fit(const struct vote *m, float contour[][CLASSES], const float *health,
    float *fit)
{
    float logs[GROUPS][CLASSES], scores[CLASSES], others[CLASSES];
    vote_scores(m, contour, health, logs, scores);
    float top = largest(scores, CLASSES);
    for (int s = 0; s < GROUPS; s++) {
        for (int k = 0; k < CLASSES; k++)
            others[k] = lesser(greater(scores[k] - top, -60) - m->pool.weights[s] * logs[s][k], 60);
        softmax(others, CLASSES);
        fit[s] = dot(others, contour[s], CLASSES) / dot(m->shares, contour[s], CLASSES);
    }
}
