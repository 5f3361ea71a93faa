/* Asserts the constants and the 64-bit struct layouts of version 0.1.0, which compiled games depend on. */
#include <assert.h>

#include "hearken.h"

static_assert(HEARKEN_TO_SPEAKER == 0 && HEARKEN_TO_HOST == 1, "outputs");
static_assert(HEARKEN_STEPPED == 2 && HEARKEN_TO_NOWHERE == 3, "outputs");
static_assert(HEARKEN_INTEGER == 0 && HEARKEN_FLOAT == 1 && HEARKEN_BOOL == 2 && HEARKEN_TEXT == 3, "value kinds");
static_assert(HEARKEN_SECONDS == 4 && HEARKEN_DECIBELS == 5 && HEARKEN_BEATS == 6, "value kinds");
static_assert(HEARKEN_EVENT == 0 && HEARKEN_PRINT == 1 && HEARKEN_FAULT == 2, "report kinds");
static_assert(HEARKEN_GONE == 3 && HEARKEN_TROUBLE == 4, "report kinds");
static_assert(HEARKEN_NOTICED == 0 && HEARKEN_REVISED == 1 && HEARKEN_ENDED == 2, "phases");

#if UINTPTR_MAX == UINT64_MAX
#define ASSERT_SIZE(type, size) static_assert(sizeof(type) == (size), #type)
#define ASSERT_FIELD(type, field, offset, size) \
    static_assert(offsetof(type, field) == (offset) && sizeof(((type *)0)->field) == (size), #type "." #field)

ASSERT_SIZE(HearkenOptions, 72);
ASSERT_FIELD(HearkenOptions, output, 0, 4);
ASSERT_FIELD(HearkenOptions, rate, 4, 4);
ASSERT_FIELD(HearkenOptions, seed, 8, 8);
ASSERT_FIELD(HearkenOptions, units_per_metre, 16, 8);
ASSERT_FIELD(HearkenOptions, corner_x, 24, 8);
ASSERT_FIELD(HearkenOptions, corner_y, 32, 8);
ASSERT_FIELD(HearkenOptions, is_y_up, 40, 1);
ASSERT_FIELD(HearkenOptions, hears_on_worker, 41, 1);
ASSERT_FIELD(HearkenOptions, watches, 42, 1);
ASSERT_FIELD(HearkenOptions, known, 48, 8);
ASSERT_FIELD(HearkenOptions, recording, 56, 8);
ASSERT_FIELD(HearkenOptions, plugins, 64, 8);

ASSERT_SIZE(HearkenValue, 32);
ASSERT_FIELD(HearkenValue, kind, 0, 4);
ASSERT_FIELD(HearkenValue, integer, 8, 8);
ASSERT_FIELD(HearkenValue, number, 16, 8);
ASSERT_FIELD(HearkenValue, text, 24, 8);

ASSERT_SIZE(HearkenReport, 40);
ASSERT_FIELD(HearkenReport, kind, 0, 4);
ASSERT_FIELD(HearkenReport, object, 8, 8);
ASSERT_FIELD(HearkenReport, text, 16, 8);
ASSERT_FIELD(HearkenReport, values, 24, 8);
ASSERT_FIELD(HearkenReport, value_count, 32, 8);

ASSERT_SIZE(HearkenPercept, 112);
ASSERT_FIELD(HearkenPercept, listener, 0, 8);
ASSERT_FIELD(HearkenPercept, emitter, 8, 8);
ASSERT_FIELD(HearkenPercept, emission, 16, 8);
ASSERT_FIELD(HearkenPercept, phase, 24, 4);
ASSERT_FIELD(HearkenPercept, is_unfamiliar, 28, 1);
ASSERT_FIELD(HearkenPercept, category, 32, 8);
ASSERT_FIELD(HearkenPercept, tag, 40, 8);
ASSERT_FIELD(HearkenPercept, seconds, 48, 8);
ASSERT_FIELD(HearkenPercept, level_db, 56, 8);
ASSERT_FIELD(HearkenPercept, salience, 64, 8);
ASSERT_FIELD(HearkenPercept, azimuth, 72, 8);
ASSERT_FIELD(HearkenPercept, distance, 80, 8);
ASSERT_FIELD(HearkenPercept, x, 88, 8);
ASSERT_FIELD(HearkenPercept, y, 96, 8);
ASSERT_FIELD(HearkenPercept, confidence, 104, 8);
#endif
