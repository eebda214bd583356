#include "says.c"

size_t {{ p }}_message(char *text, size_t size, const {{ p }}_report *report,
    const char *entity, const char *node, int64_t milliseconds, uint32_t seq)
{
    writer out = {text, size, 0};
    put_says(&out, report, entity, node, milliseconds, 3, seq);
    put(&out, "}");
    return finish(&out);
}
