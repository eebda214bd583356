#include "calibration.c"

/* One column of states. One that was never seen is a fault. */
struct categories {
    int count;
    const reading *levels;
    const float *scores; /* levels x known classes */
};

static float read_categories(const struct categories *m, const struct calibration *calibration,
    const reading *x, float *masses)
{
    float logits[CLASSES];
    for (int level = 0; level < m->count; level++) {
        if (m->levels[level] != *x) continue;
        for (int k = 0; k < calibration->known; k++)
            logits[k] = calibration->sharpness * m->scores[level * calibration->known + k];
        calibrate(calibration, logits, 1, masses);
        return 1;
    }
    calibrate(calibration, NULL, 0, masses);
    return *x == *x ? BROKEN : 0;
}
