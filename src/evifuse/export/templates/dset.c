#include "belief.c"
{% set rule, trained = program.choices.rule, "machine.c" in program.templates %}
{% if trained %}
#include "machine.c"
{% endif %}

/* DSET-E, from the sensors' masses on. */
struct dset {
    const struct machine *decision;
    const struct machine *gap_decision; /* For rows that lack a `useful` sensor. */
    const uint8_t *useful;
};

/* The rule "{{ rule }}", over the sensors present. */
static void combine(float masses[][MASSES], const float *health, float *fused)
{
{% if rule in ("dempster", "yager") %}
    /* Commonalities multiply. As logs, many sensors cannot make them underflow. */
    fill(fused, CLASSES + 1, 0);
    for (int s = 0; s < SENSORS; s++) {
        if (health[s] == 0) continue;
        float frame = greater(masses[s][CLASSES], 1e-37f);
        for (int k = 0; k < CLASSES; k++) fused[k] += logf(masses[s][k] + frame);
        fused[CLASSES] += logf(frame);
    }
{% if rule == "dempster" %}
    softmax(fused, CLASSES + 1);
    for (int k = 0; k < CLASSES; k++) fused[k] -= fused[CLASSES];
    normalise(fused, CLASSES + 1);
{% else %}
    for (int k = 0; k < CLASSES; k++) fused[k] = expf(fused[k]) - expf(fused[CLASSES]);
    fused[CLASSES] = greater(1 - sum(fused, CLASSES), 0);
{% endif %}
{% else %}
    float weights[SENSORS];
    memcpy(weights, health, sizeof weights);
{% if rule == "deng" %}
    weigh_by_support(masses, health, weights);
{% endif %}
    {{ "credible_mean" if rule == "credibility" else "average" }}(masses, weights, SENSORS, fused);
{% if rule in ("murphy", "deng") %}
    self_combine(fused, health);
{% endif %}
{% endif %}
}

static int dset_fuse(const struct dset *m, float masses[][MASSES], float *health, float *proba)
{
    float inputs[CLASSES + SENSORS + 1];
    combine(masses, health, inputs);
    pignistic(inputs, proba);
{% if trained %}
    const struct machine *decision = m->decision;
    for (int s = 0; s < SENSORS; s++) {
        inputs[CLASSES + 1 + s] = health[s];
        if (health[s] < m->useful[s] && m->gap_decision) decision = m->gap_decision;
    }
    /* With no evidence at all, a trained stage would only be extrapolating. */
    if (sum(inputs, CLASSES) > 1e-16f) machine_proba(decision, inputs, proba);
{% else %}
    (void)m;
{% endif %}
    return all_vacuous(masses);
}
