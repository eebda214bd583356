#include "belief.c"

/* RDSRC's evidence: each column's fuzzy memberships, averaged over the columns present. */
struct memberships {
    int columns, gaussian;
    float falloff;
    const reading *origin;
    const float *centres, *widths; /* columns x classes */
    const float *weights;
};

static float memberships_mass(const struct memberships *m, const reading *x, float *masses)
{
    float degree[CLASSES];
    float present = 0;
    fill(masses, CLASSES + 1, 0);
    for (int j = 0; j < m->columns; j++) {
        float offset = offset_of(x[j], m->origin[j]), weight = m->weights[j];
        if (missing(offset) || weight == 0) continue;
        for (int k = 0; k < CLASSES; k++) {
            float z = fabsf(offset - m->centres[j * CLASSES + k]) / m->widths[j * CLASSES + k];
            degree[k] = m->gaussian ? expf(-m->falloff * z * z) : greater(1 - z, 0);
        }
        float total = sum(degree, CLASSES);
        for (int k = 0; k < CLASSES; k++) masses[k] += weight * degree[k] / greater(total, 1);
        masses[CLASSES] += weight * greater(1 - total, 0);
        present += weight;
    }
    if (present == 0) {
        vacuous(masses);
        return 0;
    }
    for (int k = 0; k <= CLASSES; k++) masses[k] /= present;
    return lesser(present / sum(m->weights, m->columns), 1);
}
