/* Times a frame of a game through the C API, in which each object is moved and has a variable set.
 *
 *   cargo build --release -p hearken-c
 *   cc -O2 -Iintegrations/c/include benches/calls.c -Ltarget/release -lhearken_c -o target/calls
 *   LD_LIBRARY_PATH=target/release target/calls
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "hearken.h"

int main(void) {
    for (int count = 100; count <= 10000; count *= 10) {
        HearkenOptions options = {.output = HEARKEN_TO_NOWHERE};
        Hearken *game = hearken_new(&options);
        uint64_t file = hearken_load(game, "scripts/footsteps.gaf"), *objects = calloc(count, sizeof *objects);
        for (int at = 0; at < count; at += 1) objects[at] = hearken_create(game, file, "Footsteps", NULL);
        hearken_update(game, 1.0 / 60);
        clock_t began = clock();
        for (int frame = 0; frame < 100; frame += 1) {
            for (int at = 0; at < count; at += 1) {
                HearkenValue speed = hearken_float(0.001 * frame);
                if (!hearken_place(game, objects[at], at % 100, frame, 0) || !hearken_set(game, objects[at], "speed", speed)) {
                    return fprintf(stderr, "%s\n", hearken_error()), 1;
                }
            }
            hearken_update(game, 1.0 / 60);
        }
        printf("%5d objects: %.0f ns for each in a frame\n", count, 1e7 * (clock() - began) / CLOCKS_PER_SEC / count);
        hearken_free(game);
        free(objects);
    }
}
