#include "belief.c"

/* RDSRC's fusion: the sensors' weighted average, combined with itself. */
struct rdsrc {
    int credibility;
    const float *weights;
};

static int rdsrc_fuse(const struct rdsrc *m, float masses[][MASSES], float *health, float *proba)
{
    float weights[SENSORS], fused[MASSES];
    for (int s = 0; s < SENSORS; s++) weights[s] = health[s] * m->weights[s];
    if (m->credibility) weigh_by_support(masses, health, weights);
    average(masses, weights, SENSORS, fused);
    self_combine(fused, health);
    pignistic(fused, proba);
    return all_vacuous(masses);
}
