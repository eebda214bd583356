/* What a program on the emulated board may use. It defines `run`. */

#include <stdint.h>

void run(void);

/* Read from the host's file `input`, and return whether there was enough. */
int read_input(void *bytes, uint32_t size);
void write_line(const char *text);
void write_number(uint32_t number);

/* The instructions between these two calls are counted. */
void start_counting(void);
void stop_counting(void);
