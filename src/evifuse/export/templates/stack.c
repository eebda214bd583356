#include "vote.c"
#include "states.c"
#include "perceptron.c"
#include "gate.c"

/* From the vote's and the states' fit of a sensor to the log odds that it is honest. */
struct check {
    const float *weights;
    float expected_liars;
};

/* The decision stage. Its members are the vote, the states if it has them, and the trained ones. */
struct stack {
    struct vote vote;
    const struct states *states;
    struct check check;
    const struct perceptron *trained;
    const uint8_t *unchecked; /* For each member, whether it sees the sensors' own health. */
    struct gate gate;
    const struct pool *pools;
    const float *prior, *shares;
    float doubt;
};

/* The classes' probabilities, and each sensor's agreement with the rest. */
static void run_stack(const struct stack *m, float contour[][CLASSES], const float *health,
    float *proba, float *agreement)
{
    float opinions[GROUPS][CLASSES], logs[MEMBERS][CLASSES], scores[CLASSES];
    float by_vote[GROUPS], by_states[GROUPS], odds[GROUPS], checked[GROUPS], chances[CONDITIONS];
    for (int s = 0; s < GROUPS; s++) {
        for (int k = 0; k < CLASSES; k++) opinions[s][k] = logf(contour[s][k]) / 2;
        float mean = sum(opinions[s], CLASSES) / CLASSES;
        for (int k = 0; k < CLASSES; k++) opinions[s][k] -= mean;
    }

    vote_fit(&m->vote, contour, health, by_vote);
    if (m->states) fuse_states(m->states, opinions, health, scores, by_states);
    for (int s = 0; s < GROUPS; s++) {
        odds[s] = m->check.weights[0] * logf(by_vote[s] + 1e-4f);
        if (m->states) odds[s] += m->check.weights[1] * logf(by_states[s] + 1e-4f);
        float ratio = expf(lesser(odds[s], 0));
        agreement[s] = ratio / (ratio + m->check.expected_liars * (1 - ratio));
        checked[s] = health[s] * agreement[s];
    }

    for (int i = 0, judges = m->states ? 2 : 1; i < MEMBERS; i++) {
        const float *seen = m->unchecked[i] ? health : checked;
        if (i == 0) vote_proba(&m->vote, contour, seen, logs[i]);
        else if (i < judges) fuse_states(m->states, opinions, seen, logs[i], NULL);
        else perceive(m->trained + (i - judges), opinions, seen, logs[i]);
        for (int k = 0; k < CLASSES; k++)
            logs[i][k] = logf(logs[i][k] / m->prior[k] + m->doubt * CLASSES);
    }

    conditions(&m->gate, health, odds, chances);
    fill(proba, CLASSES, 0);
    for (int c = 0; c < CONDITIONS; c++) {
        pool_scores(m->pools + c, logs, scores);
        softmax(scores, CLASSES);
        for (int k = 0; k < CLASSES; k++)
            proba[k] += chances[c] * scores[k] * m->shares[k] / m->prior[k];
    }
    normalise(proba, CLASSES);
}
