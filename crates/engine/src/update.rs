//! One exchange with the renderer: requests are sent, and reports, beats and dry audio are received.

use std::sync::atomic::Ordering::Acquire;

use hearken_core::time::Frame;
use hearken_core::types::{DryBlock, EmitterId};
use hearken_vm::Beat;

use crate::journal::{DirectRequest, EngineCommand, ObjectRequest};
use crate::messages::{Command, Garbage, ObjectCommand};
use crate::request_queue::{QueuedRequest, Request};
use crate::{Engine, Happening, Report};

impl Engine {
    /// The beats that the last update received, for the clocks passed to [`Self::follow_beats`].
    #[inline]
    pub fn beats(&self) -> &[Beat] {
        self.inbox.beats()
    }

    /// The dry audio that the last update received from objects with a perspective, and the frame up to which that
    /// audio is complete.
    ///
    /// These frames exclude the time during which the world clock was paused.
    #[doc(alias = "dry_audio")]
    #[inline]
    pub fn dry_sound(&self) -> (&[DryBlock], Frame) {
        (self.inbox.dry_blocks(), self.inbox.dry_end_frame())
    }

    /// Sends the game's calls to the renderer, and returns the reports since the last update. Call it once per game
    /// frame.
    pub fn update(&mut self) -> Vec<Report> {
        let now = self.now();
        let world_frame = Frame(self.status.world_frame.load(Acquire));
        // Garbage is counted before events are read, so all reports of an object are received before its slot is freed.
        let garbage_count = self.inbox.garbage_count();
        let dry_end_frame = self.journal.replayed_update.map_or(world_frame, |update| update.dry_end_frame);

        let mut reports = self.inbox.receive_events(&self.objects, &mut self.journal);
        self.inbox.receive_dry_audio(&self.objects, dry_end_frame, self.journal.is_active());
        self.collect_profile();
        self.collect_garbage(garbage_count, now, &mut reports);

        self.drain_requests(now);
        self.revisions.remove_unreferenced();
        self.resources.grow_delay_memory(self.status.delay_page_demand.load(Acquire) as usize, &mut self.commands);
        self.journal.finish_update(now, dry_end_frame, &mut self.commands);
        for pool in self.resources.pools.find_unused() {
            self.execute_infallible(EngineCommand::RetirePool(pool));
        }
        self.commands.send_due(now);
        reports.append(&mut self.requests.fault_reports);
        reports
    }

    /// Drops `count` items that the renderer has returned, and reports each destroyed object.
    fn collect_garbage(&mut self, count: usize, now: Frame, reports: &mut Vec<Report>) {
        for _ in 0..count {
            match self.inbox.pop_garbage() {
                Some(Garbage::Object(slot, _)) => {
                    let is_current = |id| self.objects.find_slot(id) == Some(slot);
                    let is_destroyed = self.objects.get_by_slot(slot).is_some_and(|entry| is_current(entry.id));
                    let Some(entry) = self.objects.remove(slot) else { continue };
                    self.resources.release_object(&entry.script);
                    if is_destroyed {
                        reports.push(Report { object: entry.id, frame: now, what: Happening::Gone });
                    }
                }
                Some(Garbage::Probe(probe)) => self.inspector.receive_response(probe),
                _ => {}
            }
        }
    }

    /// Records each queued request, and converts it to a renderer command or a fault report.
    pub(crate) fn drain_requests(&mut self, now: Frame) {
        while let Some(queued) = self.requests.pop() {
            self.schedule_request(queued, now);
        }
    }

    fn schedule_request(&mut self, QueuedRequest { object, request, is_recorded }: QueuedRequest, now: Frame) {
        let Some(slot) = self.objects.find_slot(object) else { return };
        let Some(entry) = self.objects.get_by_slot_mut(slot) else { return };
        if is_recorded && matches!(request, Request::Create(_)) {
            self.journal.append_creation(entry);
        }
        let mut record = |create_command: &dyn Fn() -> EngineCommand| {
            if is_recorded {
                self.journal.append(create_command);
            }
        };
        let mut requested_frame = None;
        let mut command = match request {
            Request::Create(parts) => ObjectCommand::Create(parts),
            Request::Probe(probe) => ObjectCommand::Probe(probe),
            Request::Direct(request) => {
                record(&|| EngineCommand::Direct(object, request.clone()));
                let command = match request {
                    DirectRequest::Script(request) => ObjectCommand::Request(request),
                    DirectRequest::SetPerspective(perspective) => ObjectCommand::SetPerspective(perspective),
                    DirectRequest::MoveSource(perspective, metres) => ObjectCommand::MoveSource(perspective, metres),
                    DirectRequest::SetParameter(parameter, value) => ObjectCommand::SetParameter(parameter, value),
                    DirectRequest::ReportFault(message) => return self.report_fault(object, now, message),
                };
                return self.commands.push(entry.reserve_frame(now), Command::Object(slot, command));
            }
            Request::Handle(frame, request) => {
                requested_frame = frame;
                ObjectCommand::Request(request)
            }
            Request::PendingWrite(index, variable) => {
                ObjectCommand::Request(ObjectRequest::Set(index, variable.take_pending_write()))
            }
        };
        if let ObjectCommand::Request(request) = &mut command {
            record(&|| EngineCommand::Handle(object, requested_frame, *request));
            if let Some(migration) = &entry.migration {
                match migration.migrate_request(*request) {
                    Ok(migrated) => *request = migrated,
                    Err(error) => return self.report_fault(object, now, error.to_string()),
                }
            }
            if matches!(request, ObjectRequest::Release | ObjectRequest::Finish) {
                if entry.is_released {
                    return;
                }
                entry.is_released = true;
                requested_frame = Some(entry.last_command_frame);
            }
        }
        let frame = entry.reserve_frame(requested_frame.unwrap_or(now).max(now));
        self.commands.push(frame, Command::Object(slot, command));
    }

    fn report_fault(&mut self, object: EmitterId, frame: Frame, message: String) {
        let what = Happening::Fault { message, chain: Vec::new() };
        self.requests.fault_reports.push(Report { object, frame, what });
    }
}
