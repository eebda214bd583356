/* Start-up and semihosting for QEMU's mps2-an386, a Cortex-M4. It ends by writing the bytes of
 * stack that were used and the ticks that were counted.
 */

#include "board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define CPACR REGISTER(0xE000ED88)
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define SYSTICK_VALUE REGISTER(0xE000E018)
#define UNTOUCHED 0xDEADBEEFu

enum { SYS_OPEN = 1, SYS_WRITE0 = 4, SYS_READ = 6, SYS_EXIT = 0x18 };

extern uint32_t data_image[], data_start[], data_end[], bss_end[], stack_top[];
static uint32_t input, started, ticks;

static uint32_t host(uint32_t call, const void *argument)
{
    register uint32_t r0 __asm__("r0") = call;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

int read_input(void *bytes, uint32_t size)
{
    uint32_t request[] = {input, (uint32_t)bytes, size};
    return host(SYS_READ, request) == 0;
}

void write_line(const char *text)
{
    host(SYS_WRITE0, text);
    host(SYS_WRITE0, "\n");
}

void write_number(uint32_t number)
{
    char digits[11] = "", *first = digits + 10;
    do *--first = (char)('0' + number % 10);
    while (number /= 10);
    write_line(first);
}

void start_counting(void)
{
    started = SYSTICK_VALUE;
}

void stop_counting(void)
{
    ticks += (started - SYSTICK_VALUE) & 0xFFFFFF;
}

static void fault(void)
{
    host(SYS_EXIT, (void *)0x20023);
}

void reset(void)
{
    uint32_t *word, *stack, request[] = {(uint32_t)"input", 1, 5};
    CPACR |= 0xFu << 20; /* Turn on the floating-point unit. */
    __asm__ volatile("isb; mov %0, sp" : "=r"(stack));
    for (word = data_start; word < data_end; word++) *word = data_image[word - data_start];
    for (; word < bss_end; word++) *word = 0;
    for (; word < stack; word++) *(volatile uint32_t *)word = UNTOUCHED;
    SYSTICK_RELOAD = 0xFFFFFF;
    SYSTICK_CONTROL = 5;
    input = host(SYS_OPEN, request);
    run();
    for (word = bss_end; *word == UNTOUCHED;) word++;
    write_number((uint32_t)stack_top - (uint32_t)word);
    write_number(ticks);
    host(SYS_EXIT, (void *)0x20026);
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
