#include "matrix.c"

/* A piecewise linear map from each column to a standard normal. */
struct normal_scores {
    const float *knots; /* columns x knots, as offsets from the origin */
    struct matrix inner; /* The scores at the knots, but for the first and the last. */
    const float *lowest, *highest;
};

static float normal_score(const struct normal_scores *m, int j, float offset)
{
    int last = m->inner.columns + 1, k = 0;
    const float *knots = m->knots + j * (last + 1);
    if (missing(offset)) return offset;
    if (offset <= knots[0]) return m->lowest[j];
    if (offset >= knots[last]) return m->highest[j];
    while (offset >= knots[k + 1]) k++;
    float from = k ? entry(&m->inner, j, k - 1) : m->lowest[j];
    float to = knots[k + 1] < knots[last] ? entry(&m->inner, j, k) : m->highest[j];
    return from + (to - from) * ((offset - knots[k]) / (knots[k + 1] - knots[k]));
}
