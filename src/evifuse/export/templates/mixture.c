#include "cholesky.c"
#include "matrix.c"

/* What the present columns say when others are missing: Gaussian states with the covariance
 * L L' + variance I, where L are the loadings.
 */
struct mixture {
    struct matrix centres; /* states x columns */
    struct matrix classes; /* known classes x states: each class's part of a state */
    struct matrix loadings; /* columns x rank */
    const float *log_shares, *signal;
    float variance;
};

/* The factors u that best explain the offsets d, and their squared Mahalanobis length.
 * As |d - L u|^2 / variance + |u|^2, it has no cancellation for single precision to suffer.
 */
static float explain(const struct mixture *m, const float *lower, const float *d, float *u)
{
    const struct matrix *loadings = &m->loadings;
    float squared = 0;
    fill(u, loadings->columns, 0);
    for (int j = 0; j < loadings->rows; j++)
        for (int i = 0; i < loadings->columns && !missing(d[j]); i++)
            u[i] += d[j] * entry(loadings, j, i);
    solve(lower, loadings->columns, u);
    for (int j = 0; j < loadings->rows; j++) {
        float left = d[j] - row_times(loadings, j, u);
        if (!missing(left)) squared += left * left;
    }
    return squared / m->variance + dot(u, u, loadings->columns);
}

/* Fill the gaps in z with their conditional means. Gives the probability of each class, and
 * returns how far the scorer should yield to it.
 */
static float fill_gaps(const struct mixture *m, float *z, float *proba)
{
    float lower[TRIANGLE], d[WIDEST], u[RANK], weights[MIXTURE_STATES];
    int states = m->centres.rows, columns = m->centres.columns, rank = m->loadings.columns;
    float filled = 0;
    for (int i = 0, at = 0; i < rank; i++)
        for (int k = 0; k <= i; k++, at++) {
            lower[at] = i == k ? m->variance : 0;
            for (int j = 0; j < columns; j++)
                if (!missing(z[j]))
                    lower[at] += entry(&m->loadings, j, i) * entry(&m->loadings, j, k);
        }
    factorise(lower, rank);
    for (int c = 0; c < states; c++) {
        for (int j = 0; j < columns; j++) d[j] = z[j] - entry(&m->centres, c, j);
        weights[c] = m->log_shares[c] - explain(m, lower, d, u) / 2;
    }
    softmax(weights, states);
    apply(&m->classes, weights, proba);
    for (int j = 0; j < columns; j++) {
        d[j] = z[j];
        for (int c = 0; c < states; c++) d[j] -= weights[c] * entry(&m->centres, c, j);
    }
    explain(m, lower, d, u);
    for (int j = 0; j < columns; j++) {
        if (!missing(z[j])) continue;
        z[j] = row_times(&m->loadings, j, u);
        for (int c = 0; c < states; c++) z[j] += weights[c] * entry(&m->centres, c, j);
        filled += m->signal[j];
    }
    return lesser(filled, 1);
}
