#include "calibration.c"

/* Another model's probabilities. Gaps share what is left, and no distribution is a fault. */
struct probabilities {
    int columns;
    const int16_t *order;
    float tolerance, least, gap_power;
};

static float read_probabilities(const struct probabilities *m,
    const struct calibration *calibration, const reading *x, float *masses)
{
    float logits[CLASSES];
    float left = 1, gaps = 0;
    int valid = 1;
    for (int j = 0; j < m->columns; j++) {
        if (x[j] != x[j]) gaps++;
        else left -= (float)x[j];
        valid &= !(x[j] < 0);
    }
    valid &= left > -m->tolerance && (gaps > 0 || left < m->tolerance);
    for (int k = 0; k < calibration->known; k++) {
        float given = (float)x[m->order[k]];
        given = clip(missing(given) ? left / gaps : given, 0, 1);
        logits[k] = calibration->sharpness * logf(given + m->least);
    }
    float health = valid ? power(1 - gaps / m->columns, m->gap_power) : BROKEN;
    calibrate(calibration, logits, health > BROKEN, masses);
    return health;
}
