/* A timeline model's node. Its input is each sample's time and then its readings. */

#include "board.h"
#include "evifuse_model.h"

static evifuse_state state;
static evifuse_report report;

static void send(void)
{
    static char text[EVIFUSE_MESSAGE_SIZE + 1];
    static uint32_t seq;
    evifuse_message(text, sizeof text, &report, "1", NULL, 1, seq++);
    write_line(text);
}

void run(void)
{
    int64_t time;
    evifuse_reading readings[EVIFUSE_COLUMNS];
    while (read_input(&time, sizeof time) && read_input(readings, sizeof readings)) {
        start_counting();
        while (evifuse_wait(&state, time, &report)) send();
        if (evifuse_feed(&state, time, readings, &report)) send();
        stop_counting();
    }
}
