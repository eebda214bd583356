#include "belief.c"
#include "matrix.c"
{% set fills = "GAPS" in program.sizes %}
{% if fills %}
#include "cholesky.c"
{% endif %}

/* A norm of the offset from each class's mean. An `order` of 0 is Chebyshev's. */
struct to_mean {
    int order;
    const float *centres, *scales; /* classes x columns */
    const struct matrix *whitening; /* For each class, if the distance is Mahalanobis's. */
};

{% if fills %}
/* Fill the gaps with their conditional means, which make the whitened offsets shortest. */
static void fill_offsets(const struct matrix *whitening, float *d)
{
    float lower[TRIANGLE], pull[GAPS];
    int gaps[GAPS];
    int count = 0;
    for (int j = 0; j < whitening->rows; j++)
        if (missing(d[j])) d[gaps[count++] = j] = 0;
    for (int a = 0, at = 0; a < count; a++)
        for (int b = 0; b <= a; b++, at++) {
            lower[at] = 0;
            for (int i = gaps[a]; i < whitening->rows; i++)
                lower[at] += entry(whitening, i, gaps[a]) * entry(whitening, i, gaps[b]);
        }
    fill(pull, count, 0);
    for (int i = 0; i < whitening->rows && count; i++) {
        float z = row_times(whitening, i, d);
        for (int a = 0; a < count && gaps[a] <= i; a++)
            pull[a] -= entry(whitening, i, gaps[a]) * z;
    }
    factorise(lower, count);
    solve(lower, count, pull);
    for (int a = 0; a < count; a++) d[gaps[a]] = pull[a];
}
{% endif %}

static float distance_to(const struct to_mean *m, int k, const float *offsets, int columns)
{
    float d[WIDEST];
    float total = 0;
    for (int j = 0; j < columns; j++)
        d[j] = (offsets[j] - m->centres[k * columns + j]) * m->scales[k * columns + j];
{% if fills %}
    if (m->whitening) fill_offsets(m->whitening + k, d);
{% endif %}
    for (int j = 0; j < columns; j++) {
        float z = fabsf(m->whitening ? row_times(m->whitening + k, j, d) : d[j]);
        if (missing(z)) continue;
        total = m->order == 0 ? greater(total, z) : total + (m->order == 2 ? z * z : z);
    }
    return m->order == 2 ? sqrtf(total) : total;
}

/* DSET-E's evidence: a mass from each distance, synthesised by `weights` or else by credibility. */
struct distances {
    int columns, count;
    const int16_t *informative;
    const reading *origin;
    const float *reach; /* Offsets stop here, so that their squares stay finite. */
    const struct to_mean *functions;
    const float *weights;
    float alpha, falloff, least_doubt;
};

/* Each class has the support alpha exp(-falloff (d / mean d)^2). Dempster's rule joins them. */
static void distances_to_mass(const struct distances *m, float *mass)
{
    float mean = sum(mass, CLASSES) / CLASSES;
    for (int k = 0; k < CLASSES && mean > 0; k++) {
        float z = mass[k] / mean, exponent = -m->falloff * z * z;
        float doubt = greater(1 - m->alpha - m->alpha * expm1f(exponent), m->least_doubt);
        mass[k] = m->alpha * expf(exponent) / doubt;
    }
    mass[CLASSES] = 1;
    normalise(mass, CLASSES + 1);
}

static float distances_mass(const struct distances *m, const reading *x, float *masses)
{
    float offsets[WIDEST], opinions[DISTANCES][MASSES], kept[DISTANCES];
    int present = 0;
    for (int j = 0; j < m->columns; j++) {
        offsets[j] = clip(offset_of(x[m->informative[j]], m->origin[j]), -m->reach[j], m->reach[j]);
        present |= !missing(offsets[j]);
    }
    vacuous(masses);
    if (!present) return 0;
    for (int i = 0; i < m->count; i++) {
        for (int k = 0; k < CLASSES; k++)
            opinions[i][k] = distance_to(m->functions + i, k, offsets, m->columns);
        distances_to_mass(m, opinions[i]);
        kept[i] = 1;
    }
    if (m->weights) average(opinions, m->weights, m->count, masses);
    else credible_mean(opinions, kept, m->count, masses);
    return 1;
}
