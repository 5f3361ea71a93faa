//! Tracks which settings the setup of `Init` was the last to write.
//!
//! A reload that edits the setup does not migrate those settings. The new setup writes them again, so a setting whose
//! call was deleted returns to its default.

use hearken_script::ir::declarations::{ChannelCall, HostCall, SourceCall};
use hearken_vm::Call;

use super::ObjectMixState;

/// The bit of the first port. Later ports that have no bit are not tracked.
const FIRST_PORT_BIT: u32 = 8;

/// A set of the settings of one channel or one source.
#[derive(Clone, Copy, Default)]
pub struct SettingSet(u64);

/// One member of a [`SettingSet`], or none.
#[derive(Clone, Copy)]
pub struct SettingBit(u64);

impl SettingBit {
    /// The channel that a source or a filter is attached to.
    pub const ROUTING: Self = Self(1);

    pub fn from_channel_call(method: ChannelCall) -> Self {
        let is_transport = matches!(method, ChannelCall::Pause | ChannelCall::Stop);
        Self(1 << if is_transport { ChannelCall::Play as u32 } else { method as u32 })
    }

    pub fn from_source_call(method: SourceCall) -> Self {
        Self(match method {
            SourceCall::SetPitch => 1 << 1,
            SourceCall::SetLoop => 1 << 2,
            SourceCall::SetLoopPoints => 1 << 3,
            SourceCall::SetStart => 1 << 4,
            SourceCall::SetPan => 1 << 5,
            SourceCall::SetInOrder => 1 << 6,
            SourceCall::SetVoiceLimit => 1 << 7,
            SourceCall::SetPort(port) => 1_u64.unbounded_shl(FIRST_PORT_BIT + u32::from(port)),
            _ => 0,
        })
    }
}

impl SettingSet {
    pub fn contains(self, setting: SettingBit) -> bool {
        self.0 & setting.0 != 0
    }
}

#[derive(Clone, Copy, Default)]
pub struct SetupSettings {
    /// The settings that the current setup was the last to write.
    pub written: SettingSet,
    /// The settings that the previous version's setup wrote, and that nothing has written since the reload.
    pub obsolete: SettingSet,
}

impl SetupSettings {
    /// Returns the state for the next version of the script.
    pub fn migrate(self, is_setup_edited: bool) -> Self {
        let empty = SettingSet::default();
        if is_setup_edited { Self { written: empty, obsolete: self.written } } else { Self { obsolete: empty, ..self } }
    }

    #[inline]
    fn record_write(&mut self, setting: SettingBit, is_setup: bool) {
        self.obsolete.0 &= !setting.0;
        self.written.0 = self.written.0 & !setting.0 | if is_setup { setting.0 } else { 0 };
    }
}

impl ObjectMixState {
    /// Records the setting that `call` writes, if any. The handles in `call` must be valid.
    #[inline]
    pub(super) fn track_setting(&mut self, call: &Call<'_>) {
        use ChannelCall::{AddFilter, AddSource, SetSource};
        let receiver = call.registers[0] as usize;
        let (settings, setting) = match *call.declaration {
            HostCall::Source(method) => (&mut self.sources[receiver].setup, SettingBit::from_source_call(method)),
            HostCall::Channel(AddFilter | AddSource | SetSource)
            | HostCall::ChannelOfSource(AddFilter | AddSource | SetSource) => {
                (&mut self.sources[call.registers[1] as usize].setup, SettingBit::ROUTING)
            }
            HostCall::Channel(method) => (&mut self.channels[receiver].setup, SettingBit::from_channel_call(method)),
            HostCall::ChannelOfSource(method) if let Some(channel) = self.sources[receiver].channel => {
                (&mut self.channels[usize::from(channel)].setup, SettingBit::from_channel_call(method))
            }
            _ => return,
        };
        settings.record_write(setting, call.is_init_setup());
    }
}
