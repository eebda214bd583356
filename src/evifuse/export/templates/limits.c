/* What the sensors showed in training, beyond which one of them is suspect. */
struct limits {
    int count;
    const int16_t *features, *sensor;
    const uint8_t *tests;
    const reading *low, *high;
};

static int symptom_of(const struct limits *m, const reading *features, int sensor)
{
    enum { LEVEL, ROUGH, QUIET, WAY };
    int tried[4] = {0}, failed[4] = {0};
    for (int i = 0; i < m->count; i++) {
        reading x = features[m->features[i]];
        if (m->sensor[i] != sensor) continue;
        tried[m->tests[i]]++;
        failed[m->tests[i]] += x < m->low[i] || x > m->high[i];
    }
    if (failed[ROUGH] && 2 * failed[ROUGH] >= tried[ROUGH]) return {{ P }}_NOISY;
    if (failed[LEVEL] || (failed[QUIET] && 2 * failed[QUIET] >= tried[QUIET])) return {{ P }}_OFF_SCALE;
    return failed[WAY] ? {{ P }}_TURNED : {{ P }}_OK;
}
