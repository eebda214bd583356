#include "events.c"
#include "duplicates.c"
#include "stack.c"

/* The default model, from the sensors' reports on. */
struct fuser {
    const uint8_t *holds; /* sensors x classes x masses: whether the mass's set holds the class */
    struct events events;
    struct duplicates duplicates;
    struct stack stack;
    const float *shares; /* Each group's part of the evidence. */
    float least_plausibility, unlike_share, fading;
};

/* Leaves the health as it is after every check. Returns whether the row is unlike every class. */
static int fuse_reports(const struct fuser *m, float masses[][MASSES], float *health, float *proba)
{
    float contour[SENSORS][CLASSES], merged[GROUPS][CLASSES], own[GROUPS], agreement[GROUPS];
    int feared[CLASSES];
    const uint8_t *holds = m->holds;
    for (int s = 0; s < SENSORS; s++)
        for (int k = 0; k < CLASSES; k++, holds += MASSES) {
            float plausibility = 0;
            for (int i = 0; i < MASSES; i++) plausibility += holds[i] ? masses[s][i] : 0;
            contour[s][k] = greater(plausibility, m->least_plausibility);
        }
    find_events(&m->events, contour, health, feared);
    merge(&m->duplicates, contour, health, merged, own);
    run_stack(&m->stack, merged, own, proba, agreement);
    for (int s = 0; s < SENSORS; s++) health[s] *= agreement[m->duplicates.group[s]];

    float trusted = 0, present = 0, best = 0;
    for (int g = 0; g < GROUPS; g++) {
        if (own[g] == 0 || m->shares[g] == 0) continue;
        trusted += m->shares[g] * own[g] * agreement[g];
        present += m->shares[g];
        best = greater(best, own[g] * agreement[g]);
    }
    /* As the last sensor that says anything fails, the classes' shares are no answer. */
    float kept = lesser(best / m->fading, 1);
    int any_feared = 0;
    for (int k = 0; k < CLASSES; k++) {
        proba[k] = proba[k] * kept + (1 - kept) / CLASSES;
        any_feared |= feared[k];
    }
    return trusted <= m->unlike_share * present || (any_feared && !feared[argmax(proba, CLASSES)]);
}
