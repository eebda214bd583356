#include "calibration.c"

/* Another model's scores before a softmax. A gap, or too wide a spread, is a fault. */
struct logits {
    int columns;
    const int16_t *order;
    float unit, widest;
};

static float read_logits(const struct logits *m, const struct calibration *calibration,
    const reading *x, float *masses)
{
    float logits[CLASSES];
    float low = 0, high = 0;
    int gaps = 0;
    for (int j = 0; j < m->columns; j++) {
        gaps += x[j] != x[j];
        low = lesser(low, offset_of(x[j], x[0]));
        high = greater(high, offset_of(x[j], x[0]));
    }
    int valid = !gaps && high - low <= m->widest && x[0] - x[0] == 0;
    for (int k = 0; k < calibration->known; k++)
        logits[k] = offset_of(x[m->order[k]], x[0]) * calibration->sharpness / m->unit;
    calibrate(calibration, logits, valid, masses);
    return valid ? 1 : gaps < m->columns ? BROKEN : 0;
}
