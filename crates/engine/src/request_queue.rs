//! Calls on objects that wait for the next update, from handles on any thread and from the engine itself.

use std::sync::Arc;

use crossbeam::channel::{Receiver, Sender, unbounded};
use hearken_core::time::Frame;
use hearken_core::types::EmitterId;
use hearken_vm::Variable;

use crate::Report;
use crate::journal::{DirectRequest, ObjectRequest};
use crate::messages::{ObjectParts, Probe};

pub enum Request {
    Create(ObjectParts),
    /// Indices refer to the handle's version of the script. A request with no frame is due at once.
    Handle(Option<Frame>, ObjectRequest),
    /// The shared variable with this index has a pending write, whose value is read at the update.
    PendingWrite(u16, Arc<Variable>),
    Direct(DirectRequest),
    Probe(Box<Probe>),
}

pub struct QueuedRequest {
    pub object: EmitterId,
    pub request: Request,
    /// `false` if the request was made under `Engine::run_unrecorded`.
    pub is_recorded: bool,
}

/// One FIFO for all objects, so that calls take effect in the order in which they were made.
pub struct RequestQueue {
    sender: Sender<QueuedRequest>,
    receiver: Receiver<QueuedRequest>,
    /// Reports of rejected requests, which the next update returns.
    pub fault_reports: Vec<Report>,
}

impl RequestQueue {
    pub fn new() -> Self {
        let (sender, receiver) = unbounded();
        Self { sender, receiver, fault_reports: Vec::new() }
    }

    pub fn create_sender(&self) -> Sender<QueuedRequest> {
        self.sender.clone()
    }

    pub fn push(&self, request: QueuedRequest) {
        // Sending cannot fail, since `self` owns the receiver.
        let _ = self.sender.send(request);
    }

    pub fn pop(&self) -> Option<QueuedRequest> {
        self.receiver.try_recv().ok()
    }
}
