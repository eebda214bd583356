/* JSON without printf, whose floats take more flash than a small model. */

typedef struct {
    char *text;
    size_t size, length; /* The length goes on counting when the text is full. */
} writer;

static void put_char(writer *out, int c)
{
    if (out->length < out->size) out->text[out->length] = (char)c;
    out->length++;
}

static void put(writer *out, const char *text)
{
    while (*text) put_char(out, *text++);
}

static void put_string(writer *out, const char *text)
{
    put_char(out, '"');
    for (; *text; text++) {
        unsigned char c = (unsigned char)*text;
        if (c < 32) {
            put(out, c < 16 ? "\\u000" : "\\u001");
            put_char(out, "0123456789abcdef"[c % 16]);
            continue;
        }
        if (c == '"' || c == '\\') put_char(out, '\\');
        put_char(out, c);
    }
    put_char(out, '"');
}

/* number / 10^decimals, with no more zeros at its end than one after the point. */
static void put_decimal(writer *out, int64_t number, int decimals)
{
    char digits[24];
    int count = 0, last = 0;
    uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    for (; rest || count <= decimals; rest /= 10) digits[count++] = (char)('0' + rest % 10);
    while (last < decimals - 1 && digits[last] == '0') last++;
    if (number < 0) put_char(out, '-');
    while (count > last) {
        if (count == decimals) put_char(out, '.');
        put_char(out, digits[--count]);
    }
}

/* A number from 0 to 1 in significant digits, so that a tiny doubt never becomes certainty. */
static void put_share(writer *out, float share, int significant)
{
    int exponent = 0;
    int32_t unit = 1;
    if (!(share > 0)) {
        put_char(out, '0');
        return;
    }
    for (int i = 1; i < significant; i++) unit *= 10;
    for (share = lesser(share, 1); share * unit < unit - 0.05f; share *= 10) exponent++;
    int32_t digits = (int32_t)(share * unit + 0.5f);
    if (exponent <= 5) {
        put_decimal(out, digits, significant - 1 + exponent);
        return;
    }
    put_decimal(out, digits % unit ? digits : digits / unit, digits % unit ? significant - 1 : 0);
    put(out, "e-");
    put_decimal(out, exponent, 0);
}

/* End the text, and return its length. One that did not fit is left empty. */
static size_t finish(writer *out)
{
    size_t length = out->length < out->size ? out->length : 0;
    if (out->size) out->text[length] = 0;
    return length;
}
