// The C and C++ API of hearken: audio and hearing for a game.
//
// - A function that fails returns false, 0 or NULL, and `hearken_error` returns the reason. A stale id is such a
//   failure, and so is a null pointer unless the function accepts one.
// - Strings are NUL-terminated UTF-8. An array has at least as many elements as the count that is passed with it.
// - Returned strings and arrays are valid until the next `hearken_update`.
// - Only one thread at a time may use a `Hearken`.
//
// cbindgen generates this file from the Rust source. To update it, run:
//   HEARKEN_UPDATE_HEADER=1 cargo test -p hearken-c --test header

#ifndef HEARKEN_H
#define HEARKEN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The destination of the audio.
typedef enum {
    // The default audio device, or a silent clock while there is none.
    HEARKEN_TO_SPEAKER,
    // The game's audio thread calls `hearken_render`.
    HEARKEN_TO_HOST,
    // Each update renders its duration for `hearken_audio`, so identical calls give identical results.
    HEARKEN_STEPPED,
    // Like `HEARKEN_STEPPED`, but with no audio output, as suits a server.
    HEARKEN_TO_NOWHERE,
} HearkenOutput;

// The type of a `HearkenValue`.
typedef enum {
    // An integer, in `integer`.
    HEARKEN_INTEGER,
    // A floating-point number, in `number`.
    HEARKEN_FLOAT,
    // A Boolean, in `integer`.
    HEARKEN_BOOL,
    // A string, or the name of a value of a script's enum, in `text`.
    HEARKEN_TEXT,
    // A duration in seconds, in `number`.
    HEARKEN_SECONDS,
    // A level or a gain in decibels, in `number`.
    HEARKEN_DECIBELS,
    // A duration in beats, in `number`.
    HEARKEN_BEATS,
} HearkenValueKind;

// The kind of a `HearkenReport`.
typedef enum {
    // A script sent an output event.
    HEARKEN_EVENT,
    // A script called `Print`.
    HEARKEN_PRINT,
    // A script had a run-time error, or a call to the script was ignored.
    HEARKEN_FAULT,
    // An object was destroyed, after being released and becoming silent. This is its last report.
    HEARKEN_GONE,
    // An error of the audio device, a reload, the recording or one of the game's calls.
    HEARKEN_TROUBLE,
} HearkenReportKind;

// The position of a percept in the sequence of percepts that one listener reports for one sound.
typedef enum {
    // The first percept. Its estimates may be coarse.
    HEARKEN_NOTICED,
    // The listener's estimate changed.
    HEARKEN_REVISED,
    // The last percept.
    HEARKEN_ENDED,
} HearkenPhase;

// An instance of the runtime: its sound objects, its level and its listeners.
typedef struct Hearken Hearken;

// The part of an instance that renders audio on the game's audio thread.
typedef struct HearkenRenderer HearkenRenderer;

// The settings that a game chooses at start-up. A field that is 0 or NULL has its default.
typedef struct {
    // A `HearkenOutput` constant.
    uint32_t output;
    // The sample rate in Hz. The default is 48,000. An audio device uses its own rate.
    uint32_t rate;
    // The seed of the random numbers of scripts, patches and listeners.
    uint64_t seed;
    // The scale of the game's units, in which all positions are given. The default is 1.
    double units_per_metre;
    // The x coordinate of the level's top left corner.
    double corner_x;
    // The y coordinate of the level's top left corner.
    double corner_y;
    // Whether the game's y axis points up, towards the level's top row.
    bool is_y_up;
    // Whether hearing runs on a worker thread between updates, which delays its results by one update.
    bool hears_on_worker;
    // Whether files are reloaded when they are saved.
    bool watches;
    // The sound library of the listeners: a `.sounds` file or a directory. The default is the built-in patches.
    const char *known;
    // The file in which the game's calls are recorded, for `hearken replay`.
    const char *recording;
    // A NULL-terminated array of the paths of dynamic libraries that implement hearken_unit.h.
    const char *const *plugins;
} HearkenOptions;

// An argument of an event, or the value of a shared variable. Its constructors are at the end of this header.
typedef struct {
    // A `HearkenValueKind` constant, which selects one of the other fields.
    uint32_t kind;
    int64_t integer;
    double number;
    const char *text;
} HearkenValue;

// An event from a script, or an error.
typedef struct {
    // A `HearkenReportKind` constant.
    uint32_t kind;
    // The id of the sound object, or 0 for `HEARKEN_TROUBLE`.
    uint64_t object;
    // The name of an output event, or a message.
    const char *text;
    // The arguments of an output event.
    const HearkenValue *values;
    // The number of elements in `values`.
    size_t value_count;
} HearkenReport;

// A listener's estimate of a sound: its level, category and position.
typedef struct {
    // The id of the listener that heard the sound.
    uint64_t listener;
    // The id of the object that made the sound. This is ground truth, not part of the listener's estimate.
    uint64_t emitter;
    // The id of the sound, which all percepts of the sound share.
    uint64_t emission;
    // A `HearkenPhase` constant.
    uint32_t phase;
    // Whether the sound was heard clearly and matches nothing in the sound library.
    bool is_unfamiliar;
    // The recognized path in the sound library, such as "impact/glass", or "" if the sound is unclassified.
    const char *category;
    // The label that the script gave to the sound, or "".
    const char *tag;
    // The time of the estimate.
    double seconds;
    // The level of the loudest 20 ms so far, at the listener.
    double level_db;
    // `level_db` minus the losses to masking and to the listener's filters.
    double salience;
    // The estimated direction of arrival, in degrees to the listener's right.
    double azimuth;
    // The estimated distance, in the game's units.
    double distance;
    // The x coordinate of an unobstructed position that the listener can move to in order to investigate.
    double x;
    // The y coordinate of that position.
    double y;
    // The listener's confidence in the estimated position, from 0 to 1.
    double confidence;
} HearkenPercept;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns the message of this thread's latest failure. It is valid until the thread's next failure.
const char *hearken_error(void);

// Creates an instance. `options` may be NULL, for the defaults.
Hearken *hearken_new(const HearkenOptions *options);

// Destroys an instance. `game` may be NULL.
void hearken_free(Hearken *game);

// Applies the calls since the previous update. Call it once a frame, with the frame's duration.
bool hearken_update(Hearken *game, double seconds);

// Returns the reports of the latest update, and stores their number in `count`.
const HearkenReport *hearken_reports(Hearken *game, size_t *count);

// Returns the percepts of the latest update, and stores their number in `count`.
const HearkenPercept *hearken_percepts(Hearken *game, size_t *count);

// Compiles a script or loads a bank, and returns the file's id.
uint64_t hearken_load(Hearken *game, const char *path);

// Loads an untrusted file, and returns its id. `path` is relative to `directory`, and no file outside that
// directory can be read.
uint64_t hearken_load_mod(Hearken *game, const char *directory, const char *path);

// Loads a bank from `count` bytes in memory, and returns the file's id. `name` identifies the bank in error messages.
uint64_t hearken_load_bank(Hearken *game, const char *name, const uint8_t *bytes, size_t count);

// Unloads a file. The objects that were created from it keep playing.
bool hearken_unload(Hearken *game, uint64_t file);

// Creates the sound object `name` of `file`, and returns its id.
//
// `members` may be NULL. Generated headers pass a NULL-terminated array of the members that the script must have.
uint64_t hearken_create(Hearken *game, uint64_t file, const char *name, const char *const *members);

// Releases an object, whose id becomes stale. The object is destroyed once it is silent.
bool hearken_release(Hearken *game, uint64_t object);

// Plays the sound object `name` of `file` at a position until its events have ended. Returns the id that its reports
// and percepts have. The object need not be released.
uint64_t hearken_play_at(Hearken *game, uint64_t file, const char *name, double x, double y);

// Starts an event of an object with `count` arguments. `arguments` may be NULL if `count` is 0.
bool hearken_start(Hearken *game, uint64_t object, const char *event, const HearkenValue *arguments, size_t count);

// Sets a shared variable of an object.
bool hearken_set(Hearken *game, uint64_t object, const char *variable, HearkenValue value);

// Returns the value of a shared variable of an object. On failure, returns the integer 0 with an empty `text`.
HearkenValue hearken_get(Hearken *game, uint64_t object, const char *variable);

// Sets the volume of a bus, from 0 to 1, as on a slider.
bool hearken_set_volume(Hearken *game, const char *bus, double volume);

// Sets the highest true peak of the output, from -60 to 0 dBTP. The default is 0.
bool hearken_set_limiter_ceiling(Hearken *game, double ceiling);

// Fades the weight of a mix snapshot to `amount`, from 0 to 1, over `seconds`.
bool hearken_blend_snapshot(Hearken *game, const char *snapshot, double amount, double seconds);

// Returns the interleaved stereo audio of the latest update, if the output is `HEARKEN_STEPPED`, and stores the number
// of frames in `frames`.
const float *hearken_audio(Hearken *game, size_t *frames);

// Returns the renderer, if the output is `HEARKEN_TO_HOST`. It can be taken only once, and may be used on a different
// thread from `game`.
HearkenRenderer *hearken_take_renderer(Hearken *game);

// Writes `frames * channels` samples to `interleaved`.
//
// An invalid argument returns false without setting `hearken_error`, which would allocate on the audio thread.
bool hearken_render(HearkenRenderer *renderer, float *interleaved, size_t frames, size_t channels);

// Destroys a renderer. `renderer` may be NULL.
void hearken_free_renderer(HearkenRenderer *renderer);

// Fades out every sound of an object over `seconds`, and ends its running events. Paused sounds end at once.
//
// `object` may be released, or from `hearken_play_at`. It is an error if the object has been destroyed.
bool hearken_stop_all_on_object(Hearken *game, uint64_t object, double seconds);

// Does what `hearken_stop_all_on_object` does, for every object on `clock`: "World", "Music" or "Menu".
bool hearken_stop_all_on_clock(Hearken *game, const char *clock, double seconds);

// Fades out every sound on a bus and its descendants over `seconds`. An object that plays only on those buses also
// ends its running events.
bool hearken_stop_all_on_bus(Hearken *game, const char *bus, double seconds);

// Sets the position and the direction of an object. Listeners hear the object from then on.
//
// Every `facing` is an angle in degrees, from the x axis towards the y axis.
bool hearken_place(Hearken *game, uint64_t object, double x, double y, double facing);

// Sets the position and the direction of the player, for whom the audio is mixed.
bool hearken_set_player(Hearken *game, double x, double y, double facing);

// Adds a listener, and returns its id. Unless `object` is 0, the listener is attached to that object: it follows the
// object and ignores the object's sounds.
uint64_t hearken_add_listener(Hearken *game, double x, double y, double facing, uint64_t object);

// Moves a listener that is not attached to an object.
bool hearken_move_listener(Hearken *game, uint64_t listener, double x, double y, double facing);

// Removes a listener.
bool hearken_remove_listener(Hearken *game, uint64_t listener);

// Replaces the level with the one in the file `path`, or with free field if `path` is NULL. Doors, propagating sounds
// and the listeners' memories are dropped.
bool hearken_set_level(Hearken *game, const char *path, double metres_per_cell);

// Limits the time that hearing takes in each update. 0 removes the limit. Work that exceeds the budget is deferred to
// later updates, not dropped.
bool hearken_set_hearing_budget(Hearken *game, double seconds);

// Sets the level of background noise.
bool hearken_set_ambient(Hearken *game, double level_db);

// Adds an open wooden door between two points, and returns its id.
uint64_t hearken_add_door(Hearken *game, double from_x, double from_y, double to_x, double to_y);

// Sets the openness of a door, from 0 (closed) to 1 (open).
bool hearken_set_door(Hearken *game, uint64_t door, double openness);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

// Constructors of `HearkenValue`.
static inline HearkenValue hearken_value(uint32_t kind, int64_t integer, double number, const char *text) {
    HearkenValue value = {kind, integer, number, text};
    return value;
}
static inline HearkenValue hearken_integer(int64_t value) { return hearken_value(HEARKEN_INTEGER, value, 0, ""); }
static inline HearkenValue hearken_float(double value) { return hearken_value(HEARKEN_FLOAT, 0, value, ""); }
static inline HearkenValue hearken_bool(bool value) { return hearken_value(HEARKEN_BOOL, value, 0, ""); }
static inline HearkenValue hearken_text(const char *value) { return hearken_value(HEARKEN_TEXT, 0, 0, value); }
static inline HearkenValue hearken_seconds(double value) { return hearken_value(HEARKEN_SECONDS, 0, value, ""); }
static inline HearkenValue hearken_decibels(double value) { return hearken_value(HEARKEN_DECIBELS, 0, value, ""); }

#endif  // HEARKEN_H
