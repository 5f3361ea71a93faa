/* The interface of a plugin: a dynamic library that provides units for patches. It need not link to hearken. */
#ifndef HEARKEN_UNIT_H
#define HEARKEN_UNIT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HEARKEN_UNIT_VERSION 1

enum { HEARKEN_PORT_AUDIO, HEARKEN_PORT_FLOAT, HEARKEN_PORT_TRIGGER };

typedef struct {
    const char *name;
    /* A `HEARKEN_PORT_` constant. */
    uint32_t kind;
    /* The default value of a float port that is not connected. */
    float usual;
} HearkenPort;

/* The descriptor of a unit. It and everything that it points to must have static lifetime.
 * A unit whose first input is audio ends when that input ends. */
typedef struct {
    /* `HEARKEN_UNIT_VERSION`. */
    uint32_t version;
    const char *name;
    const char *doc;
    const HearkenPort *inputs;
    uint32_t input_count;
    /* There must be at least one output, and all outputs must be audio. */
    const HearkenPort *outputs;
    uint32_t output_count;
    /* The size of each voice's state, up to 16 MiB. It may be copied or moved, so it must not point into itself. */
    size_t state_bytes;
    /* `reset` and `process` run on the audio thread, so they must not allocate, lock or throw.
     * The state is zeroed before `reset`. */
    void (*reset)(void *state, float rate, uint64_t seed);
    /* An audio port has `frames` samples. Any other port has one value, which for a trigger is 0 unless it fires. */
    void (*process)(void *state, const float *const *inputs, float *const *outputs, uint32_t frames);
} HearkenUnit;

/* The plugin defines this function. It is called with `index` 0, 1, 2 and so on, until it returns NULL. */
const HearkenUnit *hearken_unit(uint32_t index);

#ifdef __cplusplus
}
#endif
#endif
