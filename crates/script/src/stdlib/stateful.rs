//! Types whose state depends on the time since their last use.

use hearken_core::time::Duration;

use crate::library::{Context, Methods, NativeResult, ScriptObject, Setup, SetupError};

/// A rate limiter.
pub struct Cooldown {
    /// The time at which the cooldown expires, in seconds since the sound object was created.
    expiry_time: f64,
}

impl Cooldown {
    fn is_ready(&mut self, context: &mut Context<'_>) -> bool {
        // The tolerance absorbs rounding error for a thread that waited for exactly the cooldown interval.
        context.now() + 1e-9 >= self.expiry_time
    }

    fn try_start(&mut self, context: &mut Context<'_>, interval: Duration) -> NativeResult<bool> {
        let interval_seconds = context.seconds(interval);
        if !interval_seconds.is_finite() {
            return Err("a cooldown must be finite");
        }
        let is_ready = self.is_ready(context);
        if is_ready {
            self.expiry_time = context.now() + interval_seconds;
        }
        Ok(is_ready)
    }

    fn reset(&mut self, _: &mut Context<'_>) {
        self.expiry_time = 0.0;
    }
}

impl ScriptObject for Cooldown {
    const NAME: &'static str = "Cooldown";
    const DOC: &'static str = "A rate limiter, which enforces a minimum interval between actions.";

    fn create(_: &Setup<'_>) -> Result<Self, SetupError> {
        Ok(Self { expiry_time: 0.0 })
    }

    fn declare(methods: &mut Methods<'_, Self>) {
        const TRY_DOC: &str =
            "Returns whether the cooldown is ready. If so, it is not ready again for the time `rest`.";
        methods
            .add("Try", ["rest"], TRY_DOC, Self::try_start)
            .add("IsReady", [], "Returns whether `Try` would succeed.", Self::is_ready)
            .add("Reset", [], "Makes the cooldown ready immediately.", Self::reset);
    }
}

/// Exponential smoothing whose rate does not depend on how often it is updated.
pub struct Smoother {
    value: f64,
    /// The time of the last update, in seconds since the sound object was created.
    update_time: Option<f64>,
}

impl Smoother {
    /// Solves `dv/dt = (target - v) / τ` exactly over the elapsed time `Δt`: the error decays by `exp(-Δt / τ)`.
    fn follow(&mut self, context: &mut Context<'_>, target: f64, time_constant: Duration) -> NativeResult<f64> {
        let time_constant = context.seconds(time_constant);
        let decay = match self.update_time {
            Some(update_time) if time_constant > 0.0 => libm::exp((update_time - context.now()) / time_constant),
            _ => 0.0,
        };
        self.set_value(context, target + (self.value - target) * decay)?;
        Ok(self.value)
    }

    fn set_value(&mut self, context: &mut Context<'_>, value: f64) -> NativeResult {
        if !value.is_finite() {
            return Err("a `Smoother` can only follow a finite number");
        }
        *self = Self { value, update_time: Some(context.now()) };
        Ok(())
    }
}

impl ScriptObject for Smoother {
    const NAME: &'static str = "Smoother";
    const DOC: &'static str = "Smooths a changing number exponentially.";

    fn create(_: &Setup<'_>) -> Result<Self, SetupError> {
        Ok(Self { value: 0.0, update_time: None })
    }

    fn declare(methods: &mut Methods<'_, Self>) {
        const FOLLOW_DOC: &str = "Moves the value towards `target`, by 63% in each `time` since the last call, and \
                                  returns it. The first call returns `target`.";
        methods.add("Follow", ["target", "time"], FOLLOW_DOC, Self::follow);
        methods.add("Set", ["value"], "Sets the value immediately.", Self::set_value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{TestCaller, create_default};

    #[test]
    fn cooldown_expires_after_its_interval_despite_rounding() {
        let mut caller = TestCaller::new(0);
        let mut cooldown: Cooldown = create_default();
        // In `f64`, 0.1 + 0.2 is greater than 0.3.
        let results = [0.1, 0.29, 0.3, 0.4].map(|now| {
            caller.now = now;
            cooldown.try_start(&mut caller.context(), Duration::seconds(0.2)).unwrap()
        });
        assert_eq!(results, [true, false, true, false]);
    }

    #[test]
    fn smoother_step_response_does_not_depend_on_update_rate() {
        for update_count in [1, 7, 100] {
            let mut caller = TestCaller::new(0);
            let mut smoother: Smoother = create_default();
            smoother.set_value(&mut caller.context(), 0.0).unwrap();
            for update in 1..=update_count {
                caller.now = f64::from(update) / f64::from(update_count);
                smoother.follow(&mut caller.context(), 1.0, Duration::seconds(1.0)).unwrap();
            }
            assert!((smoother.value - (1.0 - 1.0 / std::f64::consts::E)).abs() < 1e-12, "{update_count}");
        }
    }
}
