#include "matrix.c"

/* A ridge ELM over the components. Its last `linear` nodes each see one component. */
struct scorer {
    struct matrix hidden, output, direct;
    int linear;
    const float *slopes, *intercepts;
};

static void score(const struct scorer *m, const float *z, const float *components, float *scores)
{
    float nodes[SCORER_NODES];
    apply_rectified(&m->hidden, components, nodes);
    for (int i = 0; i < m->linear; i++)
        nodes[m->hidden.rows + i] = greater(m->slopes[i] * components[i] + m->intercepts[i], 0);
    apply(&m->output, nodes, scores);
    for (int k = 0; k < m->direct.rows; k++) scores[k] += row_times(&m->direct, k, z);
}
