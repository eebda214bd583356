#include "calibration.c"
#include "matrix.c"

/* Which condition a row is in, from untouched to mostly wrong. */
struct gate {
    struct matrix weights; /* conditions x signs */
};

/* `odds` are each sensor's log odds of honesty. */
static void conditions(const struct gate *m, const float *health, const float *odds, float *chances)
{
    float lost = 0, absent = 0, ill = 0, worst_ill = 0, fit = 0, misfit = 0, worst_fit = 0;
    for (int s = 0; s < GROUPS; s++) {
        float illness = health[s] > BROKEN ? 1 - health[s] : 0;
        float honesty = clip(odds[s], -3, 3) * health[s];
        lost += health[s] <= BROKEN;
        absent += health[s] == 0;
        ill += illness;
        fit += honesty;
        misfit += lesser(honesty, 0);
        worst_ill = greater(worst_ill, illness);
        worst_fit = lesser(worst_fit, honesty);
    }
    float each = 1 / greater(GROUPS - lost, 1);
    float signs[] = {
        1, lesser(lost, 1), lost / GROUPS, lesser(absent, 1), absent / GROUPS,
        4 * ill * each, worst_ill, fit * each, misfit * each, worst_fit,
    };
    apply(&m->weights, signs, chances);
    softmax(chances, m->weights.rows);
}
