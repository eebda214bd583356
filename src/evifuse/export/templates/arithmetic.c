/* Arithmetic that the parts share. */

static inline int missing(float x)
{
    return x != x;
}

static inline float lesser(float a, float b)
{
    return b < a ? b : a;
}

static inline float greater(float a, float b)
{
    return b > a ? b : a;
}

/* NAN stays NAN. */
static inline float clip(float x, float low, float high)
{
    return lesser(greater(x, low), high);
}

/* A reading less its column's origin. Single precision holds that, if not the reading itself. */
static inline float offset_of(reading x, reading origin)
{
    return clip((float)(x - origin), -1e38f, 1e38f);
}

static inline void fill(float *x, int n, float value)
{
    for (int i = 0; i < n; i++) x[i] = value;
}

static inline float sum(const float *x, int n)
{
    float total = 0;
    for (int i = 0; i < n; i++) total += x[i];
    return total;
}

static inline float dot(const float *a, const float *b, int n)
{
    float total = 0;
    for (int i = 0; i < n; i++) total += a[i] * b[i];
    return total;
}

static inline int argmax(const float *x, int n)
{
    int best = 0;
    for (int i = 1; i < n; i++)
        if (x[i] > x[best]) best = i;
    return best;
}

static inline float largest(const float *x, int n)
{
    return x[argmax(x, n)];
}

static inline void normalise(float *x, int n)
{
    float total = sum(x, n);
    for (int i = 0; i < n; i++) x[i] /= total;
}

static inline void softmax(float *x, int n)
{
    float top = largest(x, n);
    for (int i = 0; i < n; i++) x[i] = expf(x[i] - top);
    normalise(x, n);
}

/* For x >= 0. It spares the flash that powf takes. */
static inline float power(float x, float exponent)
{
    return x > 0 ? expf(exponent * logf(x)) : 0;
}
