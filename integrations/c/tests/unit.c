/* A unit that scales its input. */
#include "hearken_unit.h"

static void reset(void *state, float rate, uint64_t seed) {
    (void)seed;
    *(float *)state = rate / 48000;
}

static void process(void *state, const float *const *inputs, float *const *outputs, uint32_t frames) {
    for (uint32_t at = 0; at < frames; at += 1) outputs[0][at] = inputs[0][at] * inputs[1][0] * *(float *)state;
}

static const HearkenPort inputs[] = {{"in", HEARKEN_PORT_AUDIO, 0}, {"by", HEARKEN_PORT_FLOAT, 0.5f}};
static const HearkenPort outputs[] = {{"out", HEARKEN_PORT_AUDIO, 0}};
static const HearkenUnit unit = {HEARKEN_UNIT_VERSION, "Shrink", "", inputs, 2, outputs, 1, sizeof(float), reset, process};

#ifndef UNIT_COUNT
#define UNIT_COUNT 1
#endif

const HearkenUnit *hearken_unit(uint32_t index) { return index < UNIT_COUNT ? &unit : NULL; }
