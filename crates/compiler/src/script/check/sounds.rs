//! Declarations of sources, filters, channels, buses and the object's clock.

use std::sync::Arc;

use hearken_core::text::suggestions::format_suggestion;
use hearken_core::time::Clock;
use hearken_script::ir::mix::{Bus, MASTER};
use hearken_script::ir::object::{Asset, ChannelSlot, MAX_SOURCE_OR_CHANNEL_COUNT, SourceSlot};
use hearken_script::ir::types::{SourceKind, Type};
use hearken_syntax::ast::{Expression, ExpressionKind, Name, Storage, Variable};
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;

use super::Checker;
use super::items::ItemScope;
use super::scopes::Resolution;
use super::source_arrays::{INDEX_PLACEHOLDER, expand_pattern};
use crate::SoundAsset;

pub const MASTER_BUS_INDEX: u16 = 0;

/// A type keyword that declares a part of the audio graph, or its clock, instead of a data variable.
#[derive(Clone, Copy, PartialEq)]
pub enum SoundKind {
    Source,
    Filter,
    Channel,
    Bus,
    Clock,
}

impl SoundKind {
    pub fn from_keyword(keyword: &str) -> Option<Self> {
        match keyword {
            "source" => Some(Self::Source),
            "filter" => Some(Self::Filter),
            "channel" => Some(Self::Channel),
            "bus" => Some(Self::Bus),
            "clock" => Some(Self::Clock),
            _ => None,
        }
    }
}

impl Checker<'_> {
    pub fn declare_sound(&mut self, kind: SoundKind, variable: &Variable, scope: ItemScope) {
        self.check_sound_modifiers(kind, variable, scope);
        match kind {
            SoundKind::Clock => self.select_clock(&variable.name),
            SoundKind::Bus => self.declare_bus(variable),
            SoundKind::Channel => self.declare_channels(variable),
            SoundKind::Source | SoundKind::Filter => {
                if self.declare_sources(variable, kind == SoundKind::Filter).is_none() {
                    self.define_symbol(&variable.name, Resolution::ERROR);
                }
            }
        }
    }

    /// Reports each part of the declaration that `kind` does not allow.
    fn check_sound_modifiers(&mut self, kind: SoundKind, variable: &Variable, scope: ItemScope) {
        let keyword = &variable.ty.name.text;
        let name_span = variable.name.span;
        if variable.storage != Storage::Plain {
            self.report_error(name_span, format!("a {keyword} cannot be `const` or `shared`"));
        }
        let expected_scope = if kind == SoundKind::Bus { ItemScope::File } else { ItemScope::Object };
        if scope != expected_scope {
            let position = if expected_scope == ItemScope::File { "outside the" } else { "inside a" };
            self.report_error(variable.ty.name.span, format!("a {keyword} must be declared {position} `soundobject`"));
        }
        if let Some(value) = &variable.value
            && !matches!(kind, SoundKind::Source | SoundKind::Filter)
        {
            self.report_error(value.span, format!("a {keyword} cannot have an initializer"));
        }
        if let Some(route) = &variable.route
            && matches!(kind, SoundKind::Filter | SoundKind::Clock)
        {
            self.report_error(route.span, format!("a {keyword} cannot be routed"));
        }
        if !variable.dimensions.is_empty() && matches!(kind, SoundKind::Bus | SoundKind::Clock) {
            self.report_error(name_span, format!("a {keyword} cannot be an array"));
        }
    }

    fn select_clock(&mut self, name: &Name) {
        if let Some((_, clock)) = Clock::NAMED.iter().find(|(text, _)| *text == name.text) {
            self.program.clock = *clock;
        } else {
            let error = Diagnostic::error(name.span, format!("unknown clock `{}`", name.text));
            self.report(error.maybe_help(format_suggestion(&name.text, Clock::NAMED.map(|(text, _)| text))));
        }
    }

    fn declare_bus(&mut self, variable: &Variable) {
        let name = &variable.name;
        if name.text == MASTER {
            self.report_error(name.span, "`Master` is predefined, and may be declared only with a body");
        }
        let parent = self.resolve_route(variable);
        if let Some(index) = self.check_next_index(self.program.buses.len(), "buses", name.span) {
            self.program.buses.push(Bus::new(&name.text, parent));
            self.define_symbol(name, Resolution::Bus(index));
        }
    }

    /// Returns the index of the bus after `->`, which defaults to the master bus.
    fn resolve_route(&mut self, variable: &Variable) -> u16 {
        let Some(route) = variable.route.as_ref().filter(|route| route.text != MASTER) else { return MASTER_BUS_INDEX };
        // Only the file's scope is searched, so a member of the object cannot shadow a bus here.
        if let Some(Resolution::Bus(index)) = self.symbols.scopes[0].get(&route.text).map(|symbol| &symbol.resolution) {
            return *index;
        }
        let help = format!("declare it above, as `bus {};`, or import the file that does", route.text);
        let is_bus = |resolution: &Resolution| matches!(resolution, Resolution::Bus(_));
        self.report_unknown_name(route, "bus", is_bus, &[MASTER], Some(&help));
        MASTER_BUS_INDEX
    }

    /// Appends `count` channels to the program, and returns the index of the first.
    fn add_channels(&mut self, variable: &Variable, count: usize, starts_playing: bool) -> Option<usize> {
        let first_index = self.program.channels.len();
        let bus = self.resolve_route(variable);
        self.check_sound_count(first_index + count, "channels", variable.name.span)?;
        for _ in 0..count {
            self.program.channels.push(ChannelSlot { name: variable.name.text.clone(), bus, starts_playing });
        }
        Some(first_index)
    }

    pub fn check_sound_count(&mut self, count: usize, plural_noun: &str, span: Span) -> Option<()> {
        if count > MAX_SOURCE_OR_CHANNEL_COUNT {
            let message =
                format!("an object may have at most {MAX_SOURCE_OR_CHANNEL_COUNT} {plural_noun}, got {count}");
            self.report_error(span, message);
            return None;
        }
        Some(())
    }

    fn declare_channels(&mut self, variable: &Variable) {
        let ty = self.apply_dimensions(Type::Channel, variable, false);
        match self.add_channels(variable, ty.slot_count() as usize, false) {
            Some(first_index) => self.define_handles(&variable.name, ty, first_index),
            None => self.define_symbol(&variable.name, Resolution::ERROR),
        }
    }

    /// Declares a source or a filter, or an array of them. Returns `None`, with the name undefined, after an error.
    fn declare_sources(&mut self, variable: &Variable, is_filter: bool) -> Option<()> {
        let name = &variable.name;
        let keyword = &variable.ty.name.text;
        let Some(value) = &variable.value else {
            let help = format!("name a patch or an audio file, as in `{keyword} {} = \"…\";`", name.text);
            self.report_with_help(name.span, format!("the {keyword} `{}` requires an initializer", name.text), help);
            return None;
        };
        // The element type depends on the assets, so a one-slot placeholder is used until they are resolved.
        let shape = self.apply_dimensions(Type::Channel, variable, false);
        if shape == Type::Error {
            return None;
        }
        let first_index = self.program.sources.len();
        self.check_sound_count(first_index + shape.slot_count() as usize, "sources and filters", name.span)?;

        let asset_names = self.evaluate_asset_names(value, &shape)?;
        let mut assets: Vec<Asset> = Vec::new();
        for (index, (asset_name, span)) in asset_names.iter().enumerate() {
            let asset = match assets.last() {
                Some(previous) if asset_names[index - 1].0 == *asset_name => previous.clone(),
                _ => self.resolve_asset(asset_name, *span, is_filter)?,
            };
            assets.push(asset);
        }
        // A routed source gets an implicit channel, which the elements of an array share until they are separated.
        let is_routed = variable.route.is_some() && !is_filter;
        let channel = if is_routed { Some(self.add_channels(variable, 1, true)? as u16) } else { None };
        let source_kind = find_common_source_kind(&assets)?;
        for asset in assets {
            self.program.sources.push(SourceSlot { name: name.text.clone(), asset, channel });
        }
        let element_type = if is_filter { Type::Filter(source_kind) } else { Type::Source(source_kind) };
        self.define_handles(name, replace_element_type(shape, element_type), first_index);
        Some(())
    }

    /// Returns an asset name for each element of `shape`.
    ///
    /// One string may initialize an entire array, as [`expand_pattern`] describes.
    fn evaluate_asset_names(&mut self, value: &Expression, shape: &Type) -> Option<Vec<(String, Span)>> {
        if matches!(shape, Type::Array(..)) && !matches!(value.kind, ExpressionKind::List(_)) {
            let pattern = self.evaluate_string(value)?;
            let mut names = expand_pattern(&pattern, shape);
            if pattern.contains(INDEX_PLACEHOLDER) {
                for name in &mut names {
                    self.resolver.correct_name_case(name, value.span);
                }
            }
            return Some(names.into_iter().map(|name| (name, value.span)).collect());
        }
        let scalars = self.flatten_initializer(value, shape);
        scalars.into_iter().map(|scalar| Some((self.evaluate_string(scalar)?, scalar.span))).collect()
    }

    /// Resolves the asset of a filter if `is_filter`, and otherwise of a source. A new plan is added to the program.
    pub fn resolve_asset(&mut self, name: &str, span: Span, is_filter: bool) -> Option<Asset> {
        let sound = self.resolver.resolve_sound(name, span, self.diagnostics)?;
        if let SoundAsset::Patch(plan) = &sound
            && let Some(reason) = plan.unplayable_reason
        {
            self.report_with_help(span, format!("`{}` can only be a unit inside another patch", plan.name), reason);
            return None;
        }
        let has_audio_input = matches!(&sound, SoundAsset::Patch(plan) if !plan.inputs.is_empty());
        if has_audio_input != is_filter {
            let (quantifier, keyword) = if has_audio_input { ("an", "filter") } else { ("no", "source") };
            let message = format!("`{name}` has {quantifier} audio input, so it is a {keyword}");
            self.report_with_help(span, message, format!("declare it with `{keyword}`"));
            return None;
        }
        Some(match sound {
            SoundAsset::Audio(takes) => Asset::Audio(takes),
            SoundAsset::Patch(plan) => {
                let plans = &mut self.program.plans;
                let index = plans.iter().position(|existing| Arc::ptr_eq(existing, &plan)).unwrap_or_else(|| {
                    plans.push(plan);
                    plans.len() - 1
                });
                Asset::Patch(index as u16)
            }
        })
    }
}

/// Returns the most specific kind that covers all of `assets`, or `None` if there are none.
fn find_common_source_kind(assets: &[Asset]) -> Option<SourceKind> {
    let kinds = assets.iter().map(|asset| match asset {
        Asset::Patch(plan_index) => SourceKind::Patch(*plan_index),
        Asset::Audio(_) => SourceKind::Audio,
    });
    kinds.reduce(|common, kind| if common == kind { common } else { SourceKind::Any })
}

/// Returns `element_type` with the array dimensions of `shape`.
fn replace_element_type(shape: Type, element_type: Type) -> Type {
    match shape {
        Type::Array(inner, length, index_enum) => {
            Type::Array(Box::new(replace_element_type(*inner, element_type)), length, index_enum)
        }
        _ => element_type,
    }
}
