#include "arithmetic.c"

/* Replace the lower triangle of a positive definite matrix, row by row, with its factor. */
static void factorise(float *lower, int n)
{
    float *row = lower;
    for (int i = 0; i < n; row += ++i) {
        const float *above = lower;
        for (int k = 0; k <= i; above += ++k) {
            float rest = row[k] - dot(row, above, k);
            row[k] = k < i ? rest / above[k] : sqrtf(greater(rest, 1e-7f * row[k]));
        }
    }
}

/* Replace b with the solution of lower lower' x = b. */
static void solve(const float *lower, int n, float *b)
{
    for (int i = 0; i < n; lower += ++i) b[i] = (b[i] - dot(lower, b, i)) / lower[i];
    for (int i = n - 1; i >= 0; i--) {
        lower -= i + 1;
        b[i] /= lower[i];
        for (int k = 0; k < i; k++) b[k] -= lower[k] * b[i];
    }
}
