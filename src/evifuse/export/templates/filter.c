#include "arithmetic.c"

/* Page's cumulative sum test: a class takes over once its lead passes the transition's barrier. */
struct filter {
    const float *bias;
    const float *barriers; /* classes x classes */
    float leak, sharpness, least;
    int forgotten;
};

/* Turn the classifier's probabilities into the filter's, and return the class that stands. */
static int smooth(const struct filter *m, {{ p }}_belief *own, int64_t step, int speaks, float *proba)
{
    float evidence[CLASSES];
    int afresh = !own->stands || step - own->step > m->forgotten;
    int standing = afresh ? -1 : own->label, best = standing;
    for (int k = 0; k < CLASSES; k++) evidence[k] = speaks ? logf(proba[k] + m->least) + m->bias[k] : 0;
    for (int k = 0; k < CLASSES; k++) {
        if (!afresh) own->lead[k] = greater(own->lead[k], 0) + evidence[k] - evidence[standing] - m->leak;
        int passes = afresh || own->lead[k] > m->barriers[standing * CLASSES + k];
        if (passes && (best == standing || evidence[k] > evidence[best])) best = k;
    }
    for (int k = 0; k < CLASSES; k++) {
        if (best != standing) own->lead[k] = lesser(evidence[k] - evidence[best], 0);
        float barrier = afresh ? 0 : m->barriers[best * CLASSES + k];
        proba[k] = k == best ? 0 : m->sharpness * lesser(own->lead[k] - barrier, -1e-6f);
    }
    softmax(proba, CLASSES);
    if (speaks) own->step = step;
    own->stands = speaks || !afresh; /* A class that was chosen on no evidence must not stand. */
    return own->label = best;
}
