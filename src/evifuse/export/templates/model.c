#include "{{ p }}_model.h"

#include <math.h>
#include <string.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "NAN marks a missing reading, so compile this file without -ffast-math"
#endif
#ifdef __clang__
#pragma clang diagnostic ignored "-Wunused-function"
#endif

typedef {{ p }}_reading reading;

{% for name, size in program.sizes.items() %}
#define {{ name }} {{ size }}
{% endfor %}

{% for template in program.templates %}
#include "{{ template }}"
{% endfor %}

/* The model's numbers. */

{{ program.data }}

{% for all, names in [
    ("columns", columns), ("classes", classes), ("sensors", parts | map(attribute="sensor"))
] %}
const char *const {{ p }}_{{ all }}[{{ P }}_{{ all | upper }}] = {
{% for name in names %}
    {{ name | string }},
{% endfor %}
};
{% endfor %}

{% block api %}
#include "stages.c"
{% if node %}
#include "message.c"
{% endif %}
{% endblock %}
