#include "arithmetic.c"

/* A matrix, row by row. A large one is `packed` as whole numbers of each row's step.
 * Row i of a `lower` one has only its first i + 1 columns.
 */
struct matrix {
    int rows, columns, lower;
    const float *exact;
    const int16_t *packed;
    const float *steps, *bias;
};

static inline float entry(const struct matrix *m, int i, int j)
{
    int at = (m->lower ? i * (i + 1) / 2 : i * m->columns) + j;
    return m->exact ? m->exact[at] : m->steps[i] * m->packed[at];
}

/* Row i times x, plus its bias. */
static inline float row_times(const struct matrix *m, int i, const float *x)
{
    int at = m->lower ? i * (i + 1) / 2 : i * m->columns, n = m->lower ? i + 1 : m->columns;
    float total = 0;
    if (m->exact) total = dot(m->exact + at, x, n);
    else {
        for (int j = 0; j < n; j++) total += m->packed[at + j] * x[j];
        total *= m->steps[i];
    }
    return m->bias ? total + m->bias[i] : total;
}

static inline void apply(const struct matrix *m, const float *x, float *out)
{
    for (int i = 0; i < m->rows; i++) out[i] = row_times(m, i, x);
}

static inline void apply_rectified(const struct matrix *m, const float *x, float *out)
{
    for (int i = 0; i < m->rows; i++) out[i] = greater(row_times(m, i, x), 0);
}
