#include "matrix.c"

/* An extreme learning machine. Its nodes see the standardised inputs and their squared length. */
struct machine {
    int inputs;
    const float *centre, *scale;
    struct matrix hidden, output;
};

static float activate(float z)
{
    return {{ program.choices.activation }};
}

static void machine_proba(const struct machine *m, const float *given, float *proba)
{
    float z[CLASSES + SENSORS + 2], nodes[MACHINE_NODES];
    for (int j = 0; j < m->inputs; j++)
        z[j] = clip((given[j] - m->centre[j]) * m->scale[j], -1e15f, 1e15f);
    z[m->inputs] = dot(z, z, m->inputs);
    for (int i = 0; i < m->hidden.rows; i++) nodes[i] = activate(row_times(&m->hidden, i, z));
    apply(&m->output, nodes, proba);
    softmax(proba, CLASSES);
}
