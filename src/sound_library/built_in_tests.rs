//! Synthesizes the built-in library, and checks that `built_in.sounds` is up to date.

use hearken_core::decibels::Decibels;
use hearken_core::time::SampleRate;
use hearken_engine::{Engine, Settings};
use hearken_hearing::Packets;
use hearken_project::Project;

use super::{SoundLibrary, TAKE_COUNT};

/// Each built-in sound's path, its reference level in dB SPL at 1 m, its patch, and the calls that play it.
const BUILT_IN_SOUNDS: [(&str, f64, &str, &str); 27] = [
    ("footstep/wood", 60.0, "Footstep", "sound.SetSurface(Wood); sound.Trigger();"),
    ("footstep/metal", 65.0, "Footstep", "sound.SetSurface(Metal); sound.Trigger();"),
    ("footstep/grass", 55.0, "Footstep", "sound.SetSurface(Grass); sound.Trigger();"),
    ("footstep/gravel", 60.0, "Footstep", "sound.SetSurface(Gravel); sound.Trigger();"),
    ("footstep/snow", 55.0, "Footstep", "sound.SetSurface(Snow); sound.Trigger();"),
    ("footstep/puddle", 60.0, "Footstep", "sound.SetSurface(Puddle); sound.Trigger();"),
    ("impact/metal", 85.0, "Impact", "sound.SetMaterial(Metal); sound.Trigger();"),
    ("impact/wood", 80.0, "Impact", "sound.Trigger();"),
    ("gunshot", 140.0, "Gunshot", "sound.Trigger();"),
    ("voice/shout", 85.0, "Voice", "sound.Trigger();"),
    ("voice/scream", 95.0, "Voice", "sound.SetSize(0.3); sound.SetDistress(1); sound.Trigger();"),
    ("animal/bird", 70.0, "Bird", "sound.Trigger();"),
    ("footstep/hard", 60.0, "Footstep", "sound.SetHardness(0.9); sound.Trigger();"),
    ("footstep/firm", 60.0, "Footstep", "sound.Trigger();"),
    ("footstep/soft", 55.0, "Footstep", "sound.SetHardness(0.1); sound.Trigger();"),
    ("impact/glass/small", 85.0, "Glass", "sound.SetSize(0.15); sound.Trigger();"),
    ("impact/glass/medium", 85.0, "Glass", "sound.Trigger();"),
    ("impact/glass/large", 90.0, "Glass", "sound.SetSize(0.85); sound.Trigger();"),
    ("music/drum/kick", 85.0, "Takim", "sound.NoteOn(36);"),
    ("music/drum/snare", 85.0, "Takim", "sound.NoteOn(38);"),
    ("music/drum/hat", 75.0, "Takim", "sound.NoteOn(42);"),
    ("music/drum/tom", 85.0, "Takim", "sound.NoteOn(45);"),
    ("music/drum/cymbal", 85.0, "Takim", "sound.NoteOn(49);"),
    ("music/string/bass", 70.0, "StringSynth", "sound.NoteOn(40);"),
    ("music/string/low", 70.0, "StringSynth", "sound.NoteOn(52);"),
    ("music/string/middle", 70.0, "StringSynth", "sound.NoteOn(64);"),
    ("music/string/high", 70.0, "StringSynth", "sound.NoteOn(76);"),
];
/// Recognition uses the first second of a sound, which may follow a short silence.
const RENDERED_SECONDS: f64 = 1.1;

fn synthesize_library() -> SoundLibrary {
    let mut project = Project::new();
    let mut library = SoundLibrary::new();
    let rate = SampleRate::STANDARD;
    let (mut engine, mut renderer) = Engine::new(Settings { rate, objects: 64, is_live: false, ..Settings::default() });
    let mut frames = vec![[0.0; 2]; rate.frames(RENDERED_SECONDS) as usize];
    for (path, level, patch, calls) in BUILT_IN_SOUNDS {
        let file = format!("{path}.gaf");
        let init = format!("event Init() {{ {calls} next = 1::s; sound.Stop(); }}");
        let text = format!("soundobject {{ source sound = \"{patch}\" -> Master; {init} }}");
        let compiled = project.embed(&file, &text).compile(&file).unwrap();
        for _ in 0..TAKE_COUNT {
            let _object = engine.create(&compiled.scripts[0]).unwrap();
            engine.update();
            renderer.render(&mut frames);
            let mono = frames.iter().map(|[left, right]| left + right);
            let samples: Vec<f32> = mono.skip_while(|sample| *sample == 0.0).collect();
            library.add(path, &Packets::of_samples(&samples, rate.hertz()), Some(Decibels(level)));
        }
    }
    library
}

/// Returns each take's path, reference level and band energies.
fn decode_takes(library: &SoundLibrary) -> Vec<(String, f64, Vec<f32>)> {
    use base64::Engine;

    let file: serde_json::Value = serde_json::from_str(&library.to_text()).unwrap();
    let decode_take = |take: &serde_json::Value| {
        let bytes = base64::prelude::BASE64_STANDARD.decode(take["packets"].as_str().unwrap()).unwrap();
        let energies = bytes.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
        (take["path"].to_string(), take["level"].as_f64().unwrap(), energies)
    };
    file["takes"].as_array().unwrap().iter().map(decode_take).collect()
}

#[test]
fn embedded_library_matches_built_in_patches() {
    const HELP: &str = "regenerate it with `HEARKEN_UPDATE_SOUNDS=1 cargo test -p hearken --lib embedded_library`";
    let synthesized = synthesize_library();
    if std::env::var_os("HEARKEN_UPDATE_SOUNDS").is_some() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/sound_library/built_in.sounds");
        std::fs::write(path, synthesized.to_text()).unwrap();
        return;
    }
    let embedded_takes = decode_takes(&SoundLibrary::built_in());
    let expected_takes = decode_takes(&synthesized);
    assert_eq!(embedded_takes.len(), expected_takes.len(), "{HELP}");
    for ((path, level, energies), (expected_path, expected_level, expected)) in
        embedded_takes.iter().zip(&expected_takes)
    {
        assert_eq!((path, level, energies.len()), (expected_path, expected_level, expected.len()), "{HELP}");
        // Instruction sets round differently, so energies are compared to 1% of the take's total.
        let error: f32 = energies.iter().zip(expected).map(|(actual, expected)| (actual - expected).abs()).sum();
        assert!(error <= 0.01 * expected.iter().sum::<f32>(), "{path} is out of date; {HELP}");
    }
}
