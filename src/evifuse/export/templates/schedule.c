/* When decisions are made. Time is in microseconds, and cut into steps counted from zero. */

#define NEVER (-((int64_t)1 << 62))

struct schedule {
    int64_t step, edge, most_late;
    int most_idle;
};

/* Whether the recording begins at this time, or begins again because its clock was set back. */
static int begins(const struct schedule *m, const {{ p }}_clock *clock, int64_t time)
{
    return !clock->begun || time < clock->latest - m->most_late;
}

static int64_t step_of(const struct schedule *m, int64_t time)
{
    time += m->edge;
    return time / m->step - (time % m->step < 0);
}

/* Whether a step has ended by `time` with no sample. It is then the latest decided. */
static int idles(const struct schedule *m, {{ p }}_clock *clock, int64_t time)
{
    int64_t next = clock->decided + 1;
    if (begins(m, clock, time) || next >= clock->heard + m->most_idle) return 0;
    if (time + m->edge < (next + 1) * m->step) return 0;
    clock->decided = next;
    clock->latest = (next + 1) * m->step;
    return 1;
}

/* Whether a sample at `time` is the first of its step. One that is late counts as on time. */
static int opens(const struct schedule *m, {{ p }}_clock *clock, int64_t time)
{
    int first = begins(m, clock, time);
    if (first || time > clock->latest) clock->latest = time;
    if (!first && clock->latest + m->edge < (clock->decided + 1) * m->step) return 0;
    clock->heard = clock->decided = step_of(m, clock->latest);
    return clock->begun = 1;
}
