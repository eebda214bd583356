#include "calibration.c"
#include "matrix.c"

/* Typical states. `sharpness` is the root of the precision on each axis, or on all if it has one
 * column.
 */
struct neighbourhoods {
    struct matrix centres, sharpness;
};

/* The least squared distance to a state, over the axes present. */
static float nearest(const struct neighbourhoods *m, const float *point)
{
    float least = m->centres.rows ? INFINITY : 0;
    for (int c = 0; c < m->centres.rows; c++) {
        float squared = 0;
        for (int j = 0; j < m->centres.columns; j++) {
            float gap = point[j] - entry(&m->centres, c, j);
            gap *= entry(&m->sharpness, c, m->sharpness.columns > 1 ? j : 0);
            if (!missing(gap)) squared += gap * gap;
        }
        least = lesser(least, squared);
    }
    return least;
}

/* A sensor's own health, from four symptoms: the distance of its components to a typical state,
 * what they leave unexplained, the columns' spread, and the distance in the readings' own units.
 */
struct health {
    int columns, flat_is_broken;
    struct matrix whitening;
    struct neighbourhoods states, raw_states;
    const float *mean, *scale, *usual, *span;
    float tolerance, steepness, spread_cap, between_states, gap_power;
};

static float own_health(const struct health *m, const reading *x, const float *offsets,
    const float *components, float remainder)
{
    float point[WIDEST], symptoms[4];
    float spread = 0, present = 0;
    int informative = 0, first = 0, flat = m->flat_is_broken;
    for (int j = 0; j < m->columns; j++) {
        point[j] = clip((offsets[j] - m->mean[j]) * m->scale[j], -1e12f, 1e12f);
        if (m->scale[j] == 0) continue;
        if (!informative++) first = j;
        flat &= x[j] == x[first];
        if (missing(point[j])) continue;
        spread += lesser(fabsf(point[j]), m->spread_cap);
        present++;
    }
    if (present == 0) return 0;
    if (flat && informative >= 3) return BROKEN;
    float share = present / informative, worst = 0;
    symptoms[3] = sqrtf(nearest(&m->raw_states, point) / share);
    symptoms[2] = spread / present;
    symptoms[1] = sqrtf(greater(remainder, 0));
    apply(&m->whitening, components, point);
    symptoms[0] = sqrtf(nearest(&m->states, point));
    for (int i = 0; i < 4; i++) /* Fewer columns scatter more. */
        symptoms[i] = (symptoms[i] - m->usual[i]) / m->span[i] * sqrtf(share);
    for (int i = 0; i < 3; i++) worst = greater(worst, symptoms[i]);
    float raw = expf(m->steepness * (m->tolerance - greater(symptoms[3], 0)));
    float odds = expf(m->steepness * (m->tolerance - worst));
    odds = lesser(odds, greater(raw, m->between_states));
    return greater(odds / (1 + odds) * power(share, m->gap_power), BROKEN);
}
