/* Checks that invalid arguments fail with a message that names the cause, and that the instance stays usable. */
#include <stdio.h>
#include <string.h>

#include "hearken.h"

#define CHECK(condition)                                                                             \
    do {                                                                                             \
        if (!(condition)) {                                                                          \
            fprintf(stderr, "line %d: %s; last error: %s\n", __LINE__, #condition, hearken_error()); \
            return 1;                                                                                \
        }                                                                                            \
    } while (0)

#define CHECK_FAILURE(call, expected_message) CHECK(!(call) && strstr(hearken_error(), expected_message))

int main(void) {
    HearkenOptions options;
    memset(&options, 0, sizeof options);
    options.output = 9;
    CHECK_FAILURE(hearken_new(&options), "`output` must be a `HearkenOutput` constant, got 9");
    options.output = HEARKEN_TO_HOST;
    Hearken *game = hearken_new(&options);
    CHECK(game);

    CHECK_FAILURE(hearken_update(NULL, 0), "`game` is NULL");
    CHECK_FAILURE(hearken_load(game, NULL), "`path` is NULL");
    CHECK_FAILURE(hearken_load(game, "\xff"), "`path` is not valid UTF-8");
    CHECK_FAILURE(hearken_load_bank(game, "empty.bank", NULL, 1), "`bytes` is NULL");
    CHECK_FAILURE(hearken_reports(game, NULL), "`count` is NULL");
    CHECK_FAILURE(hearken_set_door(game, 7, 0.5), "no door with the id 7");
    CHECK_FAILURE(hearken_remove_listener(game, 0), "no listener with the id 0");
    uint64_t guard = hearken_add_listener(game, 0, 0, 0, 0);
    CHECK(hearken_move_listener(game, guard, 1, 0, 0) && hearken_remove_listener(game, guard));
    CHECK_FAILURE(hearken_move_listener(game, guard, 2, 0, 0), "no listener with the id");
    CHECK_FAILURE(hearken_remove_listener(game, guard), "no listener with the id");
    CHECK_FAILURE(hearken_set_hearing_budget(game, -1), "got -1");

    uint64_t file = hearken_load(game, "counter.gaf");
    uint64_t counter = hearken_create(game, file, "Counter", NULL);
    CHECK(file && counter && hearken_unload(game, file));
    CHECK_FAILURE(hearken_create(game, file, "Counter", NULL), "no file with the id");
    CHECK_FAILURE(hearken_set(game, counter, "count", hearken_value(7, 0, 0, "")), "got 7");
    CHECK_FAILURE(hearken_set(game, counter, "count", hearken_text(NULL)), "`text` is NULL");
    CHECK(hearken_set(game, counter, "count", hearken_integer(5)));
    HearkenValue missing_value = hearken_get(game, counter, "missing");
    CHECK(missing_value.kind == HEARKEN_INTEGER && missing_value.integer == 0 && missing_value.text[0] == '\0');

    HearkenRenderer *renderer = hearken_take_renderer(game);
    CHECK(renderer);
    CHECK_FAILURE(hearken_take_renderer(game), "only once");
    float samples[2 * 128];
    CHECK(!hearken_render(NULL, samples, 128, 2) && !hearken_render(renderer, NULL, 128, 2));
    CHECK(!hearken_render(renderer, samples, 128, 0) && !hearken_render(renderer, samples, SIZE_MAX, 2));
    CHECK(hearken_update(game, 0) && hearken_render(renderer, samples, 128, 2));
    CHECK(hearken_get(game, counter, "count").integer == 5);

    CHECK(hearken_stop_all_on_object(game, counter, 0) && hearken_stop_all_on_clock(game, "World", 0.1));
    CHECK(hearken_stop_all_on_bus(game, "Master", 0.1));
    CHECK_FAILURE(hearken_stop_all_on_object(game, 99, 0), "no object with the id 99");
    CHECK_FAILURE(hearken_stop_all_on_clock(game, "Level", 0), "got \"Level\"");
    CHECK_FAILURE(hearken_stop_all_on_bus(game, "Sfx", 0), "Sfx");

    CHECK(hearken_release(game, counter));
    CHECK_FAILURE(hearken_release(game, counter), "no object with the id");
    hearken_free_renderer(renderer);
    hearken_free(game);
    hearken_free_renderer(NULL);
    hearken_free(NULL);
    return 0;
}
