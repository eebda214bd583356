#include "normal_scores.c"
#include "health.c"
#include "extremes.c"
#include "scorer.c"
{% set fills = "mixture.c" in program.templates %}
{% if fills %}
#include "mixture.c"
{% endif %}

/* A sensor of numeric columns. Offsets are from `origin`. */
struct measurements {
    const reading *origin;
    struct normal_scores normal;
    const struct mixture *mixture;
    struct matrix axes;
    struct health monitor;
    struct extremes extremes;
    struct scorer scorer;
};

static float read_measurements(const struct measurements *m, const struct calibration *calibration,
    const reading *x, float *masses)
{
    float offsets[WIDEST], z[WIDEST], components[COMPONENTS], logits[CLASSES];
    int columns = m->axes.columns, known = calibration->known, gaps = 0;
    for (int j = 0; j < columns; j++) {
        offsets[j] = offset_of(x[j], m->origin[j]);
        z[j] = normal_score(&m->normal, j, offsets[j]);
        gaps += missing(z[j]);
    }
    if (gaps == columns) {
        calibrate(calibration, NULL, 0, masses);
        return 0;
    }
{% if fills %}
    float proba[CLASSES];
    float filled = gaps ? fill_gaps(m->mixture, z, proba) : 0;
{% endif %}
    apply(&m->axes, z, components);
    score(&m->scorer, z, components, logits);
    for (int k = 0; k < known; k++) logits[k] *= calibration->sharpness;
{% if fills %}
    if (filled > 0) {
        softmax(logits, known);
        for (int k = 0; k < known; k++)
            logits[k] = logf((1 - filled) * logits[k] + filled * proba[k] + 1e-30f);
    }
{% endif %}
    float remainder = 0;
    if (m->axes.rows < columns)
        remainder = dot(z, z, columns) - dot(components, components, m->axes.rows);
    float health = own_health(&m->monitor, x, offsets, components, remainder);
    int state = -1;
    if (health > 0 && health < m->extremes.trusted) state = find_extreme(&m->extremes, x, offsets);
    for (int k = 0; k < known && state >= 0; k++) logits[k] = entry(&m->extremes.logits, state, k);
    calibrate(calibration, logits, state >= 0 || health > BROKEN, masses);
    return state >= 0 ? BROKEN : health;
}
