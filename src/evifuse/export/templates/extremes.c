#include "matrix.c"

/* Cones of readings that are off scale the way some state lies, as in a stronger event. */
struct extremes {
    struct matrix lines; /* states x columns, scaled */
    struct matrix logits; /* states x known classes */
    const float *origin, *scale, *low, *high, *aligned, *reach;
    const float *codes; /* What a logger writes for no reading, which is no event. */
    int code_count;
    const int32_t *foreign; /* For each column, a bit for each code that it could not really read. */
    float trusted, aligned_within;
};

/* The nearest state in whose cone the readings are off scale, or -1. */
static int find_extreme(const struct extremes *m, const reading *x, const float *offsets)
{
    int found = -1, alive = 0;
    float best = -INFINITY;
    for (int c = 0; c < m->lines.rows; c++) {
        float length = 0, along = 0, size = 0, along_within = 0, size_within = 0;
        for (int j = 0; j < m->lines.columns; j++) {
            float line = entry(&m->lines, c, j);
            float far = clip((offsets[j] - m->origin[j]) * m->scale[j], -1e16f, 1e16f);
            float within = clip(far, m->low[j], m->high[j]);
            if (missing(far)) continue;
            alive |= x[j] != 0; /* A dead sensor reads zero far more often than an event does. */
            length += line * line;
            along += line * far;
            size += far * far;
            along_within += line * within;
            size_within += within * within;
        }
        length = sqrtf(length) + 1e-12f;
        along /= length;
        int inside = along / (sqrtf(size) + 1e-12f) >= m->aligned[c] ||
            along_within / length / (sqrtf(size_within) + 1e-12f) >= m->aligned_within;
        float nearness = length * (2 * along - length);
        if (inside && along > m->reach[c] && nearness > best) {
            best = nearness;
            found = c;
        }
    }
    for (int j = 0; j < m->lines.columns && found >= 0; j++)
        for (int c = 0; c < m->code_count; c++)
            if ((float)x[j] == m->codes[c] && m->foreign[j] >> c & 1) return -1;
    return alive ? found : -1;
}
