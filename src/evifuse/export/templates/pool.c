/* Dempster's rule with an exponent for each member. */
struct pool {
    int members;
    const float *weights, *bias;
};

static void pool_scores(const struct pool *m, float logs[][CLASSES], float *scores)
{
    for (int k = 0; k < CLASSES; k++) {
        scores[k] = m->bias[k];
        for (int i = 0; i < m->members; i++) scores[k] += m->weights[i] * logs[i][k];
    }
}
