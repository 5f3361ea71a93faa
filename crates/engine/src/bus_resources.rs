//! Allocates the buses and snapshots that scripts declare, once for each name.

use std::sync::Arc;

use hearken_core::dsp::signal::Ramp;
use hearken_core::text::suggestions::format_suggestion_suffix;
use hearken_script::ir::declarations::{BusCall, HostCall};
use hearken_script::ir::mix::{Bus, BusParameter, BusParameterTarget, MASTER, Snapshot};
use hearken_script::ir::plan::Plan;
use hearken_script::library::Script;

use crate::command_queue::CommandQueue;
use crate::journal::{BusCommand, Setting};
use crate::messages::{Command, MAX_BUS_COUNT, MAX_SNAPSHOT_COUNT};
use crate::meter::MeterProcessor;
use crate::mixer::{self, MASTER_BUS, get_voice_capacity};
use crate::pool_resources::PoolAllocator;
use crate::{EngineError, Meter, Settings};

/// The ramp duration for a bus parameter whose declared value changes in a reload.
const RELOAD_RAMP_SECONDS: f64 = 0.05;

/// The engine's index for each bus and each snapshot of one script.
pub struct MixIndices {
    pub buses: Vec<usize>,
    pub snapshots: Vec<usize>,
}

/// How to handle a declaration that differs from the registered one of the same name.
#[derive(Clone, Copy, PartialEq)]
pub enum ConflictPolicy {
    Reject,
    /// Used by a reload.
    Replace,
}

struct RegisteredBus {
    /// Refers to other buses by the engine's indices.
    declaration: Bus,
    filter_plans: Vec<Arc<Plan>>,
    meter: Option<Meter>,
}

impl RegisteredBus {
    /// `bus_indices` maps the bus indices of `script` to those of the engine.
    fn new(script: &Script, declaration: &Bus, bus_indices: &[usize]) -> Self {
        let plans = &script.program().plans;
        let filter_plans = declaration.filters.iter().map(|(_, plan)| plans[usize::from(*plan)].clone()).collect();
        let mut declaration = declaration.clone();
        declaration.parent = bus_indices[usize::from(declaration.parent)] as u16;
        for parameter in &mut declaration.parameters {
            if let BusParameterTarget::Send(bus) | BusParameterTarget::Duck(bus, _) = &mut parameter.target {
                *bus = bus_indices[usize::from(*bus)] as u16;
            }
        }
        Self { declaration, filter_plans, meter: None }
    }

    /// Whether the two buses differ at most in the values of their parameters.
    fn has_same_structure(&self, other: &Self) -> bool {
        fn get_structure(parameter: &BusParameter) -> (&str, BusParameterTarget) {
            (&parameter.name, parameter.target)
        }
        let left = &self.declaration;
        let right = &other.declaration;
        left.parent == right.parent
            && left.limit == right.limit
            && self.filter_plans.iter().map(|plan| &plan.name).eq(other.filter_plans.iter().map(|plan| &plan.name))
            && left.parameters.iter().map(get_structure).eq(right.parameters.iter().map(get_structure))
    }

    fn has_same_plans(&self, other: &Self) -> bool {
        self.filter_plans.iter().map(Arc::as_ptr).eq(other.filter_plans.iter().map(Arc::as_ptr))
    }

    /// Returns a command for each parameter that has a different value in `new`.
    fn diff_parameters(&self, new: &Self) -> Vec<BusCommand> {
        let pairs = self.declaration.parameters.iter().zip(&new.declaration.parameters).enumerate();
        pairs
            .filter(|(_, (old, new))| old.value != new.value)
            .map(|(index, (_, new))| BusCommand::SetParameter(index, new.value, RELOAD_RAMP_SECONDS))
            .collect()
    }

    /// Whether the parent and all sends precede `index`. Buses are processed from the last index to the first.
    fn is_valid_at(&self, index: usize) -> bool {
        let precedes = |destination: u16| usize::from(destination) < index;
        let are_sends_valid = self.declaration.parameters.iter().all(|parameter| match parameter.target {
            BusParameterTarget::Send(destination) => precedes(destination),
            _ => true,
        });
        are_sends_valid && (index == MASTER_BUS || precedes(self.declaration.parent))
    }
}

/// The change that brings one of the renderer's buses up to date.
enum BusUpdate {
    SetParameters(Vec<BusCommand>),
    Replace(Box<mixer::Bus>),
}

/// Returns the index of `name` in `names`, or else the error that `create_error` builds from the name and a suggestion.
fn find_name<'a>(
    name: &str,
    names: impl Iterator<Item = &'a str> + Clone,
    create_error: fn(String, String) -> EngineError,
) -> Result<usize, EngineError> {
    let index = names.clone().position(|candidate| candidate == name);
    index.ok_or_else(|| create_error(name.to_owned(), format_suggestion_suffix(name, names)))
}

/// The game thread's table of buses and snapshots. Its indices are those of the renderer.
pub struct MixRegistry {
    buses: Vec<RegisteredBus>,
    snapshots: Vec<Snapshot>,
    settings: Settings,
}

impl MixRegistry {
    pub fn new(settings: Settings) -> Self {
        let master = RegisteredBus { declaration: Bus::new(MASTER, 0), filter_plans: Vec::new(), meter: None };
        Self { buses: vec![master], snapshots: Vec::new(), settings }
    }

    pub fn bus_count(&self) -> usize {
        self.buses.len()
    }

    pub fn bus_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.buses.iter().map(|bus| bus.declaration.name.as_str())
    }

    pub fn find_bus(&self, name: &str) -> Result<usize, EngineError> {
        find_name(name, self.bus_names(), |name, suggestion| EngineError::UnknownBus { name, suggestion })
    }

    pub fn find_parameter(&self, bus: usize, name: &str) -> Result<(usize, &BusParameter), EngineError> {
        let parameters = &self.buses[bus].declaration.parameters;
        let names = parameters.iter().map(|parameter| parameter.name.as_str());
        let index = find_name(name, names, |name, suggestion| EngineError::UnknownBusParameter { name, suggestion })?;
        Ok((index, &parameters[index]))
    }

    pub fn find_snapshot(&self, name: &str) -> Result<usize, EngineError> {
        let names = self.snapshots.iter().map(|snapshot| snapshot.name.as_str());
        find_name(name, names, |name, suggestion| EngineError::UnknownSnapshot { name, suggestion })
    }

    pub fn get_meter(&self, bus: usize) -> Option<&Meter> {
        self.buses[bus].meter.as_ref()
    }

    /// Returns the meter of `bus`, which is created on first use.
    pub fn ensure_meter(&mut self, bus: usize, commands: &mut CommandQueue) -> Result<Meter, EngineError> {
        if let Some(meter) = self.get_meter(bus) {
            return Ok(meter.clone());
        }
        let processor = MeterProcessor::new(self.settings.rate, self.settings.layout)?;
        let meter = processor.meter.clone();
        self.buses[bus].meter = Some(meter.clone());
        commands.push_immediate(Command::SetMeter(bus, Box::new(processor)));
        Ok(meter)
    }

    /// Adds the buses and snapshots of `script`, and the meters that it reads. If any bus is rejected, no bus changes.
    pub fn register(
        &mut self,
        script: &Script,
        policy: ConflictPolicy,
        pools: &mut PoolAllocator,
        commands: &mut CommandQueue,
    ) -> Result<MixIndices, EngineError> {
        let program = script.program();
        let buses = self.assign_bus_indices(&program.buses)?;
        let mut updates = Vec::new();
        for (declaration, &index) in program.buses.iter().zip(&buses) {
            // A script that gives the master bus no body accepts whichever one the engine has.
            if index == MASTER_BUS && !declaration.has_body {
                continue;
            }
            let bus = RegisteredBus::new(script, declaration, &buses);
            if let Some(update) = self.prepare_update(script, index, &bus, policy, pools, commands)? {
                updates.push((index, bus, update));
            }
        }
        for (index, bus, update) in updates {
            self.commit_update(index, bus, update, pools, commands);
        }
        for call in &program.host_calls {
            if let HostCall::Bus(bus, BusCall::Peak | BusCall::Rms | BusCall::Loudness) = call {
                self.ensure_meter(buses[usize::from(*bus)], commands)?;
            }
        }
        let snapshots = program.snapshots.iter();
        let snapshots = snapshots
            .map(|snapshot| self.register_snapshot(snapshot, &buses, policy, commands))
            .collect::<Result<_, _>>()?;
        Ok(MixIndices { buses, snapshots })
    }

    /// Maps each declaration to the registered bus of that name, or else to the next unused index.
    fn assign_bus_indices(&self, declarations: &[Bus]) -> Result<Vec<usize>, EngineError> {
        let mut bus_count = self.buses.len();
        let mut indices = Vec::with_capacity(declarations.len());
        for declaration in declarations {
            if let Some(index) = self.bus_names().position(|name| name == declaration.name) {
                indices.push(index);
            } else {
                indices.push(bus_count);
                bus_count += 1;
            }
        }
        if bus_count > MAX_BUS_COUNT {
            return Err(EngineError::TooManyBuses { max_count: MAX_BUS_COUNT });
        }
        Ok(indices)
    }

    /// Returns the update that turns the bus at `index` into `new`, or `None` if no update is needed.
    fn prepare_update(
        &self,
        script: &Script,
        index: usize,
        new: &RegisteredBus,
        policy: ConflictPolicy,
        pools: &mut PoolAllocator,
        commands: &mut CommandQueue,
    ) -> Result<Option<BusUpdate>, EngineError> {
        let name = &new.declaration.name;
        // The default master bus conflicts with no declaration.
        if let Some(old) = self.buses.get(index).filter(|old| index != MASTER_BUS || old.declaration.has_body) {
            let has_same_structure = old.has_same_structure(new);
            match policy {
                ConflictPolicy::Reject if has_same_structure && old.diff_parameters(new).is_empty() => return Ok(None),
                ConflictPolicy::Reject => return Err(EngineError::ConflictingBus { name: name.clone() }),
                ConflictPolicy::Replace if has_same_structure && old.has_same_plans(new) => {
                    return Ok(Some(BusUpdate::SetParameters(old.diff_parameters(new))));
                }
                ConflictPolicy::Replace => {}
            }
        }
        if !new.is_valid_at(index) {
            return Err(EngineError::BusOrder { name: name.clone() });
        }
        let mut filters = Vec::new();
        for plan in &new.filter_plans {
            let pool = pools.ensure_capacity(script, plan, self.lanes_per_filter(), commands)?;
            pools.reserve_lanes(pool, self.lanes_per_filter());
            filters.push((plan.clone(), pool));
        }
        let default_voice_limit = if index == MASTER_BUS { self.settings.voices } else { u32::MAX };
        let bus = mixer::Bus::new(&new.declaration, &filters, self.settings.layout, default_voice_limit);
        Ok(Some(BusUpdate::Replace(Box::new(bus))))
    }

    fn commit_update(
        &mut self,
        index: usize,
        new: RegisteredBus,
        update: BusUpdate,
        pools: &mut PoolAllocator,
        commands: &mut CommandQueue,
    ) {
        match update {
            BusUpdate::Replace(bus) => {
                if let Some(old) = self.buses.get(index) {
                    for plan in &old.filter_plans {
                        pools.release_lanes(plan, self.lanes_per_filter());
                    }
                }
                commands.push_immediate(Command::SetBus(index, bus));
            }
            BusUpdate::SetParameters(changes) => {
                for change in changes {
                    commands.push_immediate(Command::Setting(Setting::Bus(index, change)));
                }
            }
        }
        match self.buses.get_mut(index) {
            Some(old) => *old = RegisteredBus { meter: old.meter.take(), ..new },
            None => self.buses.push(new),
        }
    }

    /// A bus runs each of its filters once for each speaker pair, and once for its send to the room's reverb.
    fn lanes_per_filter(&self) -> usize {
        (self.settings.layout.pair_count() + 1) * get_voice_capacity(None)
    }

    fn register_snapshot(
        &mut self,
        declaration: &Snapshot,
        bus_indices: &[usize],
        policy: ConflictPolicy,
        commands: &mut CommandQueue,
    ) -> Result<usize, EngineError> {
        let name = &declaration.name;
        let settings: Vec<_> =
            declaration.settings.iter().map(|&(bus, parameter, value)| (bus_indices[bus], parameter, value)).collect();
        let index = match self.snapshots.iter().position(|snapshot| snapshot.name == *name) {
            Some(index) if self.snapshots[index].settings == settings => return Ok(index),
            Some(_) if policy == ConflictPolicy::Reject => {
                return Err(EngineError::ConflictingSnapshot { name: name.clone() });
            }
            Some(index) => index,
            None if self.snapshots.len() == MAX_SNAPSHOT_COUNT => {
                return Err(EngineError::TooManySnapshots { max_count: MAX_SNAPSHOT_COUNT });
            }
            None => self.snapshots.len(),
        };
        let renderer_snapshot = mixer::Snapshot { weight: Ramp::constant(0.0), settings: settings.clone() };
        commands.push_immediate(Command::SetSnapshot(index, Box::new(renderer_snapshot)));
        let snapshot = Snapshot { name: name.clone(), settings };
        match self.snapshots.get_mut(index) {
            Some(old) => *old = snapshot,
            None => self.snapshots.push(snapshot),
        }
        Ok(index)
    }
}

#[cfg(test)]
mod tests {
    use crate::EngineError;
    use crate::test_support::{EngineFixture, compile_script};

    #[test]
    fn identical_bus_declarations_are_shared() {
        let mut engine = EngineFixture::new().engine;
        engine.load_mix(&compile_script("bus Sfx { SetGain(-3::dB); }")).unwrap();
        engine.load_mix(&compile_script("bus Music; bus Sfx { SetGain(-3::dB); }")).unwrap();
        assert_eq!(engine.buses().collect::<Vec<_>>(), ["Master", "Sfx", "Music"]);
    }

    #[test]
    fn conflicting_bus_declaration_adds_no_bus() {
        let mut engine = EngineFixture::new().engine;
        engine.load_mix(&compile_script("bus Sfx { SetGain(-3::dB); }")).unwrap();
        let result = engine.load_mix(&compile_script("bus Music; bus Sfx { SetGain(-6::dB); }"));
        assert!(matches!(result, Err(EngineError::ConflictingBus { name }) if name == "Sfx"));
        assert_eq!(engine.buses().collect::<Vec<_>>(), ["Master", "Sfx"]);
    }
}
