//! The state behind a `Hearken *`. C holds ids instead of pointers into it, so a stale handle is an error, not a crash.

use std::collections::{HashMap, HashSet};

use hearken::acoustics::DoorId;
use hearken::{Compiled, ListenerId, SoundObject};

use crate::error::ApiError;
use crate::ffi::catch_errors;
use crate::types::{EventBuffer, encode_id};

/// An instance of the runtime: its sound objects, its level and its listeners.
pub struct Hearken {
    pub runtime: hearken::Hearken,
    pub files: HandleTable<Compiled>,
    pub objects: HandleTable<SoundObject>,
    pub doors: HandleTable<DoorId>,
    /// The listeners that are not attached to an object, and so exist until C removes them.
    pub unattached_listeners: HashSet<ListenerId>,
    pub events: EventBuffer,
    /// The latest id of a file or a door. Objects and listeners use the ids that the runtime assigns.
    last_id: u64,
}

impl Hearken {
    pub fn new(runtime: hearken::Hearken) -> Self {
        Self {
            runtime,
            files: HandleTable::new("file"),
            objects: HandleTable::new("object"),
            doors: HandleTable::new("door"),
            unattached_listeners: HashSet::new(),
            events: EventBuffer::default(),
            last_id: 0,
        }
    }

    /// Stores `file`, and returns its id.
    pub fn add_file(&mut self, file: Compiled) -> u64 {
        self.last_id += 1;
        self.files.insert(self.last_id, file)
    }

    /// Stores `door`, and returns its id.
    pub fn add_door(&mut self, door: DoorId) -> u64 {
        self.last_id += 1;
        self.doors.insert(self.last_id, door)
    }

    /// Converts a listener's id from C, as the inverse of [`encode_id`]. It fails if that listener does not exist.
    pub fn find_listener(&mut self, id: u64) -> Result<ListenerId, ApiError> {
        // Borrowing the hearing waits for its worker thread, which a call in every frame should not.
        let exists = |listener: &ListenerId| {
            self.unattached_listeners.contains(listener) || self.runtime.hearing().listener(*listener).is_some()
        };
        id.checked_sub(1).map(ListenerId).filter(exists).ok_or(ApiError::UnknownId { kind: "listener", id })
    }

    /// Stores `object`, and returns its id.
    pub fn add_object(&mut self, object: SoundObject) -> u64 {
        self.objects.insert(encode_id(object.id().0), object)
    }
}

/// Maps the ids that C holds to values of one kind.
pub struct HandleTable<T> {
    /// The name of the kind, for error messages.
    kind: &'static str,
    values: HashMap<u64, T>,
}

impl<T> HandleTable<T> {
    fn new(kind: &'static str) -> Self {
        Self { kind, values: HashMap::new() }
    }

    /// Stores `value` under `id`, and returns `id`.
    fn insert(&mut self, id: u64, value: T) -> u64 {
        self.values.insert(id, value);
        id
    }

    pub fn get(&self, id: u64) -> Result<&T, ApiError> {
        self.values.get(&id).ok_or(ApiError::UnknownId { kind: self.kind, id })
    }

    pub fn remove(&mut self, id: u64) -> Result<T, ApiError> {
        self.values.remove(&id).ok_or(ApiError::UnknownId { kind: self.kind, id })
    }

    pub fn clear(&mut self) {
        self.values.clear();
    }
}

/// Runs `operation` on `game` inside [`catch_errors`]. A null `game` is an error.
pub fn with_game<T: Default>(
    game: Option<&mut Hearken>,
    operation: impl FnOnce(&mut Hearken) -> Result<T, ApiError>,
) -> T {
    catch_errors(|| operation(game.ok_or(ApiError::NullPointer { parameter: "game" })?))
}
