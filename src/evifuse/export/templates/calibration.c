#include "arithmetic.c"

/* The health of a sensor that is there but useless. */
#define BROKEN {{ program.choices.broken }}

/* From the scores of the classes that a sensor knows to its masses. */
struct calibration {
    int known, size;
    float sharpness, reliability;
    const float *shares;
    const int16_t *places; /* Among the masses: of each known class's set, and then the frame. */
};

/* The logits are already multiplied by the sharpness, and are overwritten. */
static void calibrate(const struct calibration *m, float *logits, int speaks, float *masses)
{
    float *frame = masses + m->places[m->known];
    fill(masses, m->size, 0);
    *frame = 1;
    if (!speaks || m->known < 2) return;
    float top = largest(logits, m->known), least = INFINITY;
    for (int k = 0; k < m->known; k++) {
        logits[k] = expf(greater(logits[k] - top, -60)) / m->shares[k];
        least = lesser(least, logits[k]);
    }
    for (int k = 0; k < m->known; k++) logits[k] -= least;
    float scale = m->reliability / (sum(logits, m->known) + least);
    for (int k = 0; k < m->known; k++) masses[m->places[k]] = logits[k] * scale;
    *frame = 1 - m->reliability + least * scale;
}
