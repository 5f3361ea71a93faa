/* Breaks a vase near a listener, in pixels, and then plays a plugin's unit. It is both C and C++. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "sounds.h"

#define CHECK(fact) \
    if (!(fact)) return fprintf(stderr, "line %d: %s; last error: %s\n", __LINE__, #fact, hearken_error()), 1

int main(void) {
    const char *plugins[] = {"unit.so", NULL};
    HearkenOptions options;
    memset(&options, 0, sizeof options);
    options.output = HEARKEN_STEPPED;
    options.units_per_metre = 32;
    options.plugins = plugins;
    Hearken *game = hearken_new(&options);
    CHECK(game);
    CHECK(!hearken_load(game, "missing.gaf") && strstr(hearken_error(), "missing.gaf"));
    CHECK(!hearken_load(game, NULL) && !hearken_update(NULL, 0) && !hearken_release(game, 99));
    uint64_t file = hearken_load(game, "game.gaf"), guard = hearken_add_listener(game, 256, 0, 180, 0);
    Vase vase = vase_create(game, file);
    CHECK(file && guard && vase.id);
    CHECK(!hearken_start(game, vase.id, "Smush", NULL, 0) && strstr(hearken_error(), "Smash"));

    hearken_place(game, vase.id, 0, 0, 0);
    vase_set_size(vase, Size_LARGE);
    vase_set_distance(vase, 25);
    vase_smash(vase, 12, true);
    Size size = Size_SMALL;
    int64_t pieces = 0;
    size_t count, heard = 0;
    for (int frame = 0; frame < 240; frame += 1) {
        CHECK(hearken_update(game, 1.0 / 60));
        const HearkenReport *reports = hearken_reports(game, &count);
        for (size_t at = 0; at < count; at += 1) CHECK(vase_sent_broke(vase, &reports[at], &size, &pieces));
        const HearkenPercept *it = hearken_percepts(game, &count);
        for (; count > 0; count -= 1, it += 1) {
            if (it->phase != HEARKEN_ENDED) continue;
            CHECK(it->listener == guard && it->emitter == vase.id && !strncmp(it->category, "impact/glass", 12));
            CHECK(fabs(it->azimuth) < 10 && fabs(it->level_db - 70) < 15 && it->distance > 64);
            heard += 1;
        }
    }
    CHECK(heard == 1 && size == Size_LARGE && pieces == 12);
    CHECK(vase_get_distance(vase) == 10 && vase_get_size(vase) == Size_LARGE);
    vase_release(vase);
    CHECK(!hearken_place(game, vase.id, 0, 0, 0));

    CHECK(hum_create(game, file).id && hearken_update(game, 1) && hearken_update(game, 0.1));
    const float *audio = hearken_audio(game, &count);
    double peak = 0;
    for (size_t at = 0; at < 2 * count; at += 1) peak = fmax(peak, audio[at]);
    printf("%d frames, peak %.2f\n", (int)count, peak);
    hearken_free(game);
    return 0;
}
