#include "matrix.c"

/* Two layers of rectifiers over the sensors' illness, and their opinions faded by health. */
struct perceptron {
    struct matrix first, second, last;
};

static void perceive(const struct perceptron *m, float opinions[][CLASSES], const float *health,
    float *proba)
{
    float inputs[GROUPS + GROUPS * CLASSES], first[LAYER], second[LAYER];
    for (int s = 0; s < GROUPS; s++) {
        inputs[s] = 1 - health[s];
        for (int k = 0; k < CLASSES; k++)
            inputs[GROUPS + s * CLASSES + k] = opinions[s][k] * health[s];
    }
    apply_rectified(&m->first, inputs, first);
    apply_rectified(&m->second, first, second);
    apply(&m->last, second, proba);
    softmax(proba, CLASSES);
}
