//! The game-thread half of an engine.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use hearken_core::percepts::Percept;
use hearken_core::rng::derive_seed;
use hearken_core::time::{Clock, Frame, SampleRate};
use hearken_core::types::EmitterId;
use hearken_script::ir::object::MAX_EVENT_SLOTS;
use hearken_script::ir::packed_percept::{HEARD_EVENT, PackedPercept};
use hearken_script::ir::types::Value;
use hearken_script::library::Script;
use hearken_vm::{Instance, Variable};

use crate::command_queue::CommandQueue;
use crate::error::RequestError;
use crate::globals::GlobalTable;
use crate::inbox::RendererInbox;
use crate::inspection::Inspector;
use crate::journal::{CommandOutput, DirectRequest, EngineCommand, Journal, ObjectRequest, Setting};
use crate::messages::{ObjectParts, Status};
use crate::object_table::{ObjectEntry, ObjectTable};
use crate::profiler::Profiler;
use crate::reload::{HandleMigration, ScriptRevisions};
use crate::request_queue::{Request, RequestQueue};
use crate::resources::ResourceAllocator;
use crate::{EngineError, Perspective, Renderer, Settings, SoundObject};

/// Creates sound objects, sends the game's calls to the [`Renderer`], and returns the scripts' reports.
pub struct Engine {
    pub(crate) settings: Settings,
    pub(crate) objects: ObjectTable,
    pub(crate) globals: GlobalTable,
    pub(crate) revisions: ScriptRevisions,
    pub(crate) resources: ResourceAllocator,
    /// The reverberation time last passed to [`Self::set_room`].
    pub(crate) room_decay_seconds: Option<f64>,
    pub(crate) requests: RequestQueue,
    pub(crate) commands: CommandQueue,
    pub(crate) inbox: RendererInbox,
    pub(crate) status: Arc<Status>,
    pub(crate) journal: Journal,
    pub(crate) profiler: Profiler,
    pub(crate) inspector: Inspector,
}

impl Engine {
    /// Creates both halves of an engine. Pass the renderer to a `Speaker`, or to any other consumer of audio.
    pub fn new(settings: Settings) -> (Self, Renderer) {
        if settings.is_live && !hearken_dsp::IS_OPTIMIZED {
            // A closed stderr is no reason to fail.
            let _ = writeln!(std::io::stderr(), "warning: {}", hearken_dsp::UNOPTIMIZED_WARNING);
        }
        let (commands, command_receiver) = CommandQueue::new();
        let (inbox, producers) = RendererInbox::new(&settings);
        let status = Arc::<Status>::default();
        let profiler = Profiler::new(settings.objects as usize);
        let renderer = Renderer::new(&settings, command_receiver, producers, status.clone(), profiler.share_counters());
        let engine = Self {
            settings,
            objects: ObjectTable::new(settings.objects as usize),
            globals: GlobalTable::default(),
            revisions: ScriptRevisions::default(),
            resources: ResourceAllocator::new(settings),
            room_decay_seconds: None,
            requests: RequestQueue::new(),
            commands,
            inbox,
            status,
            journal: Journal::default(),
            profiler,
            inspector: Inspector::default(),
        };
        (engine, renderer)
    }

    /// The sample rate.
    #[doc(alias = "sample_rate")]
    #[inline]
    pub fn rate(&self) -> SampleRate {
        self.settings.rate
    }

    /// The current frame: the first that has not been rendered, and so the earliest on which a call can take effect.
    #[doc(alias = "current_frame")]
    #[inline]
    pub fn now(&self) -> Frame {
        Frame(self.status.next_frame.load(Acquire))
    }

    /// The frame since which the output has been silent, with no script thread or command pending.
    pub fn idle_since(&self) -> Frame {
        if self.commands.is_empty() { Frame(self.status.active_end_frame.load(Relaxed)) } else { self.now() }
    }

    /// The number of running voices, including virtual voices.
    pub fn voice_count(&self) -> usize {
        self.status.voice_count.load(Relaxed) as usize
    }

    /// The number of running voices that are not mixed, because they are too quiet or exceed a voice limit.
    pub fn virtual_voice_count(&self) -> usize {
        self.status.virtual_voice_count.load(Relaxed) as usize
    }

    /// The number of stream underruns: times that a streamed file was silent because it was not read in time.
    #[doc(alias = "underrun_count")]
    pub fn starvation_count(&self) -> u64 {
        self.status.starvation_count.load(Relaxed)
    }

    /// The number of script threads.
    pub fn thread_count(&self) -> usize {
        self.status.thread_count.load(Relaxed) as usize
    }

    /// The number of reports and dry blocks that were dropped because updates did not keep up with a live renderer.
    #[doc(alias = "dropped_count")]
    pub fn lost_count(&self) -> u64 {
        self.status.dropped_count.load(Relaxed)
    }

    /// Allocates an id for an emitter that has no script.
    pub fn new_emitter(&mut self) -> EmitterId {
        let id = self.objects.peek_next_id();
        self.execute_infallible(EngineCommand::NewEmitter(id));
        id
    }

    /// Creates an object. Its `Init` event runs after the next update, before any event that the game starts.
    pub fn create(&mut self, script: &Script) -> Result<SoundObject, EngineError> {
        self.create_at(script, Frame(0))
    }

    /// Creates an object that starts exactly on `frame`, or as soon as possible if `frame` has passed.
    pub fn create_at(&mut self, script: &Script, frame: Frame) -> Result<SoundObject, EngineError> {
        let command = EngineCommand::Create(script, self.objects.peek_next_id(), frame);
        let CommandOutput::Object(object) = self.execute(command)? else {
            unreachable!("`EngineCommand::Create` outputs an object")
        };
        Ok(object)
    }

    /// Applies [`EngineCommand::Create`].
    pub(crate) fn create_object(
        &mut self,
        handle_script: &Script,
        id: EmitterId,
        frame: Frame,
    ) -> Result<SoundObject, EngineError> {
        let script = self.revisions.get_latest(handle_script).clone();
        let previous_global_count = self.globals.len();
        let declarations = script.program().shared.iter();
        let variables: Vec<_> =
            declarations.map(|declaration| self.globals.resolve_variable(declaration)).collect::<Result<_, _>>()?;
        let parts = self.build_object_parts(&script, &variables, self.objects.created_count())?;
        if self.globals.len() > previous_global_count {
            self.journal.record_command(&EngineCommand::DeclareGlobals(&script));
        }

        let is_reloaded = !script.ptr_eq(handle_script);
        let migration = is_reloaded.then(|| HandleMigration::new(handle_script, &script, &variables));
        let handle_variables = match &migration {
            Some(migration) => migration.handle_variables.clone(),
            None => variables.clone(),
        };
        self.objects.insert_new(ObjectEntry {
            id,
            script,
            variables,
            migration,
            start_frame: frame,
            last_command_frame: frame,
            is_released: false,
        });
        self.enqueue_request(id, Request::Create(parts));
        Ok(SoundObject::new(id, handle_script.clone(), handle_variables, self.requests.create_sender()))
    }

    /// Allocates the audio-thread state of an object, whose seed derives from the engine's seed and `seed_index`.
    ///
    /// On success, the object table has a free slot.
    pub(crate) fn build_object_parts(
        &mut self,
        script: &Script,
        variables: &[Arc<Variable>],
        seed_index: u64,
    ) -> Result<ObjectParts, EngineError> {
        self.objects.check_capacity()?;
        let seed = derive_seed(self.settings.seed, seed_index);
        let instance = Instance::new(script, variables.to_vec(), seed).map_err(EngineError::NativeObject)?;
        let mix_indices = self.ensure_mix(script)?;
        let mix_state = self.resources.allocate_object(script, mix_indices, seed, &mut self.commands)?;
        Ok(ObjectParts { instance: Box::new(instance), mix_state: Box::new(mix_state) })
    }

    /// Sets a global shared variable. The variable exists once an object whose script declares it has been created.
    pub fn set_global(&mut self, name: &str, value: impl Into<Value>) -> Result<(), EngineError> {
        let value = self.globals.encode_value(name, &value.into())?;
        self.execute_infallible(EngineCommand::Global(name.to_owned(), value, self.now()));
        Ok(())
    }

    /// Sets an object's spatialization parameters, and whether listeners hear the object. `None` removes its position.
    ///
    /// A `World` calls this for the objects that it places. It has an effect until the object is destroyed, even after
    /// the last handle has been dropped.
    #[doc(alias = "set_spatial_params")]
    pub fn set_perspective(&mut self, object: EmitterId, perspective: Option<Perspective>) {
        let request = if perspective.is_none_or(|perspective| perspective.is_finite()) {
            DirectRequest::SetPerspective(perspective)
        } else {
            RequestError::NonFinitePerspective.into()
        };
        self.execute_infallible(EngineCommand::Direct(object, request));
    }

    /// Sets the perspective of an object whose own motion has changed its distance by `source_metres`. Any other change
    /// of distance counts as the player's motion, which has a different Doppler shift.
    #[doc(hidden)]
    pub fn move_source(&mut self, object: EmitterId, perspective: Perspective, source_metres: f64) {
        if perspective.is_finite() && source_metres.is_finite() {
            let request = DirectRequest::MoveSource(perspective, source_metres);
            self.execute_infallible(EngineCommand::Direct(object, request));
        } else {
            self.set_perspective(object, Some(perspective));
        }
    }

    /// Sends a percept to an object by starting its `Heard` event, if it has one. A `World` calls this for objects that
    /// listen.
    #[doc(alias = "send_percept")]
    pub fn tell(&mut self, object: EmitterId, percept: &Percept) {
        let Some(entry) = self.objects.get(object) else { return };
        let program = entry.script.program();
        let Some(event) = program.find_event(HEARD_EVENT) else { return };
        let mut arguments = [0; MAX_EVENT_SLOTS];
        arguments[..2].copy_from_slice(&PackedPercept::from_percept(percept, &program.strings).to_slots());
        let request = DirectRequest::Script(ObjectRequest::Start(event, arguments));
        self.execute_infallible(EngineCommand::Direct(object, request));
    }

    /// Sets the speed of a clock, up to 100 times, which also scales the pitch of its objects' notes and files.
    ///
    /// A speed of 0 pauses the clock and its objects' audio. Pausing the world clock also pauses listeners.
    pub fn set_clock_speed(&mut self, clock: Clock, speed: f64) -> Result<(), EngineError> {
        if Clock::check_speed(speed).is_err() {
            return Err(EngineError::InvalidClockSpeed { speed });
        }
        self.change_setting(Setting::ClockSpeed(clock, speed));
        Ok(())
    }

    /// Subscribes to the beats of a clock, which [`Self::beats`] then returns.
    #[doc(alias = "subscribe_to_beats")]
    pub fn follow_beats(&mut self, clock: Clock) {
        self.change_setting(Setting::SubscribeToBeats(clock));
    }

    /// Schedules `setting` on the current frame.
    pub(crate) fn change_setting(&mut self, setting: Setting) {
        self.execute_infallible(EngineCommand::Setting(setting, self.now()));
    }
}

#[cfg(test)]
mod tests {
    use hearken_core::decibels::Decibels;

    use super::*;
    use crate::test_support::{EngineFixture, compile_script};
    use crate::{Happening, Radiation};

    #[test]
    fn object_limit_error_is_matchable_and_slot_is_reusable() {
        let file = compile_script("soundobject Empty { event Init() {} }");
        let mut fixture = EngineFixture::with_settings(Settings { objects: 1, ..EngineFixture::settings() });
        let first = fixture.engine.create(&file.scripts[0]).unwrap();
        let Err(EngineError::Create { cause, .. }) = fixture.engine.create(&file.scripts[0]) else {
            panic!("expected `EngineError::Create`")
        };
        assert!(matches!(*cause, EngineError::TooManyObjects { max_count: 1 }));

        drop(first);
        fixture.run_updates(3);
        assert_eq!(fixture.engine.create(&file.scripts[0]).unwrap().id(), EmitterId(2));
    }

    #[test]
    fn invalid_arguments_return_specific_variants() {
        let mut engine = EngineFixture::new().engine;
        assert!(matches!(engine.set_bus_gain("Mastre", Decibels(0.0)), Err(EngineError::UnknownBus { .. })));
        assert!(matches!(engine.set_bus_knob("Master", "x", 1.0, 0.0), Err(EngineError::UnknownBusParameter { .. })));
        assert!(matches!(engine.set_bus_knob("Master", "gain", true, 0.0), Err(EngineError::InvalidValue { .. })));
        assert!(matches!(engine.blend_snapshot("Pause", 1.0, 0.0), Err(EngineError::UnknownSnapshot { .. })));
        assert!(matches!(engine.set_global("wind", 1.0), Err(EngineError::UnknownGlobal { .. })));
        assert!(matches!(engine.set_clock_speed(Clock::World, -1.0), Err(EngineError::InvalidClockSpeed { .. })));
        assert!(matches!(engine.start_event(EmitterId(9), "Hit", &[]), Err(EngineError::UnknownObject { .. })));
        let error = engine.set_volume("Master", f64::NAN).unwrap_err();
        assert_eq!(error.to_string(), "`volume` must be a finite number, got NaN");
    }

    #[test]
    fn non_finite_spatial_params_are_reported_as_faults() {
        let file = compile_script("soundobject Empty { event Init() {} }");
        let mut engine = EngineFixture::new().engine;
        let object = engine.create(&file.scripts[0]).unwrap();
        engine.set_perspective(object.id(), Some(Perspective { distance: f64::NAN, ..Perspective::default() }));
        object.set_radiation(Radiation { far: f64::INFINITY, ..Radiation::default() });
        let actual: Vec<_> = engine.update().into_iter().map(|report| report.what).collect();
        let expected = ["a perspective must be made of finite numbers", "a radiation must be made of finite numbers"]
            .map(|message| Happening::Fault { message: message.to_owned(), chain: Vec::new() });
        assert_eq!(actual, expected);
    }

    #[test]
    fn engine_error_is_send_and_sync() {
        let error: Box<dyn std::error::Error + Send + Sync> = Box::new(EngineError::TooManyBuses { max_count: 256 });
        assert_eq!(error.to_string(), "an engine has at most 256 buses");
    }
}
